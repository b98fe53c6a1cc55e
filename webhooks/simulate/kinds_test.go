package simulate_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v2 "github.com/hookmux/hookmux/internal/fixture/v2"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

var octopi = schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "octopi"}

func custom(version, kind string) simulate.Request {
	return simulate.Request{Object: fmt.Sprintf(`{"apiVersion":"example.com/%s","kind":%q,"metadata":{"name":"a"},"arms":8}`, version, kind)}
}

func withCRD(strategy string) simulate.Options {
	return simulate.Options{CRDs: []*unstructured.Unstructured{{Object: untyped{"spec": untyped{
		"group": "example.com", "scope": "Cluster", "names": untyped{"kind": "Octopus", "plural": "octopi"}, "conversion": untyped{"strategy": strategy},
		"versions": []any{untyped{"name": "v1", "served": true}, untyped{"name": "v2", "served": true}, untyped{"name": "v0"}},
	}}}}}
}

func TestACustomKindComesFromItsCRDOrARoutesType(t *testing.T) {
	wh, none := newWebHook(), simulate.Options{}
	webhooks.Validate(wh, webhooks.On("/v", octopi, admissionv1.Create), returning[untyped](errors.New("no")))
	webhooks.Validate(wh, webhooks.On("/v", octopi.GroupVersion().WithResource("gizmos"), admissionv1.Create), returning[v2.Widget](errors.New("no")))
	wh.AddHandler("/v", schema.GroupKind{Group: "raw.example.com", Kind: "Thing"}, admissionv1.Create,
		func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })

	got := send(t, wh, withCRD(""), custom("v2", "Octopus"))
	wantEqual(t, []any{got.Outcome, got.Sent.GetNamespace()}, []any{webhooks.OutcomeDenied, ""})
	got = send(t, wh, none, custom("v2", "Widget"))
	wantEqual(t, []any{got.Outcome, got.Sent.GetNamespace()}, []any{webhooks.OutcomeDenied, "default"})
	wantEqual(t, send(t, wh, none, simulate.Request{Object: `{"apiVersion":"other.example.com/v1","kind":"Octopus"}`}).Outcome, webhooks.OutcomeUnmatched)

	wantError(t, wh, none, custom("v2", "Octopus"), "add its CRD")
	wantError(t, wh, none, custom("v1", "Widget"), "add its CRD")
	thing := simulate.Request{Object: `{"apiVersion":"raw.example.com/v1","kind":"Thing"}`}
	wantEqual(t, send(t, wh, none, thing).Outcome, webhooks.OutcomeAllowed)
	wantError(t, wh, withCRD(""), custom("v0", "Octopus"), "not served")
	wantError(t, wh, simulate.Options{CRDs: []*unstructured.Unstructured{{Object: untyped{}}}}, custom("v2", "Octopus"), "set spec.group")
}

func TestAnObjectIsConvertedForARuleAndBack(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, webhooks.On("/m", octopi, admissionv1.Create), func(_ context.Context, r *webhooks.Request[untyped]) error {
		(*r.New)["saw"] = fmt.Sprint((*r.New)["apiVersion"], " ", (*r.New)["arms"], " ", r.RequestKind.Version)
		return nil
	})
	got := send(t, wh, withCRD("None"), custom("v1", "Octopus")).Object
	wantEqual(t, []any{got.GetAPIVersion(), got.Object["saw"]}, []any{"example.com/v1", "example.com/v2 8 v1"})

	o := withCRD("Webhook")
	wantError(t, wh, o, custom("v1", "Octopus"), "set Options.Conversion")
	adding := func(n int64) func(context.Context, *untyped, *untyped) error {
		return func(_ context.Context, in, out *untyped) error {
			(*out)["arms"], (*out)["saw"] = (*in)["arms"].(int64)+n, (*in)["saw"]
			return nil
		}
	}
	converter := &conversion.Handler{}
	conversion.Add(converter, octopi.GroupVersion().WithKind("Octopus"), "v1", adding(100), adding(-100))
	o.Conversion = converter
	got = send(t, wh, o, custom("v1", "Octopus")).Object
	wantEqual(t, []any{got.GetAPIVersion(), got.Object["arms"], got.Object["saw"]}, []any{"example.com/v1", int64(8), "example.com/v2 108 v1"})

	autoscalers := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	webhooks.Mutate(wh, webhooks.On("/m", autoscalers, admissionv1.Create),
		func(_ context.Context, r *webhooks.Request[autoscalingv2.HorizontalPodAutoscaler]) error {
			*r.New.Spec.Metrics[0].Resource.Target.AverageUtilization /= 2
			return nil
		})
	got = send(t, wh, o, simulate.Request{Object: &autoscalingv1.HorizontalPodAutoscaler{}}).Object
	wantEqual(t, got.Object["spec"].(untyped)["targetCPUUtilizationPercentage"], any(int64(40)))
	wantError(t, wh, o, simulate.Request{Object: `{"apiVersion":"autoscaling/v3","kind":"HorizontalPodAutoscaler"}`}, "write it in that version")
}

func TestAnAutoscalerThatNeedsAnAlphaAnnotationIsRefusedByItsName(t *testing.T) {
	const head = `{"kind":"HorizontalPodAutoscaler","apiVersion":"autoscaling/`
	const prefix = "autoscaling.alpha.kubernetes.io/"
	for _, tc := range []struct{ manifest, own, other, annotation string }{
		{`v1","metadata":{"annotations":{"` + prefix + `metrics":"[]"}}}`, "v1", "v2", "metrics"},
		{`v1","metadata":{"annotations":{"` + prefix + `behavior":"{}"}}}`, "v1", "v2", "behavior"},
		{`v2","spec":{"metrics":[{"type":"Resource","resource":{"name":"memory"}}]}}`, "v2", "v1", "metrics"},
		{`v2","spec":{"behavior":{}}}`, "v2", "v1", "behavior"},
	} {
		ruleOn := func(version string) *webhooks.WebHook {
			wh, autoscalers := newWebHook(), autoscalingv1.SchemeGroupVersion.WithResource("horizontalpodautoscalers").GroupResource()
			webhooks.Validate(wh, webhooks.On("/v", autoscalers.WithVersion(version), admissionv1.Create), returning[untyped](nil))
			return wh
		}
		request := simulate.Request{Object: head + tc.manifest}
		wantError(t, ruleOn(tc.other), simulate.Options{}, request, "only a cluster converts the annotation "+prefix+tc.annotation)
		wantEqual(t, send(t, ruleOn(tc.own), simulate.Options{}, request).Outcome, webhooks.OutcomeAllowed)
	}
}
