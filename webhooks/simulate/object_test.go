package simulate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

const octopusCRD = `
spec:
  group: example.com
  scope: Cluster
  names: {kind: Octopus, plural: octopi}
  versions:
  - name: v1
    served: true
    schema: &schema
      openAPIV3Schema:
        type: object
        x-kubernetes-validations: [{rule: "self.arms == oldSelf.arms", message: "arms do not change"}]
        properties:
          arms: {type: integer, default: 8, maximum: 8}
  - {name: v2, served: false, schema: *schema}
`

func TestACustomResourceIsPrunedDefaultedAndValidated(t *testing.T) {
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(octopusCRD), &crd.Object); err != nil {
		t.Fatal(err)
	}
	wh, o := newWebHook(), simulate.Options{CRDs: []*unstructured.Unstructured{crd}}
	octopus := func(members string) string {
		return `{"apiVersion":"example.com/v1","kind":"Octopus","metadata":{"name":"a"}` + members + "}"
	}
	tooMany := simulate.Request{Object: octopus(`,"arms":9`)}
	wantEqual(t, send(t, wh, o, tooMany).Outcome, webhooks.OutcomeUnmatched)

	var seen string
	webhooks.Validate(wh, webhooks.On("/v", octopi, webhooks.Any), func(_ context.Context, r *webhooks.Request[untyped]) error {
		seen = fmt.Sprint(r.Kind.Version, " ", (*r.New)["arms"], " ", (*r.New)["legs"])
		return nil
	})
	wantError(t, wh, o, tooMany, "arms: Invalid value: 9")
	wantError(t, wh, o, simulate.Request{Object: octopus(`,"arms":7`), OldObject: octopus("")}, "arms do not change")
	wantEqual(t, send(t, wh, o, simulate.Request{Object: tooMany.Object, OldObject: tooMany.Object}).Outcome, webhooks.OutcomeAllowed)

	for metadata, fault := range map[string]string{
		`"a_b"`:                    "metadata.name: Invalid",
		`"a","finalizers":["a b"]`: "metadata.finalizers: Invalid",
		`"a","ownerReferences":[{"apiVersion":"v1","kind":"Pod","name":"b"}]`: ".uid: ",
	} {
		wantError(t, wh, o, simulate.Request{Object: strings.Replace(octopus(""), `"a"`, metadata, 1)}, fault)
	}

	withLegs := simulate.Request{Object: octopus(`,"legs":2`)}
	wantError(t, wh, o, withLegs, `unknown field "legs"`)
	o.AllowUnknownFields = true
	send(t, wh, o, withLegs)
	wantEqual(t, seen, "v2 8 <nil>")
}

func TestAnUpdateKeepsWhatBelongsToTheAPIServer(t *testing.T) {
	wh := newWebHook()
	var seen string
	route := webhooks.On("/v", appsv1.SchemeGroupVersion.WithResource("deployments"), admissionv1.Update)
	webhooks.Validate(wh, route, func(_ context.Context, r *webhooks.Request[appsv1.Deployment]) error {
		seen = fmt.Sprint(r.New.UID, " ", r.New.Generation, *r.Old.Spec.Replicas, r.New.Status.Replicas)
		return nil
	})
	old := &appsv1.Deployment{Status: appsv1.DeploymentStatus{Replicas: 3}}
	old.UID, old.Generation = "a", 5
	send(t, wh, simulate.Options{}, simulate.Request{Object: &appsv1.Deployment{}, OldObject: old})
	wantEqual(t, seen, "a 5 1 3")
	scaled := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}}
	send(t, wh, simulate.Options{}, simulate.Request{Object: scaled, OldObject: old})
	wantEqual(t, seen, "a 6 1 3")
	annotated := &appsv1.Deployment{}
	annotated.Annotations = map[string]string{"a": "b"}
	send(t, wh, simulate.Options{}, simulate.Request{Object: annotated, OldObject: old})
	wantEqual(t, seen, "a 6 1 3")
}

func TestAStoredObjectGoesToTheValidatorsAsItIs(t *testing.T) {
	const stored = `{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"a","uid":"b"},"status":{"newer":1}}`
	wh := newWebHook()
	var seen string
	webhooks.Mutate(wh, webhooks.On("/m", pods, admissionv1.Create), returning[corev1.Pod](nil))
	webhooks.Validate(wh, webhooks.On("/v", pods, admissionv1.Create), func(_ context.Context, r *podRequest) error {
		seen = string(r.Object.Raw)
		return nil
	})
	got := send(t, wh, simulate.Options{}, simulate.Request{Object: stored, Stored: true})
	wantEqual(t, seen, stored)
	wantEqual(t, got.Paths, []simulate.Path{{Path: "/v", Outcome: webhooks.OutcomeAllowed}})
}

func TestWhatTheAPIServerWouldRefuseIsAnError(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, webhooks.On("/m", pods, admissionv1.Create), func(_ context.Context, r *podRequest) error {
		r.New.Namespace = "shop"
		return nil
	})
	const head = `{"apiVersion":"v1","kind":"Pod","spec":`
	for text, object := range map[string]any{
		"a patch may not change it": pod("other"),
		`Invalid value: "SHOP"`:     pod("SHOP"),
		"metadata.labels: Invalid":  pod("shop", "a b"),
		"spec.containers":           head + `{"containers":[` + strings.Repeat("{},", 500_000) + "{}]}}",
		"spec.overhead.cpu":         head + `{"overhead":{"cpu":"1e-999999999"}}}`,
	} {
		wantError(t, wh, simulate.Options{}, simulate.Request{Object: object}, text)
	}
}
