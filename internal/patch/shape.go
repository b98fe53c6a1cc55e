package patch

import (
	"cmp"
	"encoding"
	stdjson "encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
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
	tagged   bool // the name comes from a tag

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
		for _, f := range visible(collectFields(t, nil, []reflect.Type{t}, started)) {
			if f.name == "" {
				s.rest = &f
			} else {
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

// A tag's name ends at a comma. Before a quote or a backslash, only an identifier counts.
var tagName = regexp.MustCompile("^(?:([^,\\\\'\"`]*)(?:,|$)|([\\pL_][\\pL\\pN_]*))")

// collectFields lists the fields of t and of the structs that it embeds.
func collectFields(t reflect.Type, at []int, embedding []reflect.Type, started map[reflect.Type]*shape) (fields []field) {
	for f := range t.Fields() {
		target, tag, name := f.Type, f.Tag.Get("json"), ""
		if target.Kind() == reflect.Pointer && target.Name() == "" {
			target = target.Elem()
		}
		isStruct := target.Kind() == reflect.Struct
		if tag == "-" || !f.IsExported() && (!f.Anonymous || !isStruct) {
			continue
		}
		if match := tagName.FindStringSubmatch(tag); match != nil {
			name = match[1] + match[2]
		}
		has := func(option string) bool { return slices.Contains(strings.Split(tag, ",")[1:], option) }
		index, embedded := append(slices.Clip(at), f.Index...), name == "" && (has("embed") || f.Anonymous && isStruct)
		switch {
		case embedded && isStruct:
			if !slices.Contains(embedding, target) {
				fields = append(fields, collectFields(target, index, append(slices.Clip(embedding), target), started)...)
			}
		case embedded && (kindOf(target) == mapShape || target == reflect.TypeFor[jsontext.Value]()):
			fields = append(fields, field{index: index, shape: newShape(f.Type, started)})
		default:
			fields = append(fields, field{
				name: cmp.Or(name, f.Name), label: string(codec.AppendString(nil, cmp.Or(name, f.Name))) + ":",
				index: index, shape: newShape(f.Type, started), mergeKey: f.Tag.Get("patchMergeKey"), tagged: name != "",
				omitEmpty: has("omitempty"), omitZero: has("omitzero"), anyCase: has("case:ignore"),
				quoted: has("string") && kindOf(target) == scalarShape,
			})
		}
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
