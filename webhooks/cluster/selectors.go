package cluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

type expression = metav1.LabelSelectorRequirement

// recordOf returns what Apply records when it writes c.
func recordOf(c *registration.Configuration) applied {
	record := applied{
		Version:     recordVersion,
		Labels:      slices.Sorted(maps.Keys(c.Labels)),
		Annotations: slices.Sorted(maps.Keys(c.Annotations)),
	}
	groups := map[string]int{}
	for _, e := range c.Webhooks {
		s := appliedSelectors{Namespace: expressionsOf(e.NamespaceSelector), Object: expressionsOf(e.ObjectSelector)}
		if len(s.Namespace)+len(s.Object) == 0 {
			continue
		}
		key := fmt.Sprintf("%q", s)
		if _, ok := groups[key]; !ok {
			groups[key] = len(record.Selectors)
			record.Selectors = append(record.Selectors, s)
		}
		group := &record.Selectors[groups[key]]
		group.Webhooks = append(group.Webhooks, e.Name)
	}
	return record
}

func (a applied) selectorsByEntry() map[string]appliedSelectors {
	byEntry := map[string]appliedSelectors{}
	for _, s := range a.Selectors {
		for _, name := range s.Webhooks {
			byEntry[name] = s
		}
	}
	return byEntry
}

func expressionsOf(s *metav1.LabelSelector) []expression {
	if s == nil {
		return nil
	}
	return s.MatchExpressions
}

func has(list []expression, e expression) bool {
	return slices.ContainsFunc(list, func(other expression) bool {
		return other.Key == e.Key && other.Operator == e.Operator && slices.Equal(other.Values, e.Values)
	})
}

// mergeExpressions adds to want the expressions that others put into live. It
// keeps the live order, which a platform may have its own idea of.
func mergeExpressions(want, live *metav1.LabelSelector, written []expression) {
	current := expressionsOf(live)
	var merged []expression
	for _, e := range current {
		// An expression with the key of one that Apply wrote, and that is gone, is an edit of that one.
		edited := slices.ContainsFunc(written, func(ours expression) bool { return ours.Key == e.Key && !has(current, ours) })
		if has(want.MatchExpressions, e) || !has(written, e) && !edited {
			merged = append(merged, e)
		}
	}
	for _, e := range want.MatchExpressions {
		if !has(merged, e) {
			merged = append(merged, e)
		}
	}
	want.MatchExpressions = merged
}

// warnOfKeptExpressions tells of each expression that the live entries have, and set
// lacks. It narrows what is checked, and outlasts every release.
func warnOfKeptExpressions(j *journal, set *manifest.Set, live []registration.Entry) {
	type identity struct{ name, path string } // the two configurations may share a name
	identify := func(e registration.Entry) identity { return identity{e.Name, registration.PathOf(e.ClientConfig)} }
	wanted := map[identity]registration.Entry{}
	for _, c := range configurationsIn(set) {
		for _, e := range c.Webhooks {
			wanted[identify(e)] = e
		}
	}
	for _, entry := range live {
		want, isOurs := wanted[identify(entry)]
		if !isOurs {
			continue
		}
		warn := func(selector string, live, want *metav1.LabelSelector) {
			for _, e := range expressionsOf(live) {
				if !has(expressionsOf(want), e) {
					fields := logrus.Fields{"entry": entry.Name, "selector": selector, "expression": describeExpression(e)}
					j.warnOnceWith(fields, "keeping a selector expression that someone else added")
				}
			}
		}
		warn("namespaceSelector", entry.NamespaceSelector, want.NamespaceSelector)
		warn("objectSelector", entry.ObjectSelector, want.ObjectSelector)
	}
}

func describeExpression(e expression) string {
	return metav1.FormatLabelSelector(&metav1.LabelSelector{MatchExpressions: []expression{e}})
}
