package rollout

import (
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// A request is all that rules can tell of one, but for its version. A wildcard in
// its target stands for the names that no rule spells out.
type request struct {
	rulematch.Target
	operation v1.OperationType
	scope     v1.ScopeType
}

func requestOf(r *admissionv1.AdmissionRequest) request {
	q := request{rulematch.Requested(r), v1.OperationType(r.Operation), v1.NamespacedScope}
	isNamespace := q.Group == "" && q.Resource == "namespaces" // a Namespace is sent as its own namespace
	if r.Namespace == "" || isNamespace {
		q.scope = v1.ClusterScope
	}
	return q
}

func (q request) String() string {
	name := strings.TrimSuffix(q.Resource+"/"+q.Subresource, "/")
	return string(q.operation) + " of " + strings.TrimSuffix(name+"."+q.Group, ".")
}

// requestsOf returns one request of each sort that the entries tell apart.
func requestsOf(entries []Entry) (requests []request) {
	targets := map[rulematch.Target]bool{}
	for _, e := range entries {
		for route := range e.Handlers {
			targets[route.target()] = true
		}
	}
	for _, wide := range slices.Collect(maps.Keys(targets)) {
		if !slices.Contains([]string{wide.Group, wide.Resource, wide.Subresource}, rulematch.Any) {
			continue
		}
		for _, other := range slices.Collect(maps.Keys(targets)) {
			if both, ok := wide.Meet(other); ok {
				targets[both] = true
			}
		}
	}
	for _, t := range slices.SortedFunc(maps.Keys(targets), rulematch.Target.Compare) {
		for _, op := range [...]v1.OperationType{v1.Create, v1.Update, v1.Delete, v1.Connect} {
			requests = append(requests, request{t, op, v1.NamespacedScope}, request{t, op, v1.ClusterScope})
		}
	}
	return requests
}

func (q request) matches(rule *v1.RuleWithOperations) bool {
	inScope := rule.Scope == nil || rulematch.Covers(*rule.Scope, q.scope)
	return inScope && rulematch.ListCovers(rule.Operations, q.operation) && q.CoveredBy(rule.Rule)
}
