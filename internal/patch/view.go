package patch

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/internal/codec"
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
func (w view) item(i int) view        { return view{w.v.Index(i), w.s.elem} }

// resolve returns w as null, a scalar, a struct, a map or a list.
func (w view) resolve() view {
	for !w.isNull() {
		switch w.s.kind {
		case pointerShape:
			if w.v.IsNil() {
				return view{}
			}
			w = view{w.v.Elem(), w.s.elem}
		case interfaceShape:
			switch held := w.v.Interface().(type) {
			case nil, string, bool, int64, float64, json.Number, map[string]any, []any:
				w = viewOf(held)
			default: // as plain JSON, it compares with what was decoded
				return parse(must(json.Marshal(held)))
			}
		case opaqueShape:
			return parse(w.marshal())
		case mapShape, listShape:
			if w.v.Kind() != reflect.Array && w.v.IsNil() {
				return view{}
			}
			return w
		default:
			return w
		}
	}
	return w
}

// isCustom reports whether w, or what it points to, codes itself.
func (w view) isCustom() bool {
	s := w.s
	for s != nil && s.kind == pointerShape {
		s = s.elem
	}
	return s != nil && s.custom
}

// marshal encodes w as a client would.
func (w view) marshal() []byte {
	receiver := w.receiver()
	if m, ok := receiver.(json.Marshaler); ok { // json.Marshal would copy it twice
		if data, err := m.MarshalJSON(); err == nil && json.Valid(data) {
			return bytes.TrimSpace(data)
		}
	}
	return must(json.Marshal(receiver))
}

// receiver returns w with as many of its methods as encoding/json would find.
func (w view) receiver() any {
	if w.v.CanAddr() {
		return w.v.Addr().Interface()
	}
	return w.v.Interface()
}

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

// in returns the field of a struct, and whether it would be encoded.
func (f *field) in(parent view) (view, bool) {
	v := parent.v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				return view{}, false
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	w := view{v, f.shape}
	if f.omitEmpty && !f.isStruct && isEmpty(v) || f.omitZero && isZero(v) {
		return w, false
	}
	if f.quoted && !w.resolve().isNull() {
		return viewOf(string(w.marshal())), true
	}
	return w, true
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return v.IsNil()
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}

func isZero(v reflect.Value) bool {
	type zeroer interface{ IsZero() bool }
	if k := v.Kind(); (k == reflect.Pointer || k == reflect.Interface) && v.IsNil() || !v.CanInterface() {
		return v.IsZero()
	}
	if v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
		if !v.CanAddr() {
			addressable := reflect.New(v.Type()).Elem()
			addressable.Set(v)
			v = addressable
		}
		if z, ok := reflect.TypeAssert[zeroer](v.Addr()); ok {
			return z.IsZero()
		}
	} else if z, ok := reflect.TypeAssert[zeroer](v); ok {
		return z.IsZero()
	}
	return v.IsZero()
}

// members yields what a resolved object would encode, a map's in any order.
func (w view) members() iter.Seq2[string, view] {
	return func(yield func(string, view) bool) {
		if w.is(mapShape) {
			for entry := w.v.MapRange(); entry.Next(); {
				if !yield(entry.Key().String(), view{entry.Value(), w.s.elem}) {
					return
				}
			}
			return
		}
		for i := range w.s.fields {
			f := &w.s.fields[i]
			if value, ok := f.in(w); ok && !yield(f.name, value) {
				return
			}
		}
	}
}

// member looks one name up in a resolved value.
func (w view) member(name string) (view, bool) {
	if w.is(mapShape) {
		v := w.v.MapIndex(reflect.ValueOf(name).Convert(w.v.Type().Key()))
		return view{v, w.s.elem}, v.IsValid()
	}
	if w.is(structShape) {
		for i := range w.s.fields {
			if f := &w.s.fields[i]; f.name == name {
				return f.in(w)
			}
		}
	}
	return view{}, false
}

// maxDepth is the API server's limit. It also ends the walk of a cycle.
const maxDepth = 10_000

func deeper(depth int) int {
	if depth > maxDepth {
		fail(errors.Errorf("the object has a cycle, or nests deeper than %d", maxDepth))
	}
	return depth + 1
}
