package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

func (r *adopted) write(live *registration.Configuration) {
	if r.URL == "" && len(r.Parked) == 0 {
		delete(live.Annotations, adoptedAnnotation)
	} else {
		writeRecord(&live.ObjectMeta, adoptedAnnotation, r)
	}
}

// installOf digests the marks that Helm and kubectl change with each new version.
func installOf(c *registration.Configuration) string {
	return digest([]byte(c.Labels["helm.sh/chart"] + "\n" + c.Annotations[corev1.LastAppliedConfigAnnotation]))
}

// forgetIfReinstalled lets an upgrade win. An installer puts back every entry
// that it still wants, so what is parked then is either live again or withdrawn.
func (r *adopted) forgetIfReinstalled(live *registration.Configuration, pathOf func(registration.Entry) string) {
	reinstalled := r.Install != installOf(live)
	for _, e := range live.Webhooks {
		path := pathOf(e)
		isBack := func(p parked) bool { return p.Webhook.Name == e.Name || p.Path == path }
		reinstalled = reinstalled || slices.ContainsFunc(r.Parked, isBack)
	}
	if reinstalled {
		r.forget()
	}
}

func (r *adopted) forget() {
	r.Parked = nil
	r.Order = nil
	r.Install = ""
}

// restore puts each parked entry whose path is served back in its place.
func (r *adopted) restore(live *registration.Configuration, isServed func(path string) bool) {
	r.Parked = slices.DeleteFunc(r.Parked, func(p parked) bool {
		if !isServed(p.Path) {
			return false
		}
		// The CA may have changed while the entry was parked.
		if len(live.Webhooks) > 0 {
			neighbours := live.Webhooks[0].ClientConfig.CABundle
			p.Webhook.ClientConfig.CABundle = firstBundle(neighbours, p.Webhook.ClientConfig.CABundle)
		}
		later := r.Order[slices.Index(r.Order, p.Webhook.Name)+1:]
		at := slices.IndexFunc(live.Webhooks, func(e registration.Entry) bool { return slices.Contains(later, e.Name) })
		if at < 0 {
			at = len(live.Webhooks)
		}
		live.Webhooks = slices.Insert(live.Webhooks, at, p.Webhook)
		return true
	})
	if len(r.Parked) == 0 {
		r.forget()
	}
}

// park moves each entry whose path is not served from live to r.
func (r *adopted) park(
	live *registration.Configuration, pathOf func(registration.Entry) string, isServed func(path string) bool,
) {
	order := r.Order
	for _, e := range live.Webhooks {
		if !slices.Contains(r.Order, e.Name) {
			order = append(order, e.Name)
		}
	}
	live.Webhooks = slices.DeleteFunc(live.Webhooks, func(e registration.Entry) bool {
		path := pathOf(e)
		if isServed(path) {
			return false
		}
		r.Parked = append(r.Parked, parked{path, e})
		r.Order = order
		r.Install = installOf(live)
		return true
	})
}
