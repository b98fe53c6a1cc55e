package cluster

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
)

// A call is an entry of either configuration.
type call struct {
	registration.Entry
	path     string
	pathType webhooks.Type
}

func callsOf(entries []registration.Entry, pathType webhooks.Type) (calls []call) {
	for _, e := range entries {
		calls = append(calls, call{e, registration.PathOf(e.ClientConfig), pathType})
	}
	return calls
}

// A plan has the entries of the old version, and those of this one.
type plan struct{ old, own []call }

// route does for a request what this version's own rules would, as far as the old
// rules' call can stand in for theirs. It never lets a check go that may have moved.
func (p plan) route(path string, r *admissionv1.AdmissionRequest) (paths []string, err error) {
	old, own := matching(p.old, r), matching(p.own, r)
	at := slices.IndexFunc(old, func(c call) bool { return c.path == path })
	if at < 0 {
		return []string{path}, nil
	}
	caller := old[at]
	kept := caller.isIn(own)
	if kept {
		paths = append(paths, path)
	}
	for _, heir := range own {
		if heir.isIn(old) {
			continue // it gets its own call
		}
		// Running a validator twice is harmless. A mutator runs for one call only, and
		// for one that this version's rules would not make.
		standIn := slices.IndexFunc(old, func(c call) bool { return c.selectsAs(heir) && !c.isIn(own) })
		switch {
		case heir.pathType == webhooks.Mutating && standIn == at,
			heir.pathType == webhooks.Validating && caller.selectsAs(heir) && (!kept || heir.takesVersion(r)):
			paths = append(paths, heir.path)
		case !kept && standIn < 0:
			return nil, errors.Errorf("a rollout is replacing %s with %s, which has another type or other selectors: try again when it is over", path, heir.path)
		}
	}
	return paths, nil
}

func matching(calls []call, r *admissionv1.AdmissionRequest) (matches []call) {
	for _, c := range calls {
		if slices.ContainsFunc(c.Rules, func(rule v1.RuleWithOperations) bool { return registration.Matches(rule, r) }) {
			matches = append(matches, c)
		}
	}
	return matches
}

func (c call) isIn(calls []call) bool {
	return slices.ContainsFunc(calls, func(other call) bool { return other.path == c.path && other.pathType == c.pathType })
}

func (c call) takesVersion(r *admissionv1.AdmissionRequest) bool {
	return slices.ContainsFunc(c.Rules, func(rule v1.RuleWithOperations) bool {
		return registration.Matches(rule, r) && registration.ListsOverlap(rule.APIVersions, []string{r.Resource.Version})
	})
}

// selectsAs reports whether a request that c is called for is one for other too.
// Each of other's conditions must be one of c's, to which a platform may have added.
func (c call) selectsAs(other call) bool {
	return c.pathType == other.pathType && implies(c.NamespaceSelector, other.NamespaceSelector) && implies(c.ObjectSelector, other.ObjectSelector) &&
		!slices.ContainsFunc(other.MatchConditions, func(m v1.MatchCondition) bool { return !slices.Contains(c.MatchConditions, m) })
}

func implies(a, b *metav1.LabelSelector) bool {
	a, b = cmp.Or(a, &metav1.LabelSelector{}), cmp.Or(b, &metav1.LabelSelector{})
	for key, want := range b.MatchLabels {
		if value, ok := a.MatchLabels[key]; !ok || value != want {
			return false
		}
	}
	return !slices.ContainsFunc(b.MatchExpressions, func(e expression) bool { return !has(a.MatchExpressions, e) })
}
