package patch

import (
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A shape says how the decoder lays out a Go type: it has JSON's members, and ends
// at a type that encodes itself. The plan in package clone follows memory instead.
type shape struct {
	kind   shapeKind
	elem   *shape
	fields []field
	byName map[string]*field
	rest   *field // an embedded map, which holds the members that no other field does
	custom bool   // the type decodes or encodes itself
}

type shapeKind uint8

const (
	scalarShape shapeKind = iota
	structShape
	mapShape
	listShape
	pointerShape
	interfaceShape
	opaqueShape // known only by encoding it
)

type field struct {
	codec.Field        // with no Key, see shape.rest
	label       string // `"name":`
	shape       *shape
}

// entry stands in for the field of a map's member.
var entry = &field{}

var shapes codec.TypeCache[*shape]

func shapeOf(t reflect.Type) *shape {
	return shapes.Get(t, func(t reflect.Type) *shape { return newShape(t, map[reflect.Type]*shape{}) })
}

func newShape(t reflect.Type, started map[reflect.Type]*shape) *shape {
	if s, ok := started[t]; ok {
		return s
	}
	s := &shape{kind: kindOf(t)}
	s.custom = s.kind == opaqueShape || codec.DecodesItself(t)
	started[t] = s
	switch s.kind {
	case pointerShape, listShape, mapShape:
		s.elem = newShape(t.Elem(), started)
	case structShape:
		s.byName = map[string]*field{}
		for _, from := range codec.Fields(t) {
			label := string(codec.AppendString(nil, from.Key)) + ":"
			f := field{from, label, newShape(from.Type, started)}
			switch {
			case f.Embed && f.Type == reflect.TypeFor[jsontext.Value]():
				// Only encoding the struct shows its members.
				s.kind = opaqueShape
				s.custom = true
			case f.Key == "":
				s.rest = &f
			default:
				s.fields = append(s.fields, f)
				s.byName[f.Key] = &f
			}
		}
	}
	return s
}

func kindOf(t reflect.Type) shapeKind {
	switch k := t.Kind(); {
	case codec.EncodesItself(t):
		return opaqueShape
	case k == reflect.Pointer:
		return pointerShape
	case k == reflect.Interface:
		return interfaceShape
	case k == reflect.Struct:
		return structShape
	case k == reflect.Map && t.Key().Kind() == reflect.String:
		return mapShape
	case k == reflect.Array, k == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return listShape
	case k == reflect.String, k >= reflect.Bool && k <= reflect.Float64:
		return scalarShape
	default:
		return opaqueShape
	}
}
