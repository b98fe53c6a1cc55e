package patch

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// unknown returns the first field at or below p that w, the decoded value at p,
// does not hold, or nil.
func (p *place) unknown(w view) *place {
	if p.known || !p.find().isContainer() {
		return nil
	}
	s := codec.NewScanner(p.node.bytes())
	defer s.Close()
	steps := firstUnknown(s, w, nil)
	if steps == nil {
		p.known = true
		return nil
	}
	for _, step := range slices.Backward(steps) {
		p = p.child(step)
	}
	return p
}

// isBelowKnown reports whether p is in a value that was found to have no unknown field.
// Scanning each level of nested items again would take quadratic time.
func (p *place) isBelowKnown() bool {
	for above := p; above != nil && !p.known; above = above.parent {
		p.known = above.known
	}
	return p.known
}

// firstUnknown reads a container, and returns the steps to its first unknown field,
// last step first. Where w was parsed from a type's own encoding, t is its Go type.
func firstUnknown(s *codec.Scanner, w view, t reflect.Type) []string {
	w = w.target()
	if w.is(opaqueShape) {
		t = w.v.Type()
	}
	w = w.resolve()
	if holdsAnyScalars(w) {
		must(s.ReadValue())
		return nil
	}
	isObject := must(s.ReadToken()).Kind() == '{'
	if t != nil {
		t = alternativeOf(t, isObject)
	}
	for i := 0; s.PeekKind() != '}' && s.PeekKind() != ']'; i++ {
		var inner member
		var name []byte
		if isObject {
			name = codec.Unquote(must(s.ReadValue()))
			inner = w.member(string(name))
		} else if w.is(listShape) && i < w.v.Len() {
			inner = member{view: w.item(i), field: entry}
		}
		declared := typeAt(t, name)
		// A type's own encoding may leave out a zero field that the type has.
		isKnown := inner.field != nil || declared != nil && t.Kind() == reflect.Struct

		var steps []string
		if next := s.PeekKind(); inner.field != nil && (next == '{' || next == '[') {
			steps = firstUnknown(s, inner.view, declared)
		} else {
			must(s.ReadValue())
		}
		if isKnown && steps == nil {
			continue
		}
		if !isObject {
			return append(steps, strconv.Itoa(i))
		}
		return append(steps, string(name))
	}
	must(s.ReadToken())
	return nil
}

// holdsAnyScalars reports whether w is a scalar, or a slice or map of them. Nothing is unknown to those.
func holdsAnyScalars(w view) bool {
	if w.isCollection() {
		return w.v.Kind() != reflect.Array && w.s.elem.kind == scalarShape
	}
	return w.is(scalarShape)
}

// alternativeOf returns t or, if t is a union such as JSONSchemaPropsOrArray, the type that it
// holds for an object or a list. A union is a struct that encodes itself, and has no json tag.
func alternativeOf(t reflect.Type, isObject bool) reflect.Type {
	if t.Kind() != reflect.Struct || kindOf(t) != opaqueShape {
		return t
	}
	var fitting []reflect.Type
	for f := range t.Fields() {
		if f.Tag.Get("json") != "" {
			return t
		}
		switch {
		case isObject && f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct:
			fitting = append(fitting, f.Type.Elem())
		case !isObject && f.Type.Kind() == reflect.Slice:
			fitting = append(fitting, f.Type)
		}
	}
	if len(fitting) != 1 {
		return t
	}
	return fitting[0]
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
