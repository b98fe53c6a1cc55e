// Package rulematch matches the names in a webhook rule as the API server does. Routing,
// manifest.Build and the rollout plan all ask it, so that they agree on what a rule covers.
package rulematch

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
)

// Any is the wildcard of every list in a rule.
const Any = "*"

// Covers reports whether pattern, from a rule, names value.
func Covers[S ~string](pattern, value S) bool { return pattern == value || pattern == Any }

// ListCovers reports whether a rule's list of groups, versions or operations names value.
func ListCovers[S ~string](patterns []S, value S) bool {
	return slices.Contains(patterns, value) || slices.Contains(patterns, Any)
}

// ListsOverlap reports whether two lists of groups, versions or operations name a value in common.
func ListsOverlap[S ~string](a, b []S) bool {
	return slices.ContainsFunc(b, func(value S) bool {
		return ListCovers(a, value) || value == Any && len(a) > 0
	})
}

// A Target is a resource in whichever version. Each part may be Any. The Subresource of
// the main resource is empty, so "*" covers no subresource, and "pods/*" covers pods too.
type Target struct{ Group, Resource, Subresource string }

// TargetOf takes a resource as a rule spells it, such as "pods" or "pods/exec".
func TargetOf(group, resource string) Target {
	resource, subresource, _ := strings.Cut(resource, "/")
	return Target{group, resource, subresource}
}

// Requested returns the Target of a request.
func Requested(r *admissionv1.AdmissionRequest) Target {
	return Target{r.Resource.Group, r.Resource.Resource, r.SubResource}
}

// Covers reports whether t names all that other names.
func (t Target) Covers(other Target) bool {
	return Covers(t.Resource, other.Resource) && Covers(t.Group, other.Group) && Covers(t.Subresource, other.Subresource)
}

// Meet returns what both targets name. It reports false if that is nothing.
func (t Target) Meet(other Target) (both Target, ok bool) {
	both = Target{
		Group:       narrower(t.Group, other.Group),
		Resource:    narrower(t.Resource, other.Resource),
		Subresource: narrower(t.Subresource, other.Subresource),
	}
	return both, other.Covers(both)
}

func narrower(a, b string) string {
	if a == Any {
		return b
	}
	return a
}

// Overlaps reports whether some request matches both targets.
func (t Target) Overlaps(other Target) bool {
	_, ok := t.Meet(other)
	return ok
}

// Compare orders targets by group, resource and subresource.
func (t Target) Compare(other Target) int {
	return cmp.Or(
		cmp.Compare(t.Group, other.Group),
		cmp.Compare(t.Resource, other.Resource),
		cmp.Compare(t.Subresource, other.Subresource),
	)
}

// CoveredBy reports whether rule names all that t names.
func (t Target) CoveredBy(rule v1.Rule) bool {
	return anyTarget(rule, func(named Target) bool { return named.Covers(t) })
}

// OverlapsRule reports whether some request matches both t and rule.
func (t Target) OverlapsRule(rule v1.Rule) bool { return anyTarget(rule, t.Overlaps) }

// RulesOverlap reports whether two rules name a resource in common, in whichever version.
func RulesOverlap(a, b v1.Rule) bool {
	return anyTarget(a, func(t Target) bool { return t.OverlapsRule(b) })
}

func anyTarget(rule v1.Rule, test func(Target) bool) bool {
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			if test(TargetOf(group, resource)) {
				return true
			}
		}
	}
	return false
}
