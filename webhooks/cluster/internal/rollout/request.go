package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A target is a resource in whichever version. Each part may be a wildcard.
type target struct{ group, resource, subresource string }

func targetOf(group, resource string) target {
	resource, subresource, _ := strings.Cut(resource, "/")
	return target{group, resource, subresource}
}

func (t target) covers(other target) bool {
	return registration.Covers(t.resource, other.resource) && registration.Covers(t.group, other.group) && registration.Covers(t.subresource, other.subresource)
}

// meet returns what both targets cover, if anything.
func (t target) meet(other target) (_ target, ok bool) {
	narrower := func(a, b string) string {
		if a == registration.Any {
			return b
		}
		return a
	}
	both := target{narrower(t.group, other.group), narrower(t.resource, other.resource), narrower(t.subresource, other.subresource)}
	return both, other.covers(both)
}

// A request is all that rules can tell of one, but for its version. A wildcard in
// its target stands for the names that no rule spells out.
type request struct {
	target
	operation v1.OperationType
	scope     v1.ScopeType
}

func requestOf(r *admissionv1.AdmissionRequest) request {
	q := request{target{r.Resource.Group, r.Resource.Resource, r.SubResource}, v1.OperationType(r.Operation), v1.NamespacedScope}
	if r.Namespace == "" || q.group == "" && q.resource == "namespaces" { // a Namespace is sent as its own
		q.scope = v1.ClusterScope
	}
	return q
}

func (q request) String() string {
	name := strings.TrimSuffix(q.resource+"/"+q.subresource, "/")
	return string(q.operation) + " of " + strings.TrimSuffix(name+"."+q.group, ".")
}

// requestsOf returns one request of each sort that the entries tell apart.
func requestsOf(entries []Entry) (requests []request) {
	targets := map[target]bool{}
	for _, e := range entries {
		for route := range e.Handlers {
			targets[targetOf(route.Group, route.Resource)] = true
		}
	}
	for _, wide := range slices.Collect(maps.Keys(targets)) {
		if !slices.Contains([]string{wide.group, wide.resource, wide.subresource}, registration.Any) {
			continue
		}
		for _, other := range slices.Collect(maps.Keys(targets)) {
			if both, ok := wide.meet(other); ok {
				targets[both] = true
			}
		}
	}
	for _, t := range slices.SortedFunc(maps.Keys(targets), func(a, b target) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.resource, b.resource), cmp.Compare(a.subresource, b.subresource))
	}) {
		for _, op := range [...]v1.OperationType{v1.Create, v1.Update, v1.Delete, v1.Connect} {
			requests = append(requests, request{t, op, v1.NamespacedScope}, request{t, op, v1.ClusterScope})
		}
	}
	return requests
}

func (q request) matches(rule *v1.RuleWithOperations) bool {
	return slices.ContainsFunc(rule.Resources, func(resource string) bool {
		return slices.ContainsFunc(rule.APIGroups, func(group string) bool { return targetOf(group, resource).covers(q.target) })
	}) && registration.ListsOverlap(rule.Operations, []v1.OperationType{q.operation}) && (rule.Scope == nil || registration.Covers(string(*rule.Scope), string(q.scope)))
}
