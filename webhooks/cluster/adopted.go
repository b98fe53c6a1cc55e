package cluster

import (
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/internal/registration"
)

const adoptedAnnotation = annotationPrefix + "adopted"

// adopted is what Adopt could not otherwise undo. It is a stored format.
type adopted struct {
	Version int `json:"version"`
	// URL is where the entries were pointed. Its own path is not part of theirs.
	URL    string   `json:"url,omitempty"`
	Parked []parked `json:"parked,omitempty"`
	// Order names all entries as the installer had them, since mutators run in order.
	Order []string `json:"order,omitempty"`
	// Install tells one install from the next.
	Install string `json:"install,omitempty"`
}

type parked struct {
	Path    string             `json:"path"`
	Webhook registration.Entry `json:"webhook"`
}

func (r *adopted) write(live *registration.Configuration) error {
	return writeRecord(live, adoptedAnnotation, r, r.URL == "" && len(r.Parked) == 0)
}

// installOf digests the marks that Helm and kubectl change with each new version.
func installOf(c *registration.Configuration) string {
	digest := sha256.Sum256([]byte(c.Labels["helm.sh/chart"] + "\n" + c.Annotations[corev1.LastAppliedConfigAnnotation]))
	return fmt.Sprintf("%x", digest[:8])
}

// forgetIfReinstalled lets an upgrade win. An installer puts back every entry
// that it still wants, so what is parked then is either live again or withdrawn.
func (r *adopted) forgetIfReinstalled(live *registration.Configuration, pathOf func(registration.Entry) string) {
	reinstalled := r.Install != installOf(live)
	for _, e := range live.Webhooks {
		path := pathOf(e)
		reinstalled = reinstalled || slices.ContainsFunc(r.Parked, func(p parked) bool { return p.Webhook.Name == e.Name || p.Path == path })
	}
	if reinstalled {
		r.forget()
	}
}

func (r *adopted) forget() { r.Parked, r.Order, r.Install = nil, nil, "" }

func (r *adopted) restore(live *registration.Configuration, isServed func(path string) bool) {
	r.Parked = slices.DeleteFunc(r.Parked, func(p parked) bool {
		if !isServed(p.Path) {
			return false
		}
		// The CA may have changed while it was parked.
		if len(live.Webhooks) > 0 {
			p.Webhook.ClientConfig.CABundle = firstBundle(live.Webhooks[0].ClientConfig.CABundle, p.Webhook.ClientConfig.CABundle)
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

func (r *adopted) park(live *registration.Configuration, pathOf func(registration.Entry) string, isServed func(path string) bool) {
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
		r.Parked, r.Order, r.Install = append(r.Parked, parked{path, e}), order, installOf(live)
		return true
	})
}
