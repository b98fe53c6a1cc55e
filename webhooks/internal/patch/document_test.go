package patch_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

func applyAsAPIServer(object, ops []byte) (result []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	decoded, err := jsonpatch.DecodePatch(ops)
	if err != nil {
		return nil, err
	}
	return decoded.Apply(object)
}

// checkApply wants Apply to agree with the API server's library on whether a
// patch applies, and on the result.
func checkApply(t *testing.T, object, ops string) {
	object = strings.TrimSpace(object)
	if !json.Valid([]byte(object)) || object[0] != '{' || patch.IsEmpty([]byte(ops)) {
		return
	}
	doc := patch.NewDocument([]byte(object))
	err := doc.Apply([]byte(ops))
	want, wantErr := applyAsAPIServer([]byte(object), []byte(ops))
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("%s on %s: got error %v, want %v", ops, object, err, wantErr)
	}
	if err == nil {
		wantJSON(t, ops+" on "+object, doc.Bytes(), want)
		wantJSON(t, "the patch", doc.Patch(), []byte(ops))
	}
}

const sample = `{"a":{"b":1,"":2,"x/y":3},"l":[1,{"b":[]},null],"n":null,"s":"<"}`

func TestApplyAgreesWithTheAPIServer(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	path := func() string {
		return pick("/a", "/l", "/a", "/l", "/n", "/s", "/z", "", "a") + pick("", "", "/b", "/0", "/1/b", "/1/b/-", "/3", "/4", "/-", "/-1", "/01", "/", "/x~1y")
	}
	for range 5000 {
		ops := make([]string, 1+r.IntN(3))
		for i := range ops {
			ops[i] = fmt.Sprintf(`{"op":%q,"path":%q,"from":%q%s}`, pick("add", "add", "add", "remove", "replace", "move", "copy", "test", "Add"),
				path(), path(), pick(`,"value":1`, `,"value":{"b":[0]}`, `,"value":[]`, `,"value":null`, ""))
		}
		checkApply(t, sample, "["+strings.Join(ops, ",")+"]")
	}
}

// Older releases of the API server's library let this through.
func TestAPatchThatLeavesNoObjectDoesNotApply(t *testing.T) {
	doc := patch.NewDocument([]byte(sample))
	if err := doc.Apply([]byte(`[{"op":"replace","path":"","value":1}]`)); err == nil {
		t.Errorf("got %s, want an error", doc.Bytes())
	}
}

func TestApplyToAnObjectThatOutgrowsItsSearch(t *testing.T) {
	var ops []string
	for i := range 100 {
		ops = append(ops, fmt.Sprintf(`{"op":"add","path":"/k%d","value":%[1]d}`, i))
		if i%3 == 0 {
			ops = append(ops, fmt.Sprintf(`{"op":"remove","path":"/k%d"},{"op":"add","path":"/k%d","value":0}`, i, i/2))
		}
	}
	checkApply(t, sample, "["+strings.Join(ops, ",")+"]")
}

func FuzzApply(f *testing.F) {
	f.Add(sample, `[{"op":"add","path":"/l/-","value":1},{"op":"remove","path":"/a/b"}]`)
	f.Add(`{"a":1,"a":2}`, ` [{"op":"remove","path":"/a"}] `)
	f.Add(sample, `{"op":"add"}`)
	f.Fuzz(checkApply)
}
