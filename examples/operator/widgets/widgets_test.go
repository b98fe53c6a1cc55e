package widgets_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/hookmux/hookmux/examples/operator/widgets"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestWidgets(t *testing.T) {
	wh, converter := webhooks.NewWebHook(nil), &conversion.Handler{}
	widgets.Register(wh, converter, fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "there"}}).Build())
	using := func(config string) webhooktest.Review {
		return webhooktest.Create(`{"apiVersion":"example.com/v2","kind":"Widget","metadata":{"namespace":"shop"},"spec":{"config":{"name":"` + config + `"}}}`)
	}

	if got := webhooktest.Admitted[widgets.V2](webhooktest.WantIdempotent(t, wh, "/default", using("there"))); got.Spec.Replicas != 1 {
		t.Errorf("got %d replicas, want 1", got.Spec.Replicas)
	}
	webhooktest.Send(t, wh, "/validate", using("there")).WantAllowed()
	webhooktest.Send(t, wh, "/validate", using("gone")).WantDenied(`spec.config.name: Not found: "gone"`)

	webhooktest.WantRoundTrip(t, converter, webhooktest.Filled[widgets.V2](t, widgets.Hub, 1), "v1")
	webhooktest.WantRoundTrip(t, converter, webhooktest.Filled[widgets.V1](t, widgets.Hub.GroupKind().WithVersion("v1"), 1), "v2")
}
