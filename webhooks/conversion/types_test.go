package conversion_test

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

// Both types count the times that they decode themselves in their size.
type (
	decodesBytes  gadgetV1
	decodesTokens gadgetV1
)

func (d *decodesBytes) UnmarshalJSON(data []byte) error {
	defer func() { d.Spec.Size++ }()
	return json.Unmarshal(data, (*gadgetV1)(d))
}

func (d *decodesTokens) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	defer func() { d.Spec.Size++ }()
	return jsonv2.UnmarshalDecode(dec, (*gadgetV1)(d))
}

// wantWhole checks that a function gets the T that reference decodes, and that the answer has all metadata.
func wantWhole[T any](t *testing.T, reference func([]byte, any) error) {
	t.Helper()
	var got *T
	h, _ := newHandler()
	conversion.Add(h, gadgetHub, "v4",
		func(_ context.Context, in *T, _ *gadgetV2) error { got = in; return nil },
		func(context.Context, *gadgetV2, *T) error { return nil })
	const metadata = `{"name":"a","creationTimestamp":"2027-01-01T00:00:00Z","labels":{"a":"b"},"future":1.0,"managedFields":[{"fieldsV1":{"f:n":{}}}]}`
	send := func(rest string) (object, answer []byte) {
		sent := `{"apiVersion":"example.com/v4","kind":"Gadget",` + rest + `}`
		return []byte(sent), post(h, reviewOf("v1", "example.com/v2", sent)).Body.Bytes()
	}
	for rest, kept := range map[string]string{
		`"metadata":` + metadata:                                  `"metadata":` + metadata,
		`"other":{"metadata":{}}, "metadata" : ` + metadata + " ": `"other":{"metadata":{}},"metadata":` + metadata,
		`"metadata":null`:                                         `"metadata":null`,
		`"Metadata":{"uid":""}`:                                   `"Metadata":{"uid":""}`,
	} {
		if _, hasSpec := reflect.TypeFor[T]().FieldByName("Spec"); hasSpec {
			rest += `,"spec":{"size":3}`
		}
		object, answer := send(rest)
		wantJSON(t, answer, success(`{"apiVersion":"example.com/v2","kind":"Gadget","count":0,`+kept+`}`))
		send(`"metadata":{"labels":{"z":"` + strings.Repeat("z", 200) + `"}},"spec":1,"spec":[`) // reuses the body's memory
		want := new(T)
		if err := reference(object, want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%T of %s (-want +got):\n%s", got, object, diff)
		}
	}
	if _, answer := send(`"metadata":{"name":"a","labels":[]}`); !strings.Contains(string(answer), `Gadget \"a\" from example.com/v4 to example.com/v2: it does not fit`) {
		t.Errorf("%T: got %s", got, answer)
	}
}

func TestAFunctionGetsTheWholeObjectWhereverItsTypeKeepsMetadata(t *testing.T) {
	type (
		Base      gadgetV1
		inherited struct{ Base }
		untyped   struct {
			metav1.ObjectMeta `json:"metadata,omitzero"`
			Spec              any `json:"spec"`
		}
		named struct {
			ObjectMeta metav1.ObjectMeta `json:"metadata"`
		}
		pointing struct {
			*metav1.ObjectMeta `json:"metadata"`
		}
	)
	wantWhole[gadgetV1](t, utiljson.Unmarshal)
	wantWhole[inherited](t, utiljson.Unmarshal)
	wantWhole[untyped](t, utiljson.Unmarshal)
	wantWhole[named](t, utiljson.Unmarshal)
	wantWhole[pointing](t, utiljson.Unmarshal)
	wantWhole[decodesBytes](t, utiljson.Unmarshal)
	wantWhole[decodesTokens](t, func(data []byte, v any) error { return jsonv2.Unmarshal(data, v) })
}
