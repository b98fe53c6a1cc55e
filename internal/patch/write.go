package patch

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/hookmux/hookmux/internal/codec"
)

// appendValue encodes a value that the handler made. It differs from
// encoding/json in leaving out the fields that are there only because Go has no
// way to leave them unset: nil ones, and structs held by value that are empty.
func appendValue(dst []byte, w view, depth int) []byte {
	switch w = w.resolve(); {
	case w.isNull():
		return append(dst, "null"...)
	case w.is(structShape):
		return appendStruct(dst, w, deeper(depth))
	case w.is(mapShape):
		members := maps.Collect(w.members())
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(members)) {
			dst = appendValue(appendName(dst, name), members[name], deeper(depth))
		}
		return append(dst, '}')
	case w.is(listShape):
		dst = append(dst, '[')
		for i := range w.v.Len() {
			dst = appendValue(appendComma(dst), w.item(i), deeper(depth))
		}
		return append(dst, ']')
	default:
		return appendScalar(dst, w)
	}
}

func appendStruct(dst []byte, w view, depth int) []byte {
	dst = append(dst, '{')
	for i := range w.s.fields {
		f := &w.s.fields[i]
		value, ok := f.in(w)
		if !ok || f.isStruct && f.omitEmpty && value.v.IsZero() {
			continue
		}
		without := len(dst)
		dst = appendName(dst, f.name)
		start := len(dst)
		dst = appendValue(dst, value, depth)
		if text := dst[start:]; (string(text) == "null" || string(text) == "{}") && value.v.IsZero() {
			dst = dst[:without]
		}
	}
	return append(dst, '}')
}

func appendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func appendName(dst []byte, name string) []byte {
	return append(codec.AppendString(appendComma(dst), name), ':')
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
