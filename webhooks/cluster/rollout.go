package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/rollout"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// follow tells h what other versions have written, and what this one wants.
func (r *rules) follow(
	ctx context.Context, h *rollout.Handover, live []*registration.Configuration, w wanted,
) (due time.Time, conflict error) {
	var theirs, own rollout.Rules
	var foreign [2]bool
	for t, want := range configurationsIn(w.set) {
		own[t] = entriesOf(r.withSoleVersions(ctx, want), pathTypes[t])
		foreign[t] = !r.wrote(live[t])
		if !foreign[t] {
			continue
		}
		record := appliedIn(live[t])
		c := live[t].DeepCopy()
		c.Webhooks = slices.DeleteFunc(c.Webhooks, func(e registration.Entry) bool {
			return !r.callers.config.IsCalledBy(e) || w.spare.staysBeside(e, want, record)
		})
		theirs[t] = entriesOf(r.withSoleVersions(ctx, c), pathTypes[t])
	}
	return h.Follow(theirs, foreign, own, registration.AwaitedPaths(r.wh.Paths()))
}

// withSoleVersions returns a copy of c that names the version of each resource that has only one.
func (r *rules) withSoleVersions(ctx context.Context, c *registration.Configuration) *registration.Configuration {
	c = c.DeepCopy()
	for _, e := range c.Webhooks {
		for i := range e.Rules {
			rule := &e.Rules[i]
			if slices.Equal(rule.APIVersions, []string{webhooks.Any}) && len(rule.APIGroups) == 1 && len(rule.Resources) == 1 {
				resource := schema.GroupResource{Group: rule.APIGroups[0], Resource: rule.Resources[0]}
				rule.APIVersions[0] = cmp.Or(r.catalog.OnlyVersion(ctx, resource), webhooks.Any)
			}
		}
	}
	return c
}

// entriesOf returns c's entries as their writer meant them: with its numbers of
// handlers, and without what a platform has added to the selectors.
func entriesOf(c *registration.Configuration, pathType webhooks.Type) (entries []rollout.Entry) {
	written := appliedIn(c)
	var counts handlers
	_ = readRecord(c, handlersAnnotation, &counts) // a record that cannot be read is as good as none
	selectors := written.selectorsByEntry()
	for _, e := range c.Webhooks {
		if written.Version > 0 {
			e.NamespaceSelector = withExpressions(e.NamespaceSelector, selectors[e.Name].Namespace)
			e.ObjectSelector = withExpressions(e.ObjectSelector, selectors[e.Name].Object)
		}
		entry := rollout.NewEntry(e, pathType == webhooks.Mutating)
		entry.Guessed = counts.Version == 0
		for _, count := range counts.Paths[entry.Path()] {
			entry.Handlers[count.Route] = count.Handlers
		}
		entries = append(entries, entry)
	}
	return entries
}

func withExpressions(s *metav1.LabelSelector, expressions []expression) *metav1.LabelSelector {
	matchLabels := cmp.Or(s, &metav1.LabelSelector{}).MatchLabels
	return &metav1.LabelSelector{MatchLabels: matchLabels, MatchExpressions: expressions}
}

// countHandlers returns the record for c.
func countHandlers(
	c *registration.Configuration, paths []webhooks.PathInfo, resources map[schema.GroupKind]schema.GroupResource,
) handlers {
	record := handlers{Version: recordVersion, Paths: map[string][]rollout.Count{}}
	for _, e := range c.Webhooks {
		entry := rollout.NewEntry(e, false)
		if counts := entry.Corrections(infoAt(paths, entry.Path()), resources); counts != nil {
			record.Paths[entry.Path()] = counts
		}
	}
	return record
}
