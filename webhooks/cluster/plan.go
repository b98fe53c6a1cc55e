package cluster

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
)

// A call is an entry of either configuration.
type call struct {
	registration.Entry
	Path string
	Type webhooks.Type
	// Foreign says that another version wrote it. At a path that this version wrote,
	// a missing handler is one that is yet to come, and must not pass.
	Foreign bool
}

func callsOf(entries []registration.Entry, pathType webhooks.Type, foreign bool) (calls []call) {
	for _, e := range entries {
		calls = append(calls, call{e, registration.PathOf(e.ClientConfig), pathType, foreign})
	}
	return calls
}

// A plan answers the entries of other versions with those of this one.
type plan struct {
	others  [][]call // the newest first
	own     []call
	awaited []string // paths that have had no handler, which may be yet to come
}

// route does for a request what this version's own rules would, as far as the call
// that brought it can stand in for theirs.
func (p plan) route(path string, r *admissionv1.AdmissionRequest) (paths []string, err error) {
	for _, calls := range p.others {
		old := matching(calls, r)
		at := slices.IndexFunc(old, func(c call) bool { return c.Path == path && c.Foreign })
		if at < 0 {
			continue
		}
		own := matching(p.own, r)
		if old[at].isIn(own) {
			return routeKept(old[at], old, own, r), nil
		}
		if paths, err = routeDropped(old[at], old, own, r); paths != nil || err != nil {
			return paths, err
		}
		for _, awaited := range p.awaited {
			if !slices.ContainsFunc(calls, func(c call) bool { return c.Path == awaited }) {
				return nil, errors.Errorf("a rollout is replacing %s, and %s has no handler yet: try again when it is over", path, awaited)
			}
		}
		return nil, nil
	}
	return []string{path}, nil
}

// routeKept adds the validators that may have been split off. A mutator could be a
// new one, which would then run once for each call.
func routeKept(caller call, old, own []call, r *admissionv1.AdmissionRequest) []string {
	paths := []string{caller.Path}
	for _, heir := range own {
		if !heir.isIn(old) && caller.canAlsoValidate(heir, r) {
			paths = append(paths, heir.Path)
		}
	}
	return paths
}

// routeDropped runs all that the caller's handlers may have moved to. It counts on
// no other call for that: one may not be made, or reach a replica of the old version.
func routeDropped(caller call, old, own []call, r *admissionv1.AdmissionRequest) (paths []string, err error) {
	var again []string // these have calls of their own, so their failure must not stop an heir
	var outOfReach error
	for _, heir := range own {
		standsIn := func(c call) bool { return c.selectsAs(heir) && !c.isIn(own) }
		getsItsVersion := func(c call) bool {
			return c.Path != caller.Path && standsIn(c) && registration.ListsOverlap(c.versions(r), heir.versions(r))
		}
		switch {
		case heir.isIn(old):
			if caller.canAlsoValidate(heir, r) { // only a validator can well run twice
				again = append(again, heir.Path)
			}
		case !caller.selectsAs(heir):
			outOfReach = errors.Errorf("a rollout is replacing %s with %s, which has another type or other selectors: try again when it is over", caller.Path, heir.Path)
			if !slices.ContainsFunc(old, standsIn) {
				return nil, outOfReach
			}
		case heir.takesVersion(r) || !slices.ContainsFunc(old, getsItsVersion):
			paths = append(paths, heir.Path)
		}
	}
	if paths == nil && outOfReach != nil { // it may be the heir of two
		return nil, outOfReach
	}
	return append(paths, again...), nil
}

func matching(calls []call, r *admissionv1.AdmissionRequest) (matches []call) {
	for _, c := range calls {
		if c.versions(r) != nil {
			matches = append(matches, c)
		}
	}
	return matches
}

func (c call) isIn(calls []call) bool {
	return slices.ContainsFunc(calls, func(other call) bool { return other.Path == c.Path && other.Type == c.Type })
}

// versions returns the API versions in which c takes requests like r.
func (c call) versions(r *admissionv1.AdmissionRequest) (versions []string) {
	for _, rule := range c.Rules {
		if registration.Matches(rule, r) {
			versions = append(versions, rule.APIVersions...)
		}
	}
	return versions
}

func (c call) takesVersion(r *admissionv1.AdmissionRequest) bool {
	return registration.ListsOverlap(c.versions(r), []string{r.Resource.Version})
}

func (c call) failsOpen() bool { return c.FailurePolicy != nil && *c.FailurePolicy == v1.Ignore }

// canAlsoValidate reports whether running other for c's request blocks nothing that
// other's own entry would let through.
func (c call) canAlsoValidate(other call, r *admissionv1.AdmissionRequest) bool {
	return other.Type == webhooks.Validating && c.selectsAs(other) && other.takesVersion(r) && (c.failsOpen() || !other.failsOpen())
}

// selectsAs reports whether a request that c is called for is one for other too.
// Each of other's conditions must be one of c's, to which a platform may have added.
func (c call) selectsAs(other call) bool {
	return c.Type == other.Type && implies(c.NamespaceSelector, other.NamespaceSelector) && implies(c.ObjectSelector, other.ObjectSelector) &&
		!slices.ContainsFunc(other.MatchConditions, func(m v1.MatchCondition) bool { return !slices.Contains(c.MatchConditions, m) })
}

func implies(a, b *metav1.LabelSelector) bool {
	a, b = cmp.Or(a, &metav1.LabelSelector{}), cmp.Or(b, &metav1.LabelSelector{})
	for key, want := range b.MatchLabels {
		if value, ok := a.MatchLabels[key]; !ok || value != want {
			return false
		}
	}
	return !slices.ContainsFunc(b.MatchExpressions, func(want expression) bool {
		return !slices.ContainsFunc(a.MatchExpressions, func(e expression) bool {
			fewer, more := e.Values, want.Values
			if e.Operator == metav1.LabelSelectorOpNotIn {
				fewer, more = more, fewer
			}
			return e.Key == want.Key && e.Operator == want.Operator && sets.New(more...).HasAll(fewer...)
		})
	})
}
