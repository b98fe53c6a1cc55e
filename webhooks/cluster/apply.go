package cluster

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// Apply creates or updates s. A configuration with no name is skipped; one with
// no webhooks is emptied if it exists, and never created.
//
// The list of webhooks becomes that of s. What others own is kept: a CA bundle
// where s has none, and labels, annotations and selector expressions that Apply
// did not write. What it wrote earlier and s lacks is removed.
func Apply(ctx context.Context, client kubernetes.Interface, s *manifest.Set) error {
	if s == nil {
		return errors.New("apply the configurations: the Set is nil")
	}
	_, _, err := reach(ctx, applyGoals(client, s, nil))
	return err
}

// applyGoals gives newCA to entries that would otherwise have no CA bundle.
func applyGoals(client kubernetes.Interface, s *manifest.Set, newCA []byte) (goals []goal) {
	wanted := [2]*registration.Configuration{registration.FromValidating(&s.Validating), &s.Mutating}
	for i, c := range configurationsNamed(client, s.Validating.Name, s.Mutating.Name) {
		if c.name == "" {
			continue
		}
		g := goal{configuration: c, change: func(live *registration.Configuration) error {
			return merge(live, wanted[i].DeepCopy(), c.pathType, newCA)
		}}
		if len(wanted[i].Webhooks) > 0 {
			g.initial = &registration.Configuration{ObjectMeta: metav1.ObjectMeta{Name: c.name}}
		}
		goals = append(goals, g)
	}
	return goals
}

func merge(live, want *registration.Configuration, pathType webhooks.Type, newCA []byte) error {
	var before applied
	if err := readRecord(live, appliedAnnotation, &before); err != nil {
		return err
	}
	delete(want.Annotations, appliedAnnotation) // of a Set that was read from a cluster
	now := recordOf(want)

	live.Labels = mergeMap(live.Labels, want.Labels, before.Labels)
	live.Annotations = mergeMap(live.Annotations, want.Annotations, before.Annotations)
	for _, owner := range want.OwnerReferences {
		if !slices.ContainsFunc(live.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			live.OwnerReferences = append(live.OwnerReferences, owner)
		}
	}

	byName, caByHost, written := map[string]*registration.Entry{}, map[string][]byte{}, before.selectorsByEntry()
	for i := range live.Webhooks {
		e := &live.Webhooks[i]
		if byName[e.Name] = e; len(e.ClientConfig.CABundle) > 0 {
			caByHost[hostOf(e.ClientConfig)] = e.ClientConfig.CABundle
		}
	}
	for i := range want.Webhooks {
		e := &want.Webhooks[i]
		registration.SetDefaults(e, pathType == webhooks.Mutating)
		var liveCA []byte
		if current := byName[e.Name]; current != nil {
			liveCA = current.ClientConfig.CABundle
			mergeExpressions(e.NamespaceSelector, current.NamespaceSelector, written[e.Name].Namespace, before.Version > 0)
			mergeExpressions(e.ObjectSelector, current.ObjectSelector, written[e.Name].Object, before.Version > 0)
		}
		// A new entry would fail until an injector came round, so it takes its neighbour's.
		e.ClientConfig.CABundle = firstBundle(e.ClientConfig.CABundle, liveCA, caByHost[hostOf(e.ClientConfig)], newCA)
	}
	live.Webhooks = want.Webhooks
	return writeRecord(live, appliedAnnotation, now, len(now.Labels)+len(now.Annotations)+len(now.Selectors) == 0)
}

func mergeMap(live, want map[string]string, written []string) map[string]string {
	merged := maps.Collect(maps.All(live))
	for _, key := range written {
		delete(merged, key)
	}
	maps.Copy(merged, want)
	return merged
}

func hostOf(c v1.WebhookClientConfig) string {
	if c.Service != nil {
		return c.Service.Name + "." + c.Service.Namespace
	}
	if c.URL != nil {
		if u, err := url.Parse(*c.URL); err == nil {
			return u.Host
		}
	}
	return ""
}

func firstBundle(bundles ...[]byte) []byte {
	for _, b := range bundles {
		if len(b) > 0 {
			return b
		}
	}
	return nil
}
