package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
)

// installGadgets adds a custom resource with the same strict schema in v1 and v2.
func installGadgets(t *testing.T, group string) {
	const version = `
  - name: VERSION
    served: true
    storage: STORAGE
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {ready: {type: boolean}}}
          spec:
            type: object
            properties:
              enabled: {type: boolean, default: true}
              every: {type: string}
              mode: {type: string}
              size: {type: integer}
              future: {type: string}
              nodeName: {type: string}
              since: {type: string, format: date-time}
              raw: {type: object, x-kubernetes-preserve-unknown-fields: true}
              tags: {type: array, items: {type: string}}
              containers: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              stages:
                type: array
                items:
                  type: object
                  required: [options]
                  properties:
                    name: {type: string}
                    options: {type: object, properties: {retries: {type: integer, default: 3}}}`
	crd := `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.` + group + `}
spec:
  group: ` + group + `
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:` + strings.NewReplacer("VERSION", "v1", "STORAGE", "true").Replace(version) + strings.NewReplacer("VERSION", "v2", "STORAGE", "false").Replace(version)
	check(t, errOf(kubectl(crd, "apply", "-f", "-")))
	awaitResource(t, schema.GroupResource{Group: group, Resource: "gadgets"}, "v1", "v2")
	t.Cleanup(func() { check(t, errOf(kubectl("", "delete", "--wait=false", "crd/gadgets."+group))) })
}

func gadgetOf(apiVersion, members string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	return must(u, u.UnmarshalJSON([]byte(`{"apiVersion":"`+apiVersion+`","kind":"Gadget","metadata":{"name":"a"},`+members+`}`)))
}

// A speed has no text for its zero.
type speed int

func (s *speed) UnmarshalText([]byte) error { *s = 1; return nil }

func (s speed) MarshalText() ([]byte, error) {
	if s == 0 {
		return nil, errors.New("no such speed")
	}
	return []byte("fast"), nil
}

func TestTheAPIServerStoresWhatAMutatorMeant(t *testing.T) {
	type stage struct {
		Name    string `json:"name"`
		Options struct {
			Retries int `json:"retries,omitempty"`
		} `json:"options"`
	}
	type spec struct {
		*corev1.PodSpec `json:",inline"`
		Sizing          struct {
			Size int `json:"size,omitempty"`
		} `json:",embed"`
		Enabled bool                 `json:"enabled,omitempty"`
		Mode    speed                `json:"mode"`
		Since   metav1.Time          `json:"since"`
		Raw     runtime.RawExtension `json:"raw"`
		Tags    []string             `json:"tags"`
		Stages  []stage              `json:"stages"`
	}
	type gadget struct {
		Spec spec `json:"spec"`
	}
	gadgets := schema.GroupVersionResource{Group: "values.example.com", Version: "v1", Resource: "gadgets"}
	installGadgets(t, gadgets.Group)
	long := func(item string) string {
		return `{"enabled":true,"raw":{"` + strings.Repeat("k", 5000) + `":[` + item + strings.Repeat(","+item, 99) + `]}}`
	}
	tests := map[string]struct {
		sent, want string
		edit       func(*spec)
	}{
		"cleared": {`{"tags":["a"],"since":"2027-01-01T00:00:00Z","raw":{"a":1}}`, `{"enabled":true}`,
			func(s *spec) { s.Tags, s.Since, s.Raw = nil, metav1.Time{}, runtime.RawExtension{} }},
		"inline":   {`{}`, `{"enabled":true,"nodeName":"n"}`, func(s *spec) { s.PodSpec = &corev1.PodSpec{NodeName: "n"} }},
		"new-item": {`{}`, `{"enabled":true,"stages":[{"name":"a","options":{"retries":3}}]}`, func(s *spec) { s.Stages = []stage{{Name: "a"}} }},
		"false":    {`{}`, `{"enabled":false}`, func(s *spec) { s.Enabled = false }},
		"enum":     {`{}`, `{"enabled":true,"mode":"fast"}`, func(s *spec) { s.Mode = 1 }},
		"embed":    {`{"size":1}`, `{"enabled":true,"size":2}`, func(s *spec) { s.Sizing.Size++ }},
		// So many edits under so long a key make the patch replace the whole object.
		"whole": {long(`{"n":1}`), long(`{"n":2}`), func(s *spec) { s.Raw.Raw = []byte(strings.ReplaceAll(string(s.Raw.Raw), ":1", ":2")) }},
	}

	wh := webhooks.NewWebHook(nil)
	webhooks.Mutate(wh, webhooks.On(path, gadgets, admissionv1.Create), func(_ context.Context, r *webhooks.Request[gadget]) error {
		tests[r.Name].edit(&r.New.Spec)
		return nil
	})
	api := anyAPI.Resource(gadgets).Namespace(attach(t, wh, path))
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			sent := gadgetOf(gadgets.GroupVersion().String(), `"spec":`+tc.sent)
			sent.SetName(name)
			got, err := api.Create(ctx, sent, metav1.CreateOptions{})
			check(t, err)
			wantEqual(t, string(must(json.Marshal(got.Object["spec"]))), tc.want)
		})
	}
}

func TestAWholeNumberInRawJSONRaisesNoGeneration(t *testing.T) {
	type gadget struct {
		Spec struct {
			Raw runtime.RawExtension `json:"raw"`
		} `json:"spec"`
	}
	gadgets := schema.GroupVersionResource{Group: "numbers.example.com", Version: "v1", Resource: "gadgets"}
	installGadgets(t, gadgets.Group)
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On(path, gadgets, admissionv1.Create, admissionv1.Update)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[gadget]) error {
		r.New.Spec.Raw.Raw = []byte(`{"a":1.0,"b":[1e3]}`)
		return nil
	})
	api := anyAPI.Resource(gadgets).Namespace(attach(t, wh, path))
	created := must(api.Create(ctx, gadgetOf(gadgets.GroupVersion().String(), `"spec":{}`), metav1.CreateOptions{}))
	wantEqual(t, string(must(json.Marshal(created.Object["spec"]))), `{"enabled":true,"raw":{"a":1,"b":[1000]}}`)
	created.SetLabels(map[string]string{"a": "b"})
	wantEqual(t, must(api.Update(ctx, created, metav1.UpdateOptions{})).GetGeneration(), 1)
}

// The mutator's type shows so little of a Pod that the requester can set fields which it does not know.
func TestARequesterGetsNothingPastAnInjector(t *testing.T) {
	type variable struct {
		Name  string `json:"name"`
		Value string `json:"value,omitempty"`
	}
	type container struct {
		Name  string     `json:"name"`
		Image string     `json:"image"`
		Env   []variable `json:"env,omitempty"`
	}
	type volume struct {
		Name     string    `json:"name"`
		EmptyDir *struct{} `json:"emptyDir,omitempty"`
	}
	type pod struct {
		Spec struct {
			Containers []container `json:"containers"`
			Volumes    []volume    `json:"volumes"`
		} `json:"spec"`
	}
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On(path, corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[pod]) error {
		spec := &r.New.Spec
		spec.Containers = slices.DeleteFunc(spec.Containers, func(c container) bool { return c.Name == "proxy" })
		spec.Containers = append(spec.Containers, container{Name: "proxy", Image: "ours"})
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v volume) bool { return v.Name == "sockets" })
		spec.Volumes = append(spec.Volumes, volume{"sockets", &struct{}{}})
		app := &spec.Containers[0]
		app.Env = slices.DeleteFunc(app.Env, func(v variable) bool { return v.Name == "PROXY" })
		app.Env = append(app.Env, variable{"PROXY", "ours"})
		return nil
	})
	api := admin.CoreV1().Pods(attach(t, wh, path, failOpen))
	create := func(spec corev1.PodSpec) (*corev1.Pod, error) {
		return api.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: spec}, dryRun)
	}
	app := corev1.Container{Name: "app", Image: "app"}

	t.Run("doubt is a denial, also under Ignore", func(t *testing.T) {
		nodeName := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}
		app := app
		app.Env = []corev1.EnvVar{{Name: "PROXY", Value: "theirs"}, {Name: "PROXY", ValueFrom: nodeName}}
		wantError(t, errOf(create(corev1.PodSpec{Containers: []corev1.Container{app}})),
			"the webhook does not know the field spec.containers[0].env[1].valueFrom")
	})
	t.Run("the sidecar does not get the requester's command", func(t *testing.T) {
		theirs := corev1.Container{Name: "proxy", Image: "theirs", Command: []string{"sh"}}
		got, err := create(corev1.PodSpec{Containers: []corev1.Container{app, theirs}})
		check(t, err)
		wantEqual(t, got.Spec.Containers[1].Image, "ours")
		wantEqual(t, got.Spec.Containers[1].Command, nil)
	})
	t.Run("a replaced volume has one source", func(t *testing.T) {
		host := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/", Type: new(corev1.HostPathDirectory)}}
		volumes := []corev1.Volume{{Name: "data", VolumeSource: host}, {Name: "sockets", VolumeSource: host}}
		got, err := create(corev1.PodSpec{Containers: []corev1.Container{app}, Volumes: volumes})
		check(t, err)
		volumes[1].VolumeSource = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		wantEqual(t, got.Spec.Volumes, volumes)
	})
}
