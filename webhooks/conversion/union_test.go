package conversion_test

import (
	"context"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

func TestAZeroInsideAUnionIsKnownAndAStrangerIsNot(t *testing.T) {
	type (
		before struct {
			Schema *apiextensionsv1.JSONSchemaProps `json:"schema,omitempty"`
		}
		after struct {
			Shape *apiextensionsv1.JSONSchemaProps `json:"shape,omitempty"`
		}
	)
	h, _ := newHandler()
	conversion.Add(h, gadgetHub.GroupVersion().WithKind("Form"), "v1",
		func(_ context.Context, in *before, out *after) error { out.Shape = in.Schema; return nil },
		func(_ context.Context, in *after, out *before) error { out.Schema = in.Shape; return nil })
	for schema, want := range map[string]string{
		`{"items":{"type":"a","nullable":false}}`:                `"shape":{"items":{"type":"a"}}`,
		`{"items":[{"type":"a","uniqueItems":false}]}`:           `"shape":{"items":[{"type":"a"}]}`,
		`{"additionalProperties":{"type":"a","nullable":false}}`: `"shape":{"additionalProperties":{"type":"a"}}`,
		`{"items":{"type":"a","novel":false}}`:                   "schema.items.novel would be lost",
		`{"items":{"type":"a","Schema":{}}}`:                     "schema.items.Schema would be lost",
	} {
		object := `{"apiVersion":"example.com/v1","kind":"Form","metadata":{"name":"a"},"schema":` + schema + `}`
		if got := post(h, reviewOf("v1", "example.com/v2", object)).Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}
