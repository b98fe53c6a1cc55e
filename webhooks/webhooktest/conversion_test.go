package webhooktest_test

import (
	"context"
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type job struct {
	metav1.ObjectMeta `json:"metadata"`
	Paused            bool                   `json:"paused,omitempty"`
	Pod               corev1.PodTemplateSpec `json:"pod"`
	Raw               json.RawMessage        `json:"raw"`
}

func TestARoundTripFindsLostFields(t *testing.T) {
	hub := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Job"}
	whole := func(_ context.Context, in, out *job) error { *out = *in; return nil }
	lossy := func(_ context.Context, in, out *job) error {
		out.Pod, out.Raw = in.Pod, in.Raw
		out.Pod.Name, out.Pod.Spec.Containers[0].TTY = "", false
		return nil
	}
	var h conversion.Handler
	conversion.Add(&h, hub, "v1", whole, whole)
	conversion.Add(&h, hub, "v0", whole, lossy)

	for seed := range int64(5) {
		filled := webhooktest.Filled[job](t, hub, seed)
		webhooktest.WantRoundTrip(t, &h, filled, "v1")
		wantFatal(t, "got:\n  paused: sent true, got back null\n  pod.metadata.name: sent",
			func(t webhooktest.TB) { webhooktest.WantRoundTrip(t, &h, filled, "v0") })
		wantFatal(t, "pod.spec.containers[0].tty: sent true, got back null",
			func(t webhooktest.TB) { webhooktest.WantRoundTrip(t, &h, filled, "v0") })
	}
	wantFatal(t, "is unknown", func(t webhooktest.TB) { webhooktest.Convert(t, &h, webhooktest.Filled[job](t, hub, 0), "v9") })
}
