package patch

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/internal/codec"
)

// A writer encodes views.
type writer struct {
	// sparse leaves out the fields that are there only because Go has no way to
	// leave them unset: nil ones, and structs held by value that are empty.
	// Otherwise the JSON is equal to encoding/json's.
	sparse bool
}

// appendValue encodes a value that a mutator made.
func appendValue(dst []byte, w view, depth int) []byte {
	return writer{sparse: true}.value(dst, w, depth)
}

// AppendMembers continues the JSON object in dst with the members that
// encoding/json would give *pointer, but for those named in skip.
func AppendMembers(dst []byte, pointer any, skip ...string) (_ []byte, err error) {
	defer recoverAbort(&err)
	object := rootView(pointer).resolve()
	if !object.isObject() {
		return nil, errors.Errorf("a %T does not encode as an object", pointer)
	}
	for name, value := range object.members() {
		if !slices.Contains(skip, name) {
			dst = writer{}.value(appendName(dst, name), value, 1)
		}
	}
	return dst, nil
}

// Excerpt encodes the named members of one member of *pointer, and nothing else of
// it. A map that is empty but not nil is {}, whatever its tag says.
func Excerpt(pointer any, member string, names ...string) (_ []byte, err error) {
	defer recoverAbort(&err)
	dst := append(make([]byte, 0, 256), '{')
	if parent, ok := rootView(pointer).resolve().member(member); ok {
		parent = parent.resolve()
		for _, name := range names {
			if value, ok := parent.member(name); ok || value.is(mapShape) && value.v.IsValid() {
				dst = writer{}.value(appendName(dst, name), value, 1)
			}
		}
	}
	return append(dst, '}'), nil
}

func (wr writer) value(dst []byte, w view, depth int) []byte {
	if w.is(scalarShape) {
		return appendScalar(dst, w)
	}
	if !wr.sparse && w.is(opaqueShape) {
		return append(dst, w.marshal()...)
	}
	switch w = w.resolve(); {
	case w.isNull():
		return append(dst, "null"...)
	case w.is(structShape):
		return append(wr.fields(append(dst, '{'), w, deeper(depth)), '}')
	case w.is(mapShape):
		return append(wr.entries(append(dst, '{'), w, deeper(depth)), '}')
	case w.is(listShape):
		dst = append(dst, '[')
		for i := range w.v.Len() {
			dst = wr.value(codec.AppendComma(dst), w.item(i), deeper(depth))
		}
		return append(dst, ']')
	default:
		return appendScalar(dst, w)
	}
}

// AppendStrings continues the JSON object in dst with the entries of m, sorted.
func AppendStrings(dst []byte, m map[string]string) []byte {
	entries := make([][2]string, 0, 8)
	for name, value := range m {
		entries = append(entries, [2]string{name, value})
	}
	slices.SortFunc(entries, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	for _, entry := range entries {
		dst = codec.AppendString(appendName(dst, entry[0]), entry[1])
	}
	return dst
}

func (wr writer) entries(dst []byte, w view, depth int) []byte {
	if labels, ok := reflect.TypeAssert[map[string]string](w.v); ok {
		return AppendStrings(dst, labels)
	}
	type member struct {
		name string
		view
	}
	members := make([]member, 0, 8)
	for name, value := range w.members() {
		members = append(members, member{name, value})
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	for _, m := range members {
		dst = wr.value(appendName(dst, m.name), m.view, depth)
	}
	return dst
}

func (wr writer) fields(dst []byte, w view, depth int) []byte {
	for i := range w.s.fields {
		f := &w.s.fields[i]
		value, ok := f.in(w)
		if !ok || wr.sparse && f.isStruct && f.omitEmpty && value.v.IsZero() {
			continue
		}
		without := len(dst)
		dst = append(codec.AppendComma(dst), f.label...)
		start := len(dst)
		dst = wr.value(dst, value, depth)
		if text := dst[start:]; wr.sparse && (string(text) == "null" || string(text) == "{}") && value.v.IsZero() {
			dst = dst[:without]
		}
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	return append(codec.AppendString(codec.AppendComma(dst), name), ':')
}

func appendScalar(dst []byte, w view) []byte {
	switch v := w.v; {
	case v.Kind() == reflect.String && v.Type() != reflect.TypeFor[json.Number]():
		return codec.AppendString(dst, v.String())
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case v.CanInt():
		return strconv.AppendInt(dst, v.Int(), 10)
	default:
		return append(dst, w.marshal()...)
	}
}
