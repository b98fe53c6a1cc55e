package patch

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A writer encodes a value that a function made, to be put at or below a place.
type writer struct {
	*differ
	at *place
}

// value appends w. A nil list or map, which gets here only as a list item, is written as an empty one.
func (wr writer) value(dst []byte, w view, depth int) []byte {
	w = w.target()
	switch {
	case w.is(scalarShape):
		return appendScalar(dst, w)
	case w.is(opaqueShape):
		return append(dst, must(w.marshal())...)
	case w.isObject():
		dst = append(dst, '{')
		dst = wr.fields(dst, w, deeper(depth))
		dst = wr.entries(dst, w, deeper(depth))
		return append(dst, '}')
	case w.is(listShape):
		dst = append(dst, '[')
		for i := range w.v.Len() {
			dst = wr.item(codec.AppendComma(dst), w.item(i), deeper(depth))
		}
		return append(dst, ']')
	default:
		return append(dst, "null"...)
	}
}

// item writes a list item. One that was copied or moved starts from the JSON that it arrived as.
func (wr writer) item(dst []byte, w view, depth int) []byte {
	from := wr.originOf(w.target())
	if from == nil {
		return wr.value(dst, w, depth)
	}
	at := *from.at
	at.node = &node{raw: from.at.find().raw}
	at.depth = depth
	at.copies = wr.at.copies + 1
	wr.differ.value(&at, from.view, w)
	return at.node.appendTo(dst)
}

// originOf returns the old item that w is, or nil if w is new.
func (wr writer) originOf(w view) *source {
	if wr.converting || !w.isStruct() {
		return nil
	}
	it := &item{view: w}
	all := wr.traceAll(it)
	from := all.origin(it).source
	switch {
	case from == nil:
		for _, suspect := range all.suspects(it) {
			wr.refuseDoubt(wr.at, suspect.at.unknown(suspect.view))
		}
		wr.written = append(wr.written, it)
	case from.at.open() == nil: // the handler's type made the item up while decoding
		return nil
	case wr.goForm && (from.at.isBelowKnown() || from.at.unknown(from.view) == nil):
		return nil // the Go form is all there is to the item
	case wr.at.copies == shallow: // each copy reads all that is below it, which would take quadratic time
		refuse("edit nested items in place",
			"%s: more than %d items were moved or copied inside one another", wr.at, shallow)
	case from.at.custom && !agrees(from.at.node, from.view):
		refuse("use a plain slice",
			"%s: the handler's type drops or reorders items as it decodes them, so they cannot be copied",
			from.at.parent)
	}
	return from
}

func (wr writer) fields(dst []byte, w view, depth int) []byte {
	for i := range w.s.fields {
		f := &w.s.fields[i]
		m := f.of(w)
		// omitempty has no effect on a struct, but says that a mutator need not set it.
		if f.OmitEmpty && m.v.Kind() == reflect.Struct && !wr.converting && m.v.IsZero() {
			continue
		}
		if value, ok := m.encoded(); ok {
			dst = append(codec.AppendComma(dst), f.label...)
			dst = wr.value(dst, value, depth)
		}
	}
	return dst
}

func (wr writer) entries(dst []byte, w view, depth int) []byte {
	w = w.entries()
	if w.isNull() {
		return dst
	}
	if labels, ok := reflect.TypeAssert[map[string]string](w.v); ok {
		names := slices.AppendSeq(make([]string, 0, 8), maps.Keys(labels)) // on the stack
		slices.Sort(names)
		for _, name := range names {
			dst = codec.AppendString(appendName(dst, name), labels[name])
		}
		return dst
	}
	byName := func(a, b member) int { return strings.Compare(a.name, b.name) }
	for _, m := range slices.SortedFunc(w.members(), byName) {
		if value, ok := m.encoded(); ok {
			dst = wr.value(appendName(dst, m.name), value, depth)
		}
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	dst = codec.AppendComma(dst)
	dst = codec.AppendString(dst, name)
	return append(dst, ':')
}

func appendScalar(dst []byte, w view) []byte {
	switch v := w.v; {
	case v.Kind() == reflect.String && v.Type() != reflect.TypeFor[json.Number]():
		return codec.AppendString(dst, v.String())
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case v.CanInt():
		return strconv.AppendInt(dst, v.Int(), 10)
	case v.Kind() == reflect.String: // a json.Number
		return append(dst, asStored(must(json.Marshal(v.Interface())))...)
	default:
		return append(dst, must(json.Marshal(v.Interface()))...)
	}
}
