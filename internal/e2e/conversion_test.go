package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// widgets is a custom resource like the example's, installed under some group.
type widgets struct{ group, namespace string }

func installWidgets(t *testing.T, group string) {
	crd := strings.ReplaceAll(string(must(os.ReadFile("testdata/widgets.yaml"))), "example.com", group)
	check(t, errOf(kubectl(crd, "apply", "-f", "-")))
	awaitResource(t, schema.GroupResource{Group: group, Resource: "widgets"}, "v1", "v2")
}

func (w widgets) in(version string) dynamic.ResourceInterface {
	return anyAPI.Resource(schema.GroupVersionResource{Group: w.group, Version: version, Resource: "widgets"}).Namespace(w.namespace)
}

func (w widgets) create(name string, spec map[string]any) error {
	return errOf(w.in("v1").Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": w.group + "/v1", "kind": "Widget", "metadata": map[string]any{"name": name, "labels": map[string]any{"a": "b"}}, "spec": spec,
	}}, metav1.CreateOptions{}))
}

func (w widgets) crdField(jsonPath string) string {
	return must(kubectl("", "get", "crd/widgets."+w.group, "-o", "jsonpath="+jsonPath))
}

func TestRunKeepsACRDConverting(t *testing.T) {
	w := widgets{"run.example.com", newNamespace()}
	installWidgets(t, w.group)
	check(t, w.create("a", map[string]any{"size": int64(1<<53 + 1)}))

	type object = map[string]any
	var converter conversion.Handler
	rename := func(from, to string) func(context.Context, *object, *object) error {
		return func(_ context.Context, in, out *object) error {
			value := (*in)["spec"].(object)[from]
			if value == int64(13) {
				return fmt.Errorf("unlucky")
			}
			(*out)["spec"] = object{to: value}
			return nil
		}
	}
	conversion.Add(&converter, schema.GroupVersionKind{Group: w.group, Version: "v2", Kind: "Widget"}, "v1", rename("size", "replicas"), rename("replicas", "size"))
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"widgets." + w.group}})
	d.await(d.start(guarding(d.target)), d.start(guarding(d.target)))
	eventually(t, "v2 is converted", func() bool {
		got, err := w.in("v2").Get(ctx, "a", metav1.GetOptions{})
		return err == nil && got.Object["spec"].(object)["replicas"] == int64(1<<53+1) && got.GetLabels()["a"] == "b" && len(got.GetManagedFields()) == 1
	})
	d.await(d.start(guarding(d.target)))
	wantEqual(t, w.crdField("{.metadata.generation}"), "2") // three replicas, one write

	check(t, w.create("b", object{"size": int64(13)}))
	wantError(t, errOf(w.in("v2").Get(ctx, "b", metav1.GetOptions{})), fmt.Sprintf(`convert Widget "%s/b" from run.example.com/v1 to run.example.com/v2: unlucky`, w.namespace))
	check(t, errOf(kubectl("", "delete", "--wait=false", "crd/widgets."+w.group)))
}

// A mutator of v2 has the API server convert a new object before that has a UID.
func TestLabelsOutliveAConversionOnCreate(t *testing.T) {
	type widget struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct{} `json:"spec"`
	}
	w := widgets{"create.example.com", newNamespace()}
	installWidgets(t, w.group)
	rebuild := func(_ context.Context, in, out *widget) error {
		*out = widget{ObjectMeta: metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace, Labels: map[string]string{"converted": "yes"}}}
		return nil
	}
	var converter conversion.Handler
	hub := schema.GroupVersion{Group: w.group, Version: "v2"}
	conversion.Add(&converter, hub.WithKind("Widget"), "v1", rebuild, rebuild)
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"widgets." + w.group}})
	wh := guarding(d.target)
	wh.SetPolicy("/default", webhooks.Policy{NamespaceSelector: only(w.namespace)})
	webhooks.Mutate(wh, webhooks.On("/default", hub.WithResource("widgets"), admissionv1.Create), func(_ context.Context, r *webhooks.Request[widget]) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "mutated-after", r.New.Labels["converted"])
		return nil
	})
	d.await(d.start(wh))

	var labels map[string]string
	eventually(t, "a new object is converted and mutated", func() bool {
		_ = w.in("v1").Delete(ctx, "a", metav1.DeleteOptions{}) // if it came before the rules
		if w.create("a", map[string]any{}) != nil {
			return false
		}
		labels = must(w.in("v1").Get(ctx, "a", metav1.GetOptions{})).GetLabels()
		return labels["mutated-after"] == "yes"
	})
	wantEqual(t, labels["a"], "b")
	check(t, errOf(kubectl("", "delete", "--wait=false", "crd/widgets."+w.group)))
}

func TestAConversionKeepsWhatItsFunctionDoesNotChange(t *testing.T) {
	type gadget struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Enabled bool            `json:"enabled,omitempty"`
			Every   metav1.Duration `json:"every,omitempty"`
			Tags    []string        `json:"tags"`
		} `json:"spec"`
	}
	hub := schema.GroupVersion{Group: "keep.example.com", Version: "v2"}
	installGadgets(t, hub.Group)
	var converter conversion.Handler
	var calls atomic.Int64
	whole := func(_ context.Context, in, out *gadget) error { *out = *in; calls.Add(1); return nil }
	conversion.Add(&converter, hub.WithKind("Gadget"), "v1", whole, whole)
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"gadgets." + hub.Group}})
	d.await(d.start(guarding(d.target)))

	api := anyAPI.Resource(hub.WithResource("gadgets")).Namespace(newNamespace())
	sent := gadgetOf(hub.String(), `"spec":{"enabled":false,"every":"90m","future":"x"},"status":{"ready":true}`)
	eventually(t, "the CRD calls the webhook", func() bool { return errOf(api.Create(ctx, sent, dryRun)) == nil && calls.Load() > 0 })
	for range 3 {
		got, err := api.Apply(ctx, "a", sent, metav1.ApplyOptions{FieldManager: "test"})
		check(t, err)
		wantEqual(t, []any{got.Object["spec"], got.Object["status"], got.GetGeneration()}, []any{sent.Object["spec"], sent.Object["status"], int64(1)})
	}
}

func TestAConversionWritesWhatTheTargetRequires(t *testing.T) {
	type v1 struct {
		Spec struct {
			Size int `json:"size,omitempty"`
		} `json:"spec"`
	}
	type v2 struct {
		Spec struct {
			Size int `json:"size"`
		} `json:"spec"`
	}
	const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.required.example.com}
spec:
  group: required.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}, color: {type: string}}}
  - name: v2
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, required: [size], properties: {size: {type: integer}, color: {type: string}}}`
	w := widgets{"required.example.com", newNamespace()}
	check(t, errOf(kubectl(crd, "apply", "-f", "-")))
	awaitResource(t, schema.GroupResource{Group: w.group, Resource: "widgets"}, "v1", "v2")
	t.Cleanup(func() { check(t, errOf(kubectl("", "delete", "--wait=false", "crd/widgets."+w.group))) })
	check(t, w.create("a", map[string]any{}))

	var converter conversion.Handler
	var calls atomic.Int64
	conversion.Add(&converter, schema.GroupVersionKind{Group: w.group, Version: "v2", Kind: "Widget"}, "v1",
		func(_ context.Context, in *v1, out *v2) error { out.Spec.Size = in.Spec.Size; calls.Add(1); return nil },
		func(_ context.Context, in *v2, out *v1) error { out.Spec.Size = in.Spec.Size; return nil })
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"widgets." + w.group}})
	d.await(d.start(guarding(d.target)))
	eventually(t, "the CRD calls the webhook", func() bool {
		return errOf(w.in("v2").Get(ctx, "a", metav1.GetOptions{})) == nil && calls.Load() > 0
	})

	got, err := w.in("v2").Get(ctx, "a", metav1.GetOptions{})
	check(t, err)
	check(t, unstructured.SetNestedField(got.Object, "red", "spec", "color"))
	got, err = w.in("v2").Update(ctx, got, metav1.UpdateOptions{})
	check(t, err)
	wantEqual[any](t, got.Object["spec"], map[string]any{"size": int64(0), "color": "red"})
}
