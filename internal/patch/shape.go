package patch

import (
	"encoding"
	stdjson "encoding/json"
	"reflect"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookmux/hookmux/internal/codec"
)

// A shape says how the decoder lays out a Go type.
type shape struct {
	kind   shapeKind
	elem   *shape
	fields []field
	byName map[string]*field
	rest   *field // embedded, it holds the members that no other field does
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
	name     string // empty: see shape.rest
	label    string // `"name":`
	index    []int
	shape    *shape
	mergeKey string

	omitEmpty, omitZero, quoted, anyCase bool
}

// entry stands in for the field of a map's member.
var entry = &field{}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	s, ok := shapes.Load(t)
	if !ok {
		s, _ = shapes.LoadOrStore(t, newShape(t, map[reflect.Type]*shape{}))
	}
	return s.(*shape)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func newShape(t reflect.Type, started map[reflect.Type]*shape) *shape {
	if s, ok := started[t]; ok {
		return s
	}
	s := &shape{kind: kindOf(t)}
	s.custom = s.kind == opaqueShape || implements[stdjson.Unmarshaler](t) || implements[json.UnmarshalerFrom](t)
	started[t] = s
	switch s.kind {
	case pointerShape, listShape, mapShape:
		s.elem = newShape(t.Elem(), started)
	case structShape:
		s.byName = map[string]*field{}
		for _, from := range codec.Fields(t) {
			has := func(option string) bool { return slices.Contains(from.Options, option) }
			f := field{
				name: from.Key, label: string(codec.AppendString(nil, from.Key)) + ":", index: from.Index,
				shape: newShape(from.Type, started), mergeKey: from.Tag.Get("patchMergeKey"),
				omitEmpty: has("omitempty"), omitZero: has("omitzero"), anyCase: has("case:ignore"),
				quoted: has("string") && (kindOf(from.Type) == scalarShape || from.Type.Kind() == reflect.Pointer && kindOf(from.Type.Elem()) == scalarShape),
			}
			switch {
			case has("embed") && from.Type == reflect.TypeFor[jsontext.Value]():
				s.kind, s.custom = opaqueShape, true // only encoding it shows its members
			case f.name == "":
				s.rest = &f
			default:
				s.fields, s.byName[f.name] = append(s.fields, f), &f
			}
		}
	}
	return s
}

func kindOf(t reflect.Type) shapeKind {
	switch k := t.Kind(); {
	case implements[stdjson.Marshaler](t), implements[json.MarshalerTo](t), implements[encoding.TextMarshaler](t):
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
