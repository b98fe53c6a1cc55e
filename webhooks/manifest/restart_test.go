package manifest_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func TestARuleThatWouldStopTheClustersLeasesIsRefused(t *testing.T) {
	const advice = `manifest.ExceptNamespaces("system", "kube-system", "kube-node-lease")`
	except := func(name string, more ...string) webhooks.Policy {
		return webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces(name, more...)}
	}
	optIn := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	for _, tc := range []struct {
		resource string
		policy   webhooks.Policy
		want     string // empty: it builds
	}{
		{"* * *", except("system", "kube-system"), "every node's heartbeat would stop: set Policy.NamespaceSelector to " + advice},
		{"* * *", webhooks.Policy{}, advice},
		{"coordination.k8s.io v1 leases", except("system", "kube-node-lease"), "leases in kube-system"},
		{"- v1 serviceaccounts", webhooks.Policy{}, "serviceaccounts in the webhook's own namespace"},
		{"* * *", except("system", "kube-system", "kube-node-lease"), ""},
		{"* * *", webhooks.Policy{NamespaceSelector: optIn}, ""},
		{"* * *", webhooks.Policy{ObjectSelector: optIn}, ""},
		{"* * *", webhooks.Policy{FailurePolicy: v1.Ignore}, ""},
		{"- v1 *", except("system"), ""},
	} {
		wh := webhooks.NewWebHook(nil)
		webhooks.Validate(wh, on("/v", tc.resource, create, update), allow)
		wh.SetPolicy("/v", tc.policy)
		_, err := manifest.Build(wh, inCluster())
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s with %+v: got %v, want %q", tc.resource, tc.policy, err, tc.want)
		}
	}
}
