package registration

import (
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
)

// Any is the wildcard of every list in a rule.
const Any = "*"

// Covers reports whether pattern, from a rule, names value.
func Covers(pattern, value string) bool { return pattern == value || pattern == Any }

func overlap(a, b string) bool { return Covers(a, b) || b == Any }

// ResourceCovers reports whether all that b names, a names too.
func ResourceCovers(a, b string) bool { return compareResources(a, b, Covers) }

// ResourcesOverlap reports whether some request matches both a and b.
func ResourcesOverlap(a, b string) bool { return compareResources(a, b, overlap) }

func compareResources(a, b string, test func(a, b string) bool) bool {
	aResource, aSub, _ := strings.Cut(a, "/")
	bResource, bSub, _ := strings.Cut(b, "/")
	return test(aResource, bResource) && test(aSub, bSub)
}

// ListsOverlap reports whether two lists of groups, versions or operations meet.
func ListsOverlap[S ~string](a, b []S) bool {
	return anyPair(a, b, overlap)
}

// RulesOverlap reports whether two rules name a resource in common, in whichever version.
func RulesOverlap(a, b v1.Rule) bool {
	return ListsOverlap(a.APIGroups, b.APIGroups) && anyPair(a.Resources, b.Resources, ResourcesOverlap)
}

func anyPair[S ~string](a, b []S, test func(a, b string) bool) bool {
	return slices.ContainsFunc(a, func(x S) bool {
		return slices.ContainsFunc(b, func(y S) bool { return test(string(x), string(y)) })
	})
}
