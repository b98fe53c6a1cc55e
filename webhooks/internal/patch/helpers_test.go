package patch_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

func decode[T any](t testing.TB, object string) *T {
	t.Helper()
	v, err := codec.TypeFor[T]().Decode([]byte(object))
	if err != nil {
		t.Fatalf("decode %s: %v", object, err)
	}
	return v.(*T)
}

// marked returns an object as it arrived, and a mutator's copy of it.
func marked[T any](t testing.TB, object string) (before, after *T, _ *clone.Marks) {
	t.Helper()
	before = decode[T](t, object)
	copied, marks, err := clone.Marked(before, []byte(object))
	if err != nil {
		t.Fatal(err)
	}
	return before, copied.(*T), marks
}

// mutate returns the object that the API server's library makes of the patch,
// and the number of operations.
func mutate[T any](t testing.TB, object string, edit func(*T)) (result []byte, ops int, err error) {
	t.Helper()
	before, after, marks := marked[T](t, object)
	edit(after)
	doc := patch.NewDocument([]byte(object))
	changed, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks})
	if err != nil || !changed {
		return []byte(object), 0, err
	}
	decoded, err := jsonpatch.DecodePatch(doc.Patch())
	if err == nil {
		result, err = decoded.Apply([]byte(object))
	}
	if err != nil {
		t.Fatalf("the patch %s does not apply to %s: %v", doc.Patch(), object, err)
	}
	wantJSON(t, "the document's own result", doc.Bytes(), result)
	return result, len(decoded), nil
}

// exact parses JSON and keeps the spelling of numbers.
func exact(t testing.TB, data []byte) (v any) {
	t.Helper()
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		t.Fatalf("parse %s: %v", data, err)
	}
	return v
}

func wantJSON(t testing.TB, what string, got, want []byte) {
	t.Helper()
	if g, w := exact(t, got), exact(t, want); !reflect.DeepEqual(g, w) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(w, g))
	}
}

func marshal(t testing.TB, v any) []byte {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
