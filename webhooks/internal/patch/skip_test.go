package patch

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/hookmux/hookmux/internal/fixture"
)

// wantSplit compares the children of n, at every level, with those that encoding/json finds.
func wantSplit(t *testing.T, n *node, all bool) {
	raw := n.raw
	n.open(nil, all)
	if !n.isContainer() {
		return
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	_, _ = dec.Token()
	count := 0
	for ; dec.More(); count++ {
		if count == len(n.children) {
			t.Fatalf("%s has more than %d children", raw, count)
		}
		child := &n.children[count]
		if n.isObject() {
			if name, _ := dec.Token(); name != string(child.name) {
				t.Fatalf("in %s, got the name %q, want %q", raw, child.name, name)
			}
		}
		var want json.RawMessage
		_ = dec.Decode(&want)
		if child.raw == nil { // a later member has its name
			continue
		}
		if !bytes.Equal(child.raw, want) {
			t.Fatalf("in %s, got the value %s, want %s", raw, child.raw, want)
		}
		wantSplit(t, child, all)
	}
	if count != len(n.children) {
		t.Fatalf("%s has %d children, not %d", raw, count, len(n.children))
	}
}

func FuzzANodeSplitsAsADecoderWould(f *testing.F) {
	f.Add(fixture.Review("deployment-create"))
	for _, text := range []string{
		`{}`, `[]`, `[[],{},[{}]]`, `{"a":1,"a":[2]}`, `[-1.5e+3,true,null,0]`,
		`{"a\"]}":"\\","":"\\\"{[",",":":"}`, `[{"a":["\\\\","]\"}"]},"\u0022é"]`,
		"{ \"a\"\t:\r\n[ 1 , { \"b\" : null } ] ,\"c\" : 2\n}",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if json.Valid(text) {
			wantSplit(t, &node{raw: bytes.TrimSpace(text)}, false)
			wantSplit(t, &node{raw: bytes.TrimSpace(text)}, true)
		}
	})
}
