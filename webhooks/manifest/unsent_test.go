package manifest_test

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func TestACheckThatWouldNeverBeCalledIsRefused(t *testing.T) {
	const connect = admissionv1.Connect
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	for _, tc := range []struct {
		routes []webhooks.Route
		policy webhooks.Policy
		want   string // empty: it builds
	}{
		{nil, webhooks.Policy{}, `path "/v" has a policy, but has never had a handler`},
		{nil, webhooks.Policy{Type: webhooks.Validating, Rules: rule("CREATE", "a", "v1", "b")}, "never had a handler"},
		{nil, webhooks.Policy{Type: webhooks.Validating, Unmatched: webhooks.DenyUnmatched}, "never had a handler"},
		{[]webhooks.Route{on("/v", "- v1 pods/exec", create)}, webhooks.Policy{}, "sends pods/exec only with [CONNECT], never with [CREATE]"},
		{[]webhooks.Route{on("/v", "- v1 pods/attach", create), on("/v", "- v1 pods/attach", connect)}, webhooks.Policy{}, "only with [CONNECT]"},
		{[]webhooks.Route{on("/v", "- v1 nodes/proxy", update)}, webhooks.Policy{}, "only with [CONNECT]"},
		{[]webhooks.Route{on("/v", "- v1 pods", create)}, webhooks.Policy{Rules: rule("CREATE", "", "v1", "pods pods/portforward")}, "only with [CONNECT]"},
		{[]webhooks.Route{on("/v", "- v1 pods", connect)}, webhooks.Policy{}, "never with [CONNECT]"},
		{[]webhooks.Route{on("/v", "- v1 pods/eviction", admissionv1.Delete)}, webhooks.Policy{}, "only with [CREATE]"},
		{[]webhooks.Route{on("/v", "apps v1 deployments/scale", create)}, webhooks.Policy{}, "only with [UPDATE]"},
		{[]webhooks.Route{on("/v", "- v1 pods/log", webhooks.Any)}, webhooks.Policy{}, "never sends pods/log"},
		{[]webhooks.Route{on("/v", "admissionregistration.k8s.io v1 validatingwebhookconfigurations", update)}, webhooks.Policy{}, "never sends validatingweb"},
		{[]webhooks.Route{on("/v", "- v1 pods/exec", connect)}, webhooks.Policy{ObjectSelector: selector}, "with an object selector"},
		{[]webhooks.Route{on("/v", "- v1 pods/exec", create, connect)}, webhooks.Policy{}, ""},
		{[]webhooks.Route{on("/v", "- v1 pods/*", connect)}, webhooks.Policy{}, ""},
		{[]webhooks.Route{on("/v", "example.com v1 jobs/exec", create)}, webhooks.Policy{}, ""},
	} {
		wh := webhooks.NewWebHook(nil)
		wh.SetPolicy("/v", tc.policy)
		for _, route := range tc.routes {
			webhooks.Validate(wh, route, allow)
		}
		_, err := manifest.Build(wh, manifest.Config{Name: "guard", URL: "https://localhost"})
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v: got %v, want %q", tc.routes, err, tc.want)
		}
	}
}

func TestARouteKeepsItsRuleWhereWhatIsUnmatchedIsDenied(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, on("/v", "a v1 b", create), allow)()
	wantEqual(t, len(build(t, wh, inCluster()).Objects()), 0)
	wh.SetPolicy("/v", webhooks.Policy{Unmatched: webhooks.DenyUnmatched})
	wantEqual(t, rulesOf(build(t, wh, inCluster())), []string{"[CREATE] [a] [v1] [b]"})
	webhooks.Validate(wh, on("/v", "a v1 c", update), allow)
	wantEqual(t, rulesOf(build(t, wh, inCluster())), []string{"[CREATE] [a] [v1] [b]", "[UPDATE] [a] [v1] [c]"})
}
