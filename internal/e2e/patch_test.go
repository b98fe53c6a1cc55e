package e2e

import (
	"context"
	"encoding/json"
	"errors"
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
	check(t, errOf(kubectl("", "wait", "--for=condition=Established", "crd/gadgets."+group)))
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
