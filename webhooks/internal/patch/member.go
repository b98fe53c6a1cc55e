package patch

import (
	"encoding/json"
	"iter"
	"reflect"
	"strings"
)

// A member is a struct's field or a map's entry, whether or not it would be encoded.
type member struct {
	view
	name  string
	field *field // nil: the object has no such member
}

// of returns the field of a struct, which is null inside an embedded nil pointer.
func (f *field) of(parent view) member {
	v := parent.v
	for _, i := range f.Index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				return member{name: f.Key, field: f}
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return member{view{v, f.shape}, f.Key, f}
}

// entries returns the map that holds the members of w which are not fields, or null.
func (w view) entries() view {
	if w.is(structShape) && w.s.rest != nil {
		w = w.s.rest.of(w).resolve()
	}
	if !w.is(mapShape) {
		return view{}
	}
	return w
}

// members yields the members of a resolved object. Those of a map come in any order.
func (w view) members() iter.Seq[member] {
	return func(yield func(member) bool) {
		for i := range w.s.fields {
			if !yield(w.s.fields[i].of(w)) {
				return
			}
		}
		if m := w.entries(); !m.isNull() {
			for e := m.v.MapRange(); e.Next(); {
				if !yield(member{view{e.Value(), m.s.elem}, e.Key().String(), entry}) {
					return
				}
			}
		}
	}
}

// member looks a name up in a resolved value, as the decoder does.
func (w view) member(name string) member {
	if w.is(structShape) {
		if f := w.s.byName[name]; f != nil {
			return f.of(w)
		}
		for i := range w.s.fields {
			if f := &w.s.fields[i]; f.AnyCase && strings.EqualFold(f.Key, name) {
				return f.of(w)
			}
		}
	}
	if m := w.entries(); !m.isNull() {
		key := reflect.New(m.v.Type().Key()).Elem()
		key.SetString(strings.Clone(name)) // or every name would escape to the heap
		if v := m.v.MapIndex(key); v.IsValid() {
			return member{view: view{v, m.s.elem}, field: entry}
		}
	}
	return member{}
}

// isOptional reports whether the member's tag allows it to be left out. On a struct
// omitempty does nothing in Go, but it still makes the field optional in a CRD.
func (m member) isOptional() bool { return m.field != nil && (m.field.OmitEmpty || m.field.OmitZero) }

// encoded returns the value of m, and whether JSON holds it. Unlike encoding/json
// it leaves out what is unset, since the API server refuses a null in a patch that
// it would drop from a client. Only a nil in a map of any asks for null.
func (m member) encoded() (view, bool) {
	switch f := m.field; {
	case m.isNull(), f.Omits(m.v):
		return m.view, false
	case f == entry && m.isUnset():
		switch w := m.target(); w.v.Kind() { // the key counts, so it gets an empty value if there is one
		case reflect.Slice:
			return view{reflect.MakeSlice(w.v.Type(), 0, 0), w.s}, true
		case reflect.Map:
			return view{reflect.MakeMap(w.v.Type()), w.s}, true
		}
		return m.view, m.is(interfaceShape) && m.v.IsNil()
	case m.isUnset():
		return m.view, false
	case f.Quoted && m.target().is(scalarShape):
		return viewOf(string(must(json.Marshal(m.target().v.Interface())))), true
	default:
		return m.view, true
	}
}

// Lookup returns the Go value that stands for the JSON member at path in *pointer, or nil.
func Lookup(pointer any, path ...string) any {
	w := rootView(pointer).resolve()
	for _, name := range path {
		w = w.member(name).resolve()
	}
	if w.isNull() {
		return nil
	}
	return w.v.Interface()
}

// name returns the name of a list item, or "".
func (w view) name() string { return w.resolve().member("name").text() }

// text returns the string that w encodes as, or "".
func (w view) text() string {
	w = w.resolve()
	if w.is(scalarShape) && w.v.Kind() == reflect.String {
		return w.v.String()
	}
	return ""
}
