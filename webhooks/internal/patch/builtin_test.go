package patch_test

import (
	"bytes"
	"maps"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// fillNilEntries makes each nil list in a map empty, as a patch does to avoid a null.
func fillNilEntries(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillNilEntries(v.Elem())
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				fillNilEntries(value)
			}
		}
	case reflect.Slice, reflect.Map:
		for key, value := range v.Seq2() {
			if v.Kind() == reflect.Map && value.Kind() == reflect.Slice && value.IsNil() {
				v.SetMapIndex(key, reflect.MakeSlice(value.Type(), 0, 0))
			}
			fillNilEntries(value)
		}
	}
}

// withoutEmptyLists allows for the [] that a conversion keeps where its result has nil.
func withoutEmptyLists(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte(`":[]`), []byte(`":null`))
}

// For random objects of every built-in type: they decode as the API server's
// codec decodes them, a patch leads from any one to any other, and a conversion
// leads to each from the one before.
func TestEveryBuiltInType(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	tested, all := 0, scheme.Scheme.AllKnownTypes()
	otherJSON, other := []byte("{}"), any(&struct{}{}) // in this order, often of another version
	for _, kind := range slices.SortedFunc(maps.Keys(all), func(a, b schema.GroupVersionKind) int {
		return strings.Compare(a.Kind+a.String(), b.Kind+b.String())
	}) {
		goType := all[kind]
		derived, ok := codec.KindOf(goType)
		if !ok || strings.HasSuffix(kind.Kind, "List") {
			continue
		}
		if derived != kind {
			t.Errorf("%v was taken for %v", kind, derived)
		}
		tested++
		filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(int64(len(kind.String()))), scheme.Codecs).NilChance(.3).NumElements(0, 2)
		reference := func(data []byte) any {
			v := reflect.New(goType).Interface()
			if err := kjson.UnmarshalCaseSensitivePreserveInts(data, v); err != nil {
				t.Fatalf("%v: %v", kind, err)
			}
			return v
		}
		random := func() ([]byte, any) {
			v := reflect.New(goType).Interface()
			filler.Fill(v)
			fillNilEntries(reflect.ValueOf(v))
			data := marshal(t, v)
			got, err := codec.TypeOf(goType).Decode(data)
			if err != nil || !reflect.DeepEqual(got, reference(data)) {
				t.Fatalf("%v decodes differently (error: %v): %s", kind, err, data)
			}
			return data, got
		}
		for range 5 {
			from, before := random()
			to, after := random()
			converted := patch.NewDocument(otherJSON)
			if err := converted.Convert(patch.Edit{Before: other, After: after, Marks: new(clone.Marks)}); err != nil {
				t.Fatalf("%v: %v in %s", kind, err, to)
			}
			wantJSON(t, "the conversion to "+kind.String(), withoutEmptyLists(marshal(t, reference(converted.Bytes()))), withoutEmptyLists(marshal(t, after)))
			otherJSON, other = random()
			doc := patch.NewDocument(from)
			changed, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: new(clone.Marks)})
			if err == nil && changed {
				from, err = applyAsAPIServer(from, doc.Patch())
			}
			if err != nil {
				t.Fatalf("%v: %v", kind, err)
			}
			wantJSON(t, kind.String(), marshal(t, reference(from)), marshal(t, after))
		}
	}
	if tested < 150 {
		t.Errorf("tested only %d types", tested)
	}
}
