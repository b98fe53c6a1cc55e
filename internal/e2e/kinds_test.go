package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/webhooks"
)

func TestSeveralKindsAreMutatedOnOnePath(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	for kind, object := range map[string]runtime.Object{"Pod": &corev1.Pod{}, "Secret": &corev1.Secret{}} {
		wh.AddKindHandler(webhooks.KindHandler{
			Path: path, Type: webhooks.Mutating, Kind: corev1.SchemeGroupVersion.WithKind(kind),
			Operations: []admissionv1.Operation{admissionv1.Create}, Object: object,
			Handle: func(_ context.Context, r *webhooks.Request[runtime.Object]) error {
				(*r.New).(metav1.Object).SetLabels(map[string]string{"by": kind})
				return nil
			},
		})
	}
	wh.AddHandler(path, configMapKind, admissionv1.Create, func(r review) (review, error) {
		return r, errors.New("the raw handler ran")
	})
	namespace := attach(t, wh, path, failOpen)
	api, named := admin.CoreV1(), metav1.ObjectMeta{Name: "a"}

	pod := &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	wantEqual(t, must(api.Pods(namespace).Create(ctx, pod, dryRun)).Labels["by"], "Pod")
	wantEqual(t, must(api.Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: named}, dryRun)).Labels["by"], "Secret")
	wantError(t, tryConfigMap(namespace, "a"), "the raw handler ran")
	wantError(t, errOf(api.LimitRanges(namespace).Create(ctx, &corev1.LimitRange{ObjectMeta: named}, dryRun)),
		"but the review holds v1 LimitRange")
}

// Like the CRDs of Agones, this one counts on a mutator that writes the Go form.
const fleetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fleets.goform.example.com}
spec:
  group: goform.example.com
  names: {kind: Fleet, plural: fleets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {replicas: {type: integer}}}
          spec:
            type: object
            properties:
              cpu: {type: string}
              replicas: {type: integer}
              scheduling: {type: string}
              future: {type: string}`

func TestACRDThatCountsOnTheGoForm(t *testing.T) {
	type fleet struct {
		Spec struct {
			CPU        *resource.Quantity `json:"cpu,omitempty"`
			Replicas   int32              `json:"replicas"`
			Scheduling string             `json:"scheduling"`
		} `json:"spec"`
	}
	fleets := schema.GroupVersionResource{Group: "goform.example.com", Version: "v1", Resource: "fleets"}
	check(t, errOf(kubectl(fleetCRD, "apply", "-f", "-")))
	awaitResource(t, fleets.GroupResource(), "v1")
	t.Cleanup(func() { check(t, errOf(kubectl("", "delete", "--wait=false", "crd/"+fleets.GroupResource().String()))) })

	// try creates a Fleet whose cpu is a number, and scales one that has no replicas.
	try := func(t *testing.T, writeGoForm bool) (created *unstructured.Unstructured, createErr, scaleErr error) {
		wh := webhooks.NewWebHook(nil)
		route := webhooks.On(path, fleets, admissionv1.Create)
		route.WriteGoForm = writeGoForm
		webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[fleet]) error {
			r.New.Spec.Scheduling = "Packed"
			return nil
		})
		api := anyAPI.Resource(fleets).Namespace(attach(t, wh, path))
		create := func(name, spec string) (*unstructured.Unstructured, error) {
			object := `{"apiVersion":"goform.example.com/v1","kind":"Fleet","metadata":{"name":"` + name + `"},"spec":` + spec + `}`
			return api.Create(ctx, unstructuredOf(object), metav1.CreateOptions{})
		}
		created, createErr = create("number", `{"cpu":1,"future":"kept"}`)
		check(t, errOf(create("bare", `{}`)))
		_, scaleErr = api.Get(ctx, "bare", metav1.GetOptions{}, "scale")
		if scaleErr == nil {
			_, scaleErr = api.Patch(ctx, "bare", types.MergePatchType, []byte(`{"spec":{"replicas":2}}`), metav1.PatchOptions{}, "scale")
		}
		return created, createErr, scaleErr
	}
	t.Run("the edits alone", func(t *testing.T) {
		_, createErr, scaleErr := try(t, false)
		wantError(t, createErr, "spec.cpu in body must be of type string")
		wantError(t, scaleErr, `the spec replicas field ".spec.replicas" does not exist`)
	})
	t.Run("the Go form", func(t *testing.T) {
		created, createErr, scaleErr := try(t, true)
		check(t, errors.Join(createErr, scaleErr))
		wantEqual(t, string(must(json.Marshal(created.Object["spec"]))), `{"cpu":"1","future":"kept","replicas":0,"scheduling":"Packed"}`)
	})
}
