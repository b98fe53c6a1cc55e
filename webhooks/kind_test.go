package webhooks_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v2 "github.com/hookmux/hookmux/internal/fixture/v2"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type (
	// These two are runtime.Objects in a package that names no version.
	Gadget   struct{ v2.Widget }
	ownScale struct{ autoscalingv1.Scale }
	// ownView is no runtime.Object, so it is for any kind.
	ownView v2.Widget
)

func validating[T any](route webhooks.Route) *webhooks.WebHook {
	wh := newWebHook()
	webhooks.Validate(wh, route, func(context.Context, *webhooks.Request[T]) error { return nil })
	return wh
}

func TestATypeOfAnotherKindIsAFailure(t *testing.T) {
	wh := validating[appsv1.Deployment](webhooks.On(path, appsv1.SchemeGroupVersion.WithResource("deployments/*"), update))
	webhooktest.Send(t, wh, path, captured("deployment-update")).WantAllowed()
	webhooktest.WantFailure(t, wh, path, captured("deployment-scale"), "takes apps/v1 Deployment, but the review holds autoscaling/v1 Scale")
	webhooktest.WantFailure(t, validating[autoscalingv1.HorizontalPodAutoscaler](onAnything), path, captured("hpa-equivalent"), "holds autoscaling/v2 HorizontalPodAutoscaler")

	inV1, scale := webhooktest.Create(widget("", "")), captured("deployment-scale")
	wh = validating[v2.Widget](onAnything)
	webhooktest.Send(t, wh, path, webhooktest.Create(strings.Replace(widget("", ""), "/v1", "/v2", 1))).WantAllowed()
	webhooktest.WantFailure(t, wh, path, inV1, "takes v2 Widget, but the review holds example.com/v1 Widget")
	webhooktest.WantFailure(t, wh, path, webhooktest.Create(`{"apiVersion":"example.com/v2","kind":"Gadget"}`), "holds example.com/v2 Gadget")
	webhooktest.WantFailure(t, wh, path, scale, "holds autoscaling/v1 Scale")

	webhooktest.Send(t, validating[Gadget](onAnything), path, inV1).WantAllowed()
	webhooktest.WantFailure(t, validating[Gadget](onAnything), path, scale, "takes webhooks_test.Gadget, but the review holds autoscaling/v1 Scale")
	webhooktest.Send(t, validating[ownScale](onAnything), path, scale).WantAllowed()

	for _, wh := range []*webhooks.WebHook{
		validating[ownView](onAnything), validating[metav1.PartialObjectMetadata](onAnything),
		validating[unstructured.Unstructured](onAnything), validating[struct{ metav1.PartialObjectMetadata }](onAnything),
	} {
		webhooktest.Send(t, wh, path, inV1).WantAllowed()
		webhooktest.Send(t, wh, path, scale).WantAllowed()
	}
}

func TestARouteThatCannotHoldTheTypePanics(t *testing.T) {
	for _, tc := range []struct {
		register                 func(webhooks.Route) *webhooks.WebHook
		group, version, resource string
		panics                   bool
	}{
		{validating[v2.Widget], "example.com", "v1", "widgets", true},
		{validating[v2.Widget], "example.com", "v1", "widgets/status", true},
		{validating[v2.Widget], "example.com", "v2", "widgets/scale", true},
		{validating[Gadget], "example.com", "v1", "gadgets/scale", true},
		{validating[corev1.Pod], "apps", "v1", "deployments", true},
		{validating[autoscalingv1.HorizontalPodAutoscaler], "autoscaling", "v2", "horizontalpodautoscalers", true},
		{validating[v2.Widget], "example.com", "v2", "widgets", false},
		{validating[v2.Widget], "example.com", "*", "widgets/*", false},
		{validating[ownView], "example.com", "v1", "widgets/scale", false},
		{validating[autoscalingv1.Scale], "example.com", "v2", "widgets/scale", false},
		{validating[policyv1.Eviction], "", "v1", "pods/eviction", false},
	} {
		func() {
			defer func() {
				if got := recover(); (got != nil) != tc.panics || tc.panics && !strings.Contains(fmt.Sprint(got), "declare one of your own") {
					t.Errorf("%s/%s %s: got the panic %v", tc.group, tc.version, tc.resource, got)
				}
			}()
			tc.register(webhooks.On(path, schema.GroupVersionResource{Group: tc.group, Version: tc.version, Resource: tc.resource}, update))
		}()
	}
}
