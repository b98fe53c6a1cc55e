package conversion_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestOnlyEditsToLabelsAndAnnotationsCount(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*gadgetV1)
		want string
	}{
		"edits": {func(g *gadgetV1) {
			g.Annotations["seen"] = g.APIVersion + " " + g.Kind + " " + g.Name
			delete(g.Labels, "drop")
			g.Name, g.Kind, g.Finalizers = "other", "Other", []string{"x"}
		}, `{"name":"a","labels":{"keep":"1"},"annotations":{"keep":"1","seen":"example.com/v2 Widget a"}}`},
		"a whole new value": {func(g *gadgetV1) {
			*g = gadgetV1{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"new": "1"}}}
		}, `{"name":"a","labels":{"keep":"1","drop":"1","new":"1"},"annotations":{"keep":"1"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			h, _ := newHandler()
			edit := func(_ context.Context, _, out *gadgetV1) error { tc.edit(out); return nil }
			conversion.Add(h, gadgetHub.GroupVersion().WithKind("Widget"), "v1", edit, edit)
			got := webhooktest.Convert(t, h, `{"apiVersion":"example.com/v1","kind":"Widget",
				"metadata":{"name":"a","labels":{"keep":"1","drop":"1"},"annotations":{"keep":"1"}}}`, "v2")
			text, _ := json.Marshal(got)
			wantJSON(t, text, `{"apiVersion":"example.com/v2","kind":"Widget","metadata":`+tc.want+`}`)
		})
	}
}

func TestMetadataOutlivesAFunctionThatOverwritesItsValue(t *testing.T) {
	overwrite := func(_ context.Context, in, out *gadgetV1) error { *out = gadgetV1{Spec: in.Spec}; return nil }
	copyMeta := func(_ context.Context, in, out *gadgetV1) error { out.Annotations = in.Annotations; return nil }
	var h conversion.Handler
	conversion.Add(&h, gadgetHub, "v1", overwrite, overwrite)
	conversion.Add(&h, gadgetHub, "v3", copyMeta, copyMeta)
	const metadata = `{"generateName":"a-","labels":{"l":"1"},"annotations":{"a":"1"}}`
	for _, version := range []string{"v2", "v3"} {
		text, _ := json.Marshal(webhooktest.Convert(t, &h, `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":`+metadata+`}`, version).Object["metadata"])
		wantJSON(t, text, metadata)
	}
}

func TestTheSecondFunctionSeesTheEditsOfTheFirst(t *testing.T) {
	for name, tc := range map[string]struct {
		first func(in, out *gadgetV1)
		want  string
	}{
		"to its result": {func(_, out *gadgetV1) { out.Labels["a"] = "2"; delete(out.Annotations, "b") },
			`"labels":{"a":"2"},"annotations":{"saw":"map[a:2] map[] [f]"}`},
		"but not to its input": {func(in, _ *gadgetV1) { in.Labels["a"], in.Finalizers[0] = "2", "g"; clear(in.Annotations) },
			`"labels":{"a":"1"},"annotations":{"b":"1","saw":"map[a:1] map[b:1] [f]"}`},
		"to a map that it shares with its input": {func(in, out *gadgetV1) { out.ObjectMeta = in.ObjectMeta; delete(out.Labels, "a") },
			`"annotations":{"b":"1","saw":"map[] map[b:1] [f]"}`},
	} {
		t.Run(name, func(t *testing.T) {
			first := func(_ context.Context, in, out *gadgetV1) error { tc.first(in, out); return nil }
			second := func(_ context.Context, _, out *gadgetV1) error {
				metav1.SetMetaDataAnnotation(&out.ObjectMeta, "saw", fmt.Sprint(out.Labels, out.Annotations, out.Finalizers))
				return nil
			}
			var h conversion.Handler
			conversion.Add(&h, gadgetHub, "v1", first, second)
			conversion.Add(&h, gadgetHub, "v3", first, second)
			text, _ := json.Marshal(webhooktest.Convert(t, &h, `{"apiVersion":"example.com/v1","kind":"Gadget",
				"metadata":{"name":"a","finalizers":["f"],"labels":{"a":"1"},"annotations":{"b":"1"}}}`, "v3").Object["metadata"])
			wantJSON(t, text, `{"name":"a","finalizers":["f"],`+tc.want+`}`)
		})
	}
}

// converted returns the metadata that edit leaves, or the review's failure.
func converted[T any](metadata string, edit func(in, out *T)) string {
	h, _ := newHandler()
	fn := func(_ context.Context, in, out *T) error { edit(in, out); return nil }
	conversion.Add(h, gadgetHub.GroupVersion().WithKind("Widget"), "v1", fn, fn)
	var answer struct {
		Response struct {
			Result           metav1.Status
			ConvertedObjects []struct{ Metadata map[string]any }
		}
	}
	body := post(h, reviewOf("v1", "example.com/v2", `{"apiVersion":"example.com/v1","kind":"Widget","mode":"fast","metadata":`+metadata+`}`)).Body
	if err := json.Unmarshal(body.Bytes(), &answer); err != nil || len(answer.Response.ConvertedObjects) != 1 {
		return answer.Response.Result.Message
	}
	got := answer.Response.ConvertedObjects[0].Metadata
	return fmt.Sprint(got["labels"], got["annotations"])
}

// A mode has no text for its zero.
type mode int

func (m *mode) UnmarshalText([]byte) error { *m = 1; return nil }

func (m mode) MarshalText() ([]byte, error) {
	if m == 0 {
		return nil, errors.New("no mode")
	}
	return []byte("fast"), nil
}

func TestOnlyWhatAFunctionMeantToDeleteIsDeleted(t *testing.T) {
	type (
		nameless struct {
			Metadata struct {
				Annotations map[string]string `json:"annotations,omitempty"`
			} `json:"metadata"`
			Mode mode `json:"mode"`
		}
		bare struct {
			metav1.TypeMeta `json:",inline"`
			Metadata        struct {
				Labels      map[string]string `json:"labels,omitempty"`
				Annotations map[string]string `json:"annotations,omitempty"`
			} `json:"metadata"`
		}
		pointing struct {
			*metav1.ObjectMeta `json:"metadata"`
		}
	)
	const kept, noAnnotations = "map[l:1] map[a:1]", "map[l:1] <nil>"
	for _, uid := range []string{"", "1"} { // an object that is being created has none
		sent := `{"name":"n","namespace":"ns","uid":"` + uid + `","labels":{"l":"1"},"annotations":{"a":"1"}}`
		for name, tc := range map[string]struct{ got, want string }{
			"a new value with the name": {converted(sent, func(in, out *gadgetV1) {
				*out = gadgetV1{ObjectMeta: metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace}}
			}), kept},
			"new metadata": {converted(sent, func(in, out *gadgetV1) { out.ObjectMeta = metav1.ObjectMeta{Name: in.Name} }), kept},
			"new metadata with the whole name": {converted(sent, func(in, out *gadgetV1) {
				out.ObjectMeta = metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace}
			}), kept},
			"a new value with the labels": {converted(sent, func(in, out *gadgetV1) {
				*out = gadgetV1{ObjectMeta: metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace, Labels: in.Labels}}
			}), kept},
			"a new value with a new annotation": {converted(sent, func(in, out *gadgetV1) {
				*out = gadgetV1{ObjectMeta: metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace, Annotations: map[string]string{"b": "2"}}}
			}), "map[l:1] map[a:1 b:2]"},
			"a deep copy of the metadata, edited": {converted(sent, func(in, out *gadgetV1) {
				out.ObjectMeta = *in.DeepCopy()
				out.Annotations = nil
			}), noAnnotations},
			"one nil map with no name": {converted(sent, func(_, out *bare) { out.Metadata.Labels = nil }), kept},
			"a kind, but no name":      {converted(sent, func(_, out *bare) { out.Metadata = bare{}.Metadata }), kept},
			"untyped, with new metadata": {converted(sent, func(in, out *gadgetV3) {
				out.Object["metadata"] = map[string]any{"name": in.GetName(), "namespace": in.GetNamespace()}
			}), kept},
			"untyped, a copy less a key": {converted(sent, func(in, out *gadgetV3) {
				out.Object["metadata"] = in.DeepCopy().Object["metadata"]
				unstructured.RemoveNestedField(out.Object, "metadata", "annotations", "a")
			}), noAnnotations},
			"a plain map, with none": {converted(sent, func(_, out *map[string]any) {
				unstructured.RemoveNestedField(*out, "metadata", "annotations")
			}), noAnnotations},
			"a new value with all metadata, edited": {converted(sent, func(in, out *gadgetV1) {
				*out = gadgetV1{ObjectMeta: in.ObjectMeta}
				delete(out.Annotations, "a")
			}), noAnnotations},
			"both maps set to nil":      {converted(sent, func(_, out *gadgetV1) { out.Labels, out.Annotations = nil, nil }), "<nil> <nil>"},
			"a new value with no name":  {converted(sent, func(in, out *nameless) { *out = nameless{Mode: in.Mode} }), kept},
			"the last key with no name": {converted(sent, func(in, out *nameless) { out.Mode = in.Mode; clear(out.Metadata.Annotations) }), noAnnotations},
			"a nil pointer":             {converted(sent, func(_, out *pointing) { *out = pointing{} }), kept},
			"untyped, with none":        {converted(sent, func(_, out *gadgetV3) { out.SetAnnotations(nil) }), noAnnotations},
			"untyped, with a typed map": {converted(sent, func(_, out *gadgetV3) {
				out.Object["metadata"].(map[string]any)["labels"] = map[string]string{"l": "1", "m": "2"}
			}), "map[l:1 m:2] map[a:1]"},
			"untyped, with a number": {converted(sent, func(_, out *gadgetV3) {
				_ = unstructured.SetNestedField(out.Object, int64(1), "metadata", "annotations", "n")
			}), "annotations.n: the number does not fit string"},
		} {
			if !strings.HasSuffix(tc.got, tc.want) {
				t.Errorf("%s, with the UID %q: got %s, want %s", name, uid, tc.got, tc.want)
			}
		}
	}
}

func TestATypeWithSomeLabelsEditsOnlyThose(t *testing.T) {
	type partial struct {
		Metadata struct {
			Labels struct {
				Old string `json:"old,omitempty"`
				New string `json:"new,omitempty"`
			} `json:"labels"`
		} `json:"metadata"`
	}
	rename := func(_ context.Context, _, out *partial) error {
		out.Metadata.Labels.Old, out.Metadata.Labels.New = "", out.Metadata.Labels.Old+"x"
		return nil
	}
	var h conversion.Handler
	conversion.Add(&h, gadgetHub, "v1", rename, rename)
	for sent, want := range map[string]string{
		`{"labels":{"a":"1","old":"2","z":"3"},"annotations":{"a":"b"}}`: `{"labels":{"a":"1","new":"2x","z":"3"},"annotations":{"a":"b"}}`,
		`{"labels":{"\u006fld":"2"}}`:                                    `{"labels":{"new":"2x"}}`,
		`{"labels":null}`:                                                `{"labels":{"new":"x"}}`,
		`{}`:                                                             `{"labels":{"new":"x"}}`,
		`null`:                                                           `{"labels":{"new":"x"}}`,
	} {
		wantJSON(t, post(&h, reviewOf("v1", "example.com/v2", `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":`+sent+`}`)).Body.Bytes(),
			success(`{"apiVersion":"example.com/v2","kind":"Gadget","metadata":`+want+`}`))
	}
}

// The answer has the metadata that arrived, with one label set and one removed.
func FuzzMetadata(f *testing.F) {
	f.Add(`{"name":"a","labels":{"a":"1","b":"2"},"future":[{"labels":1}],"annotations":{},"uid":"1"}`, "c", "a")
	f.Add(` { "labels" : null } `, "a", "")
	f.Add(`{"labels":{"a":"1"}}`, "\"<", "a")
	f.Fuzz(func(t *testing.T, metadata, set, removed string) {
		var want map[string]any
		var typed metav1.ObjectMeta
		if utiljson.Unmarshal([]byte(metadata), &want) != nil || utiljson.Unmarshal([]byte(metadata), &typed) != nil || want == nil || !utf8.ValidString(set) {
			t.Skip()
		}
		labels, _ := want["labels"].(map[string]any)
		if labels = maps.Collect(maps.All(labels)); len(labels) != len(typed.Labels) || slices.Contains(slices.Collect(maps.Values(labels)), nil) {
			t.Skip("the API server sends no key twice, and no label that is null")
		}
		delete(labels, removed)
		labels[set], want["labels"] = set, labels
		after := map[string]string{}
		for key, value := range labels {
			after[key] = value.(string)
		}
		refused := !maps.Equal(after, typed.Labels) && len(validation.ValidateLabels(after, nil)) > 0

		edit := func(_ context.Context, _, out *gadgetV1) error {
			delete(out.Labels, removed)
			metav1.SetMetaDataLabel(&out.ObjectMeta, set, set)
			return nil
		}
		var h conversion.Handler
		conversion.Add(&h, gadgetHub, "v1", edit, edit)
		var got struct {
			Response struct {
				Objects []map[string]any `json:"convertedObjects"`
			} `json:"response"`
		}
		answer := post(&h, reviewOf("v1", "example.com/v2", `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":`+metadata+`}`)).Body
		if refused && strings.Contains(answer.String(), "would refuse the label") {
			return
		}
		if err := utiljson.Unmarshal(answer.Bytes(), &got); err != nil || refused || len(got.Response.Objects) != 1 {
			t.Fatalf("got %s (%v)", answer, err)
		}
		if diff := cmp.Diff(any(want), got.Response.Objects[0]["metadata"]); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
