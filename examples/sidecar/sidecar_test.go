package sidecar_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/examples/sidecar"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func newWebHook() *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	sidecar.Register(wh, "proxy:2")
	return wh
}

func TestTheProxyIsInjectedOnce(t *testing.T) {
	pod, want := webhooktest.Load(t, "testdata/pod.yaml")[0], webhooktest.Load(t, "testdata/injected.yaml")[0]
	result := webhooktest.WantIdempotent(t, newWebHook(), sidecar.Path, webhooktest.Create(pod))
	if diff := cmp.Diff(want, webhooktest.Admitted[unstructured.Unstructured](result)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOtherPodsAreLeftAlone(t *testing.T) {
	pod := &corev1.Pod{}
	webhooktest.Send(t, newWebHook(), sidecar.Path, webhooktest.Create(pod)).WantUnchanged()

	pod.Labels, pod.Spec.HostNetwork = map[string]string{sidecar.Label: "true"}, true
	webhooktest.Send(t, newWebHook(), sidecar.Path, webhooktest.Create(pod)).WantUnchanged().WantWarning("host's network")

	pod.Annotations, pod.Spec.HostNetwork = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}, false
	webhooktest.Send(t, newWebHook(), sidecar.Path, webhooktest.Create(pod)).WantUnchanged()
}
