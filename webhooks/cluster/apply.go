package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// Apply creates or updates s. A configuration with no name is skipped; one with
// no webhooks is emptied if it exists, and never created.
//
// The list of webhooks becomes that of s. An entry that the library did not write
// stays beside those while [manifest.Set.ServedByOthers] holds for its path.
//
// What others own is kept: a CA bundle where s has none, labels and annotations
// that Apply did not write, and selector expressions that came after it first
// wrote. What it wrote earlier and s lacks is removed. A new entry with no CA bundle
// gets that of its neighbours.
//
// If s calls a Service, Apply refuses to replace entries that call another Service
// which exists. To see that it is gone, Apply needs "get" on services in its namespace.
// If s calls a URL, Apply takes over any entry.
func Apply(ctx context.Context, client Client, s *manifest.Set) error {
	if s == nil {
		return errors.New("apply the configurations: the Set is nil")
	}
	var addresses []v1.WebhookClientConfig
	for _, c := range configurationsIn(s) {
		for _, e := range c.Webhooks {
			addresses = append(addresses, e.ClientConfig)
		}
	}
	_, _, err := reach(ctx, applyGoals(claimOf(client, addresses...), s, sparing{set: s}, nil))
	return err
}

// applyGoals gives newCA to entries that would otherwise have no CA bundle.
func applyGoals(claim claim, s *manifest.Set, spare sparing, newCA []byte) (goals []goal) {
	for i, want := range configurationsIn(s) {
		if want.Name == "" {
			continue
		}
		goals = append(goals, goal{
			configuration: configurationNamed(claim.client, pathTypes[i], want.Name),
			claim:         claim,
			create:        len(want.Webhooks) > 0,
			change: func(live *registration.Configuration) error {
				return merge(live, want.DeepCopy(), pathTypes[i], spare, newCA)
			},
		})
	}
	return goals
}

// merge makes live what want says, and keeps what others own.
func merge(live, want *registration.Configuration, pathType webhooks.Type, spare sparing, newCA []byte) error {
	var before applied
	if err := readRecord(live, appliedAnnotation, &before); err != nil {
		return err
	}
	delete(want.Annotations, appliedAnnotation) // a Set that was read from a cluster has it

	// A kept entry's expressions are recorded too: they go when want takes it over.
	recorded := want.DeepCopy()
	entries := completeEntries(live, want, pathType, before, newCA)
	for i, e := range live.Webhooks {
		if spare.staysBeside(e, want, before) {
			recorded.Webhooks = append(recorded.Webhooks, e)
			entries = slices.Insert(entries, min(i, len(entries)), e) // in its place, since mutators run in order
		}
	}
	live.Webhooks = entries
	live.Labels = mergeMap(live.Labels, want.Labels, before.Labels)
	live.Annotations = mergeMap(live.Annotations, want.Annotations, before.Annotations)
	for _, owner := range want.OwnerReferences {
		if !slices.ContainsFunc(live.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			live.OwnerReferences = append(live.OwnerReferences, owner)
		}
	}
	now := recordOf(recorded)
	for i, e := range recorded.Webhooks {
		isOurs := i < len(want.Webhooks) || before.wrote(e.Name)
		if isOurs && !now.wrote(e.Name) {
			now.Named = append(now.Named, e.Name)
		}
	}
	writeRecord(&live.ObjectMeta, appliedAnnotation, now)
	return nil
}

// completeEntries returns want's entries with their defaults, a CA bundle, and the
// expressions that others have put into live.
func completeEntries(
	live, want *registration.Configuration, pathType webhooks.Type, before applied, newCA []byte,
) []registration.Entry {
	byName := map[string]registration.Entry{}
	caByHost := map[string][]byte{}
	for _, e := range live.Webhooks {
		byName[e.Name] = e
		if len(e.ClientConfig.CABundle) > 0 {
			caByHost[registration.HostOf(e.ClientConfig)] = e.ClientConfig.CABundle
		}
	}
	written := before.selectorsByEntry()
	entries := want.DeepCopy().Webhooks
	for i := range entries {
		e := &entries[i]
		registration.SetDefaults(e, pathType == webhooks.Mutating)
		current, isLive := byName[e.Name]
		if isLive && before.Version > 0 { // until the first write, all expressions are a predecessor's
			mergeExpressions(e.NamespaceSelector, current.NamespaceSelector, written[e.Name].Namespace)
			mergeExpressions(e.ObjectSelector, current.ObjectSelector, written[e.Name].Object)
		}
		// A new entry would fail until an injector came round, so it takes its neighbour's bundle.
		neighbours := caByHost[registration.HostOf(e.ClientConfig)]
		e.ClientConfig.CABundle = firstBundle(e.ClientConfig.CABundle, current.ClientConfig.CABundle, neighbours, newCA)
	}
	return entries
}

// sparing says which live entries stay although a Set lacks them.
type sparing struct {
	set   *manifest.Set
	paths []webhooks.PathInfo // the webhook's, if they are known
}

// staysBeside reports whether a live entry stays beside those of want. record is the live configuration's.
func (s sparing) staysBeside(e registration.Entry, want *registration.Configuration, record applied) bool {
	path := registration.PathOf(e.ClientConfig)
	isReplaced := slices.ContainsFunc(want.Webhooks, func(w registration.Entry) bool {
		return w.Name == e.Name || registration.PathOf(w.ClientConfig) == path
	})
	return !isReplaced && s.mayStayWithoutRoute(e.Name, path, record)
}

// mayStayWithoutRoute reports whether something answers at the path of an entry that no route asks for.
func (s sparing) mayStayWithoutRoute(entry, path string, record applied) bool {
	// A path that denies what is unmatched decides before it has a handler too.
	if info := infoAt(s.paths, path); info.Routes == nil && registration.Decides(info) {
		return true
	}
	return !record.wrote(entry) && s.set.ServedByOthers(path)
}

func mergeMap(live, want map[string]string, written []string) map[string]string {
	merged := maps.Collect(maps.All(live))
	for _, key := range written {
		delete(merged, key)
	}
	maps.Copy(merged, want)
	return merged
}

func firstBundle(bundles ...[]byte) []byte {
	for _, b := range bundles {
		if len(b) > 0 {
			return b
		}
	}
	return nil
}
