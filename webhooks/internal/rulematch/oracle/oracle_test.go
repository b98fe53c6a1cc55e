// Package oracle tests package rulematch against the API server's matcher. In that package, the test
// would put k8s.io/apiserver into the go.sum of every module that imports package webhooks.
package oracle

import (
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

func everyRule() (all []v1.Rule) {
	for _, group := range []string{"", "apps", "*"} {
		for _, resource := range []string{"pods", "jobs", "*", "pods/*", "pods/exec", "*/exec", "*/scale", "*/*"} {
			all = append(all, v1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}})
		}
	}
	return all
}

func everyRequest() (all []rulematch.Target) {
	for _, group := range []string{"", "apps", "other"} {
		for _, resource := range []string{"pods", "jobs", "other"} {
			for _, subresource := range []string{"", "exec", "scale", "other"} {
				all = append(all, rulematch.Target{Group: group, Resource: resource, Subresource: subresource})
			}
		}
	}
	return all
}

func apiServerMatches(rule v1.Rule, t rulematch.Target) bool {
	resource := schema.GroupVersionResource{Group: t.Group, Version: "v1", Resource: t.Resource}
	matcher := rules.Matcher{
		Rule: v1.RuleWithOperations{Operations: []v1.OperationType{v1.Create}, Rule: rule},
		Attr: admission.NewAttributesRecord(
			nil, nil, schema.GroupVersionKind{}, "", "", resource, t.Subresource, admission.Create, nil, false, nil),
	}
	return matcher.Matches()
}

func TestRulesMatchAsInTheAPIServer(t *testing.T) {
	for _, a := range everyRule() {
		for _, request := range everyRequest() {
			if got := request.CoveredBy(a); got != apiServerMatches(a, request) {
				t.Errorf("%v covers %v: got %t", a, request, got)
			}
		}
		for _, b := range everyRule() {
			want := false
			for _, request := range everyRequest() {
				want = want || apiServerMatches(a, request) && apiServerMatches(b, request)
			}
			if got := rulematch.RulesOverlap(a, b); got != want {
				t.Errorf("%v overlaps %v: got %t", a, b, got)
			}
		}
	}
}
