package patch

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A place is a path into a document. It looks its value up only when asked, so
// that JSON in which nothing changed is not read.
type place struct {
	parent *place
	step   string
	depth  int
	node   *node
	field  *field // the struct field that leads here, if any

	// These hold for all places below as well.
	custom bool // a type codes itself, so the JSON need not be laid out as its value is
	known  bool // there is no unknown field here
	copies int  // how many items around it are being written elsewhere, which the patch does not record
}

func (p *place) child(step string) *place {
	return &place{parent: p, step: step, depth: deeper(p.depth), custom: p.custom, known: p.known, copies: p.copies}
}

func (p *place) item(i int) *place { return p.child(strconv.Itoa(i)) }

func (p *place) member(m member) *place {
	child := p.child(m.name)
	child.field = m.field
	return child
}

// find returns the value at p, or nil. The scans on the way also open below.
func (p *place) find(below ...string) *node {
	if p.node != nil || p.parent == nil {
		return p.node
	}
	if p.depth > shallow {
		below = nil
	}
	parent := p.parent.open(append([]string{p.step}, below...)...)
	for i := 0; p.field != nil && p.field.AnyCase && parent.isObject() && i < len(parent.children); i++ {
		if child := &parent.children[i]; child.raw != nil && strings.EqualFold(string(child.name), p.step) {
			p.step = string(child.name)
		}
	}
	p.node = parent.child(p.step)
	return p.node
}

// open returns the value at p with its children, or nil.
func (p *place) open(below ...string) *node {
	n := p.find(below...)
	n.open(below, p.depth >= shallow)
	return n
}

func (p *place) path() (steps []string) {
	for ; p.parent != nil; p = p.parent {
		steps = append(steps, p.step)
	}
	slices.Reverse(steps)
	return steps
}

func (p *place) String() string { return fmt.Sprintf("%.300s", codec.FieldPath(p.path())) }

// unknown returns the first field at or below p that w, the decoded value at p,
// does not hold, or nil.
func (p *place) unknown(w view) *place {
	if p.known || !p.find().isContainer() {
		return nil
	}
	s := codec.NewScanner(p.node.bytes())
	defer s.Close()
	steps := firstUnknown(s, w, nil)
	if p.known = steps == nil; p.known {
		return nil
	}
	for _, step := range slices.Backward(steps) {
		p = p.child(step)
	}
	return p
}

// typeAt returns the type of t's items or of its field name, or nil.
func typeAt(t reflect.Type, name []byte) (inner reflect.Type) {
	switch {
	case t == nil:
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		inner = t.Elem()
	case t.Kind() == reflect.Struct:
		for _, f := range codec.Fields(t) {
			if f.Key == string(name) {
				inner = f.Type
			}
		}
	}
	if inner != nil && inner.Kind() == reflect.Pointer {
		return inner.Elem()
	}
	return inner
}

// firstUnknown reads a container, and returns the steps to its first unknown
// field, last step first. t is w's Go type, where w comes from a type's own encoding.
func firstUnknown(s *codec.Scanner, w view, t reflect.Type) []string {
	if w = w.target(); w.is(opaqueShape) {
		t = w.v.Type()
	}
	if w = w.resolve(); w.is(scalarShape) || w.v.Kind() != reflect.Array && (w.is(mapShape) || w.is(listShape)) && w.s.elem.kind == scalarShape {
		must(s.ReadValue())
		return nil
	}
	isObject := must(s.ReadToken()).Kind() == '{'
	for i := 0; s.PeekKind() != '}' && s.PeekKind() != ']'; i++ {
		var inner member
		var name []byte
		if isObject {
			name = codec.Unquote(must(s.ReadValue()))
			inner = w.member(string(name))
		} else if w.is(listShape) && i < w.v.Len() {
			inner = member{view: w.item(i), field: entry}
		}
		var steps []string
		declared := typeAt(t, name)
		if next := s.PeekKind(); inner.field != nil && (next == '{' || next == '[') {
			steps = firstUnknown(s, inner.view, declared)
		} else {
			must(s.ReadValue())
		}
		if steps != nil || inner.field == nil && (declared == nil || t.Kind() != reflect.Struct) {
			if !isObject {
				name = strconv.AppendInt(nil, int64(i), 10)
			}
			return append(steps, string(name))
		}
	}
	must(s.ReadToken())
	return nil
}
