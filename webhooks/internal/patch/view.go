package patch

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A view is a Go value seen as the JSON that it would encode to, without
// encoding it. The zero view is null.
type view struct {
	v reflect.Value
	s *shape
}

func viewOf(v any) view {
	if v == nil {
		return view{}
	}
	return view{reflect.ValueOf(v), shapeOf(reflect.TypeOf(v))}
}

func (w view) is(kind shapeKind) bool { return w.s != nil && w.s.kind == kind }
func (w view) isNull() bool           { return w.s == nil }
func (w view) isObject() bool         { return w.is(structShape) || w.is(mapShape) }
func (w view) isStruct() bool         { return w.v.Kind() == reflect.Struct } // also one that encodes itself
func (w view) isBool() bool           { return w.is(scalarShape) && w.v.Kind() == reflect.Bool }
func (w view) isTrue() bool           { return w.isBool() && w.v.Bool() }
func (w view) isCollection() bool     { return w.is(listShape) || w.is(mapShape) }
func (w view) item(i int) view        { return view{w.v.Index(i), w.s.elem} }

// target follows pointers and interfaces.
func (w view) target() view {
	for depth := 0; w.is(pointerShape) || w.is(interfaceShape); depth = deeper(depth) {
		switch {
		case w.v.IsNil():
			return view{}
		case w.is(pointerShape):
			w = view{w.v.Elem(), w.s.elem}
		default:
			w = viewOf(w.v.Interface())
		}
	}
	return w
}

// resolve returns w as null, a scalar, a struct, a map or a list. A value that
// refuses to be encoded stays opaque, which is an error only if it is written.
func (w view) resolve() view {
	w = w.target()
	switch {
	case w.is(opaqueShape):
		if data, err := w.marshal(); err == nil {
			return parse(data)
		}
	case w.isCollection() && w.v.Kind() != reflect.Array && w.v.IsNil():
		return view{}
	}
	return w
}

// isCustom reports whether the type of w decodes or encodes itself.
func (w view) isCustom() bool {
	w = w.target()
	return !w.isNull() && w.s.custom
}

// isUnset reports whether w is Go's way of having no value: nil, or a zero that
// encodes as null or not at all.
func (w view) isUnset() bool {
	w = w.target()
	isSetOpaque := w.is(opaqueShape) && !codec.IsZero(w.v)
	if isSetOpaque || w.is(scalarShape) || w.is(structShape) {
		return false
	}
	w = w.resolve()
	return w.isNull() || w.is(opaqueShape)
}

// marshal encodes w as a client would, but for the spelling of its numbers.
func (w view) marshal() (data []byte, err error) {
	defer func() {
		if recover() != nil { // a zero that wraps a nil pointer may panic
			err = errors.Errorf("encoding a %s panicked", w.v.Type())
		}
	}()
	receiver := w.v
	if receiver.CanAddr() { // for as many methods as encoding/json would find
		receiver = receiver.Addr()
	}
	if m, ok := reflect.TypeAssert[json.Marshaler](receiver); ok { // Marshal would copy the JSON twice
		if data, err := m.MarshalJSON(); err == nil && json.Valid(data) {
			return asStored(data), nil
		}
	}
	data, err = codec.Marshal(receiver.Interface())
	return asStored(data), err
}

// asStored returns valid JSON with its numbers spelled as the API server stores them.
// It would store 1.0 as 1, and take the next 1.0 for a change that raises the generation.
func asStored(data []byte) []byte {
	data = bytes.TrimSpace(data)
	if len(data) == 0 || data[0] == '"' { // a time, a quantity or the like
		return data
	}
	value := jsontext.Value(data).Clone()
	_ = value.Compact(jsontext.CanonicalizeRawFloats(true)) // an error leaves it as it is
	return value
}

// decodeAlike returns data as a new value of the same Go type as w, if it fits that type.
func (w view) decodeAlike(data []byte) (read view, fits bool) {
	t := codec.TypeOf(w.v.Type())
	if _, err := t.Size(data, codec.DefaultMaxDecoded); err != nil {
		return view{}, false
	}
	value, err := t.Decode(data)
	return viewOf(value), err == nil
}

// parse returns valid JSON as an untyped value.
func parse(data []byte) view {
	if data[0] == '"' { // a time, a quantity or the like
		return viewOf(string(codec.Unquote(data)))
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var v any
	err := dec.Decode(&v)
	return viewOf(must(v, err))
}

// maxDepth is the API server's limit. It also ends the walk of a cycle.
const maxDepth = 10_000

func deeper(depth int) int {
	if depth > maxDepth {
		refuse("have the function put no value inside itself",
			"the edited object has a cycle, or nests deeper than %d", maxDepth)
	}
	return depth + 1
}
