package patch

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A Document is an object and the operations applied to it so far. After an
// error from any method it must not be used.
type Document struct {
	original []byte
	root     node
	current  []byte // nil: to be rendered from root
	ops      []byte // a JSON array without its closing bracket
}

type verb string

const (
	add     verb = "add"
	remove  verb = "remove"
	replace verb = "replace"
)

// Down to this depth, work is done level by level and only where something
// changed. Anything deeper is done in one pass, to stay linear.
const shallow = 16

// NewDocument starts from object, which is valid JSON without surrounding space,
// or empty. It never writes to it.
func NewDocument(object []byte) Document {
	return Document{original: object, current: object, root: node{raw: object}}
}

// Bytes returns the object as patched so far. The caller must not change it.
func (d *Document) Bytes() []byte {
	if d.current == nil && d.root.raw != nil {
		d.current = d.root.appendTo(make([]byte, 0, len(d.original)+len(d.ops)))
	}
	return d.current
}

// AppendTo appends the object as patched so far.
func (d *Document) AppendTo(dst []byte) []byte { return d.root.appendTo(dst) }

// Changed reports whether the patch holds an operation.
func (d *Document) Changed() bool { return len(d.ops) > 0 }

// Patch returns all operations as one JSON patch, or nil if there are none. It is
// valid until the next operation.
func (d *Document) Patch() []byte {
	if !d.Changed() {
		return nil
	}
	return append(d.ops, ']')
}

// IsEmpty reports whether a JSON patch plainly holds no operation.
func IsEmpty(patch []byte) bool {
	patch = bytes.TrimSpace(patch)
	if n := len(patch); n >= 2 && patch[0] == '[' && patch[n-1] == ']' {
		return len(bytes.TrimSpace(patch[1:n-1])) == 0
	}
	return len(patch) == 0 || string(patch) == "null"
}

// Apply adds a JSON patch, and fails if the API server could not apply it.
func (d *Document) Apply(patch []byte) error {
	if IsEmpty(patch) {
		return nil
	}
	var ops []operation
	if err := codec.Unmarshal(patch, &ops); err != nil {
		return errors.New("the patch is not a JSON array of operations") // err may quote the patch
	}
	if d.root.raw == nil {
		return errors.New("the request has no object to patch")
	}
	patch = bytes.TrimSpace(patch)
	d.beginOp()
	d.ops = append(d.ops, patch[1:len(patch)-1]...)
	for _, op := range ops {
		if !d.applyPlain(op) {
			return d.replay()
		}
	}
	return nil
}

type operation struct {
	Op    *verb          `json:"op"`
	Path  *string        `json:"path"`
	Value jsontext.Value `json:"value"`
}

var (
	unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")
	escapeStep   = strings.NewReplacer("/", "~1", "~", "~0")
)

// applyPlain performs the operations that Diff could have made as well.
func (d *Document) applyPlain(op operation) bool {
	if op.Op == nil || op.Path == nil || !strings.HasPrefix(*op.Path, "/") {
		return false
	}
	writesValue := (*op.Op == add || *op.Op == replace) && op.Value != nil
	if !writesValue && *op.Op != remove {
		return false
	}
	at := &place{node: &d.root}
	for step := range strings.SplitSeq((*op.Path)[1:], "/") {
		at = at.child(unescapeStep.Replace(step))
	}
	return at.parent.open().edit(*op.Op, at.step, op.Value)
}

// replay leaves everything else, every refusal included, to the API server's
// own library. That takes ten times as long.
func (d *Document) replay() (err error) {
	defer func() {
		if recover() != nil { // the library indexes without checking
			err = errors.New("the patch does not apply: malformed operation")
		}
	}()
	ops, err := jsonpatch.DecodePatch(d.Patch())
	if err == nil {
		d.current, err = ops.Apply(d.original)
	}
	d.root = node{raw: d.current}
	return errors.Wrap(err, "the patch does not apply")
}

// record adds to the patch an operation that has been performed already.
func (d *Document) record(op verb, path []string, value []byte) {
	pointer := make([]byte, 0, 64)
	for _, step := range path {
		pointer = append(pointer, '/')
		pointer = append(pointer, escapeStep.Replace(step)...)
	}
	d.beginOp()
	d.ops = append(d.ops, `{"op":"`...)
	d.ops = append(d.ops, op...)
	d.ops = append(d.ops, `","path":`...)
	d.ops = codec.AppendString(d.ops, string(pointer))
	if op != remove {
		d.ops = append(d.ops, `,"value":`...)
		d.ops = append(d.ops, value...)
	}
	d.ops = append(d.ops, '}')
}

func (d *Document) beginOp() {
	d.current = nil
	if d.Changed() {
		d.ops = append(d.ops, ',')
	} else {
		d.ops = append(make([]byte, 0, 256), '[')
	}
}
