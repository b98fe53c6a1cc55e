package v1_test

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/hookmux/hookmux/examples/operator/api/v1"
	v2 "github.com/hookmux/hookmux/examples/operator/api/v2"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestConversionLosesNoField(t *testing.T) {
	scheme, converter := runtime.NewScheme(), &conversion.Handler{}
	if err := errors.Join(v1.AddToScheme(scheme), v2.AddToScheme(scheme), controllerruntime.Convert(converter, scheme)); err != nil {
		t.Fatal(err)
	}
	webhooktest.WantRoundTrip(t, converter, webhooktest.Filled[v1.Widget](t, v1.GroupVersion.WithKind("Widget"), 1), "v2")
	webhooktest.WantRoundTrip(t, converter, webhooktest.Filled[v2.Widget](t, v2.GroupVersion.WithKind("Widget"), 1), "v1")
}
