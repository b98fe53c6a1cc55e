package manifest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

func TestAnObjectSelectorThatWouldSeeOtherLabelsIsRefused(t *testing.T) {
	routed := func(resource string, op admissionv1.Operation) func(*webhooks.WebHook) {
		return func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("/v", resource, op), allow) }
	}
	for name, tc := range map[string]struct {
		register func(*webhooks.WebHook)
		want     string // empty: it builds
	}{
		"scale":                   {routed("apps v1 deployments/scale", update), "sends a Scale"},
		"scale of a custom kind":  {routed("zoo v1 geese/scale", update), "sends a Scale"},
		"eviction":                {routed("- v1 pods/eviction", create), "sends an Eviction"},
		"binding":                 {routed("- v1 pods/binding", create), "sends a Binding"},
		"the resource bindings":   {routed("- v1 bindings", create), "sends a Binding"},
		"token":                   {routed("- v1 serviceaccounts/token", create), "sends a TokenRequest"},
		"a wildcard over scale":   {routed("apps v1 deployments/*", update), "sends a Scale"},
		"a wildcard over exec":    {routed("- v1 pods/*", admissionv1.Connect), "sends options"},
		"a wildcard over updates": {routed("- v1 pods/*", update), ""},
		"Pods":                    {routed("- v1 pods", create), ""},
		"Deployments":             {routed("apps v1 deployments", create), ""},
		"a status":                {routed("apps v1 deployments/status", update), ""},
		"every main resource":     {routed("* * *", webhooks.Any), ""},
		"workloads": {func(wh *webhooks.WebHook) {
			workload.Validate(wh, "/v", func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error { return nil })
		}, "not those of its Pods"},
	} {
		optIn := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
		for _, selector := range []*metav1.LabelSelector{optIn, manifest.ExceptNamespaces("opted-out")} {
			wh := webhooks.NewWebHook(nil)
			tc.register(wh)
			config := manifest.Config{Name: "guard", URL: "https://localhost"}
			build(t, wh, config)
			wh.SetPolicy("/v", webhooks.Policy{ObjectSelector: selector})
			_, err := manifest.Build(wh, config)
			said := fmt.Sprint(err)
			if (err == nil) != (tc.want == "") || err != nil && (!strings.Contains(said, tc.want) || !strings.Contains(said, "in the handler")) {
				t.Errorf("%s: got %v, want %q", name, err, tc.want)
			}
		}
	}
}
