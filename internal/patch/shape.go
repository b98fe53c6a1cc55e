package patch

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hookmux/hookmux/internal/codec"
)

// A shape says how encoding/json lays out a Go type.
type shape struct {
	kind   shapeKind
	elem   *shape
	fields []field
	// custom marks a type that decodes or encodes itself, so that the JSON which
	// arrived need not be laid out as its value is.
	custom bool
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
	name      string
	label     string // `"name":`
	index     []int
	shape     *shape
	tagged    bool // the name comes from a tag
	omitEmpty bool
	omitZero  bool
	quoted    bool // the "string" option
	isStruct  bool // held by value, so Go cannot tell it from absent
}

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
	s.custom = s.kind == opaqueShape || implements[json.Unmarshaler](t)
	started[t] = s
	switch s.kind {
	case pointerShape, listShape, mapShape:
		s.elem = newShape(t.Elem(), started)
	case structShape:
		s.fields = visible(collectFields(t, nil, []reflect.Type{t}, started))
	}
	return s
}

func kindOf(t reflect.Type) shapeKind {
	if implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t) {
		return opaqueShape
	}
	switch t.Kind() {
	case reflect.Pointer:
		return pointerShape
	case reflect.Interface:
		return interfaceShape
	case reflect.Struct:
		return structShape
	case reflect.Map:
		if t.Key().Kind() == reflect.String {
			return mapShape
		}
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() != reflect.Uint8 {
			return listShape
		}
	}
	if isScalar(t.Kind()) {
		return scalarShape
	}
	return opaqueShape
}

func isScalar(k reflect.Kind) bool {
	return k == reflect.String || k >= reflect.Bool && k <= reflect.Float64
}

// collectFields lists the fields of t and of the structs that it embeds.
func collectFields(t reflect.Type, at []int, embedding []reflect.Type, started map[reflect.Type]*shape) []field {
	var fields []field
	for f := range t.Fields() {
		target := f.Type
		if target.Kind() == reflect.Pointer && target.Name() == "" {
			target = target.Elem()
		}
		embedsStruct := f.Anonymous && target.Kind() == reflect.Struct
		tag := f.Tag.Get("json")
		if tag == "-" || !f.IsExported() && !embedsStruct {
			continue
		}
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		index := append(slices.Clip(at), f.Index...)
		if name == "" && embedsStruct {
			if !slices.Contains(embedding, target) {
				fields = append(fields, collectFields(target, index, append(slices.Clip(embedding), target), started)...)
			}
			continue
		}
		found := field{
			name: name, index: index, shape: newShape(f.Type, started), tagged: name != "",
			omitEmpty: slices.Contains(options, "omitempty"),
			omitZero:  slices.Contains(options, "omitzero"),
			quoted:    slices.Contains(options, "string") && kindOf(target) == scalarShape,
			isStruct:  f.Type.Kind() == reflect.Struct,
		}
		if !found.tagged {
			found.name = f.Name
		}
		found.label = string(codec.AppendString(nil, found.name)) + ":"
		fields = append(fields, found)
	}
	return fields
}

// visible keeps each field that beats all others of its name, by being embedded
// less deeply or else by having a tag.
func visible(fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
		return slices.ContainsFunc(fields, func(rival field) bool {
			if rival.name != f.name || slices.Equal(rival.index, f.index) {
				return false
			}
			return len(rival.index) < len(f.index) || len(rival.index) == len(f.index) && (rival.tagged || !f.tagged)
		})
	})
}
