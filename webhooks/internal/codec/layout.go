package codec

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A layout says where the parts of a JSON value go in a Go type, and how many
// bytes that allocates. A nil layout is a value that the decoder skips.
type layout struct {
	goType  reflect.Type // without its pointers
	pointer bool

	fields         map[string]*layout
	keys, caseless []string // of all fields, and of those that ignore case
	entry, item    *layout  // of a map and of a list; a struct's entry takes the members that it has no field for

	own       int64 // for any value but null: what pointers lead to
	perObject int64
	perGroup  int64 // on top of that, unless the object is empty
	perEntry  int64
	perItem   int64

	custom    bool // the type decodes itself, so the rest is a guess
	wide      bool // the guess is that an item may be a struct
	quoted    bool // the "string" option
	quantity  bool // a string or a number here may be parsed as a Quantity
	recursive bool // each level of nesting may scan all that is below it again
}

// What Go's runtime allocates, rounded up.
const (
	mapHeader = 48
	mapGroup  = 8 // the fewest entries that a map has room for
	growth    = 2 // a list has room to spare, and is copied as it grows
	boxed     = 24
)

func (l *layout) takes(kind jsontext.Kind) bool {
	return kind == '{' && (l.fields != nil || l.entry != nil) || kind == '[' && l.item != nil
}

// open reports whether l takes any JSON at all, and so says nothing about it.
func (l *layout) open() bool { return l.entry == l && l.item == l }

// alone returns a Type that decodes a value of l by itself, once that is wrapped.
func (l *layout) alone() (t *Type, wrap func([]byte) []byte) {
	if !l.quoted {
		return TypeOf(l.goType), func(value []byte) []byte { return value }
	}
	holder := reflect.StructOf([]reflect.StructField{{Name: "V", Type: l.goType, Tag: `json:",string"`}})
	return TypeOf(holder), func(value []byte) []byte { return slices.Concat([]byte(`{"V":`), value, []byte(`}`)) }
}

type layouts map[reflect.Type]*layout

func (all layouts) of(t reflect.Type) *layout {
	if l := all[t]; l != nil {
		return l
	}
	l := &layout{pointer: t.Kind() == reflect.Pointer}
	all[t] = l
	for ; t.Kind() == reflect.Pointer; t = t.Elem() {
		l.own += int64(t.Elem().Size())
	}
	l.goType = t
	switch {
	case t.Kind() == reflect.Interface && t.NumMethod() == 0, t == reflect.TypeFor[unstructured.Unstructured](),
		t == reflect.TypeFor[unstructured.UnstructuredList]():
		l.own += boxed
		all.fillMap(l, reflect.TypeFor[map[string]any]())
		all.fillList(l, reflect.TypeFor[[]any]())
	case isAtom(t):
		l.quantity = isQuantity(t)
	case t.Kind() == reflect.Struct:
		all.fillStruct(l, t)
	case t.Kind() == reflect.Map:
		all.fillMap(l, t)
		l.custom = t.Key().Kind() != reflect.String || DecodesItself(t.Key())
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		all.fillList(l, t)
	}
	if DecodesItself(t) && !isTrusted(t) && !isAtom(t) {
		l.guessInside(t, all.of(reflect.TypeFor[any]()))
	}
	return l
}

func (all layouts) fillList(l *layout, t reflect.Type) {
	l.item, l.perItem = all.of(t.Elem()), growth*int64(t.Elem().Size())
}

func (all layouts) fillMap(l *layout, t reflect.Type) {
	const largestInPlace = 128
	slot, apart := int64(t.Key().Size()+t.Elem().Size()), int64(0)
	if t.Elem().Size() > largestInPlace {
		slot, apart = int64(t.Key().Size())+8, int64(t.Elem().Size())
	}
	l.entry, l.perEntry = all.of(t.Elem()), 3*slot+apart // a table that has just grown is 7/16 full
	l.perObject += mapHeader
	l.perGroup = (mapGroup - 3) * slot // the first entry pays for the rest
}

func (all layouts) fillStruct(l *layout, t reflect.Type) {
	l.fields = map[string]*layout{}
	for _, f := range reflect.VisibleFields(t) {
		if f.Anonymous && f.Type.Kind() == reflect.Pointer {
			l.perObject += int64(f.Type.Elem().Size())
		}
	}
	for _, f := range Fields(t) {
		field := all.of(f.Type)
		switch {
		case f.Key == "":
			all.fillMap(l, field.goType)
			continue
		case f.Quoted:
			field = new(*field)
			field.quoted = true
		}
		l.fields[f.Key], l.keys = field, append(l.keys, f.Key)
		if f.AnyCase {
			l.caseless = append(l.caseless, f.Key)
		}
	}
}

// guessInside is for a type that decodes itself. Most such types fill their
// fields as usual. Any other part of the value may become anything that t holds,
// or be decoded untyped first.
func (l *layout) guessInside(t reflect.Type, untyped *layout) {
	guess := new(*untyped)
	guess.goType, guess.custom, guess.entry, guess.item = t, true, guess, guess
	var widest int64
	for inner := range reachable(t) {
		guess.quantity = guess.quantity || isQuantity(inner)
		if kind := inner.Kind(); !isAtom(inner) && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) {
			widest = max(widest, int64(inner.Elem().Size()))
			guess.recursive = guess.recursive || reachable(inner.Elem())[t]
		}
	}
	guess.perObject, guess.perItem = max(guess.perObject, widest), max(guess.perItem, widest)
	guess.perGroup = max(0, guess.perGroup-widest)
	texts := new(*guess)
	texts.entry = untyped
	guess.fields = map[string]*layout{"annotations": texts, "labels": texts} // which hold no quantity
	l.custom, l.quantity, l.recursive, l.wide = true, guess.quantity, guess.recursive, widest > 0
	if l.entry == nil {
		l.entry, l.perEntry = guess, guess.perEntry
	}
	if l.item == nil {
		l.item, l.perItem = guess, guess.perItem
	}
}

// member returns where the member of this name goes. anyCase is for what a type
// may hand to encoding/json, which ignores the case of names.
func (l *layout) member(name []byte, anyCase bool) *layout {
	if field := l.fields[string(name)]; field != nil {
		return field
	}
	keys := l.caseless
	if anyCase {
		keys = l.keys
	}
	for _, key := range keys {
		if bytes.EqualFold([]byte(key), name) {
			return l.fields[key]
		}
	}
	return l.entry
}

// reachable returns t and the types in it, unexported fields too, as far as atoms.
func reachable(t reflect.Type) map[reflect.Type]bool {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		if seen[t] {
			return
		}
		if seen[t] = true; isAtom(t) {
			return
		}
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			visit(t.Elem())
		case reflect.Struct:
			for f := range t.Fields() {
				visit(f.Type)
			}
		}
	}
	visit(t)
	return seen
}

// isAtom reports whether t takes about as much memory as its text, whatever that holds.
func isAtom(t reflect.Type) bool {
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 || isQuantity(t) {
		return true
	}
	return isTrusted(t) && DecodesItself(t) && !strings.HasSuffix(t.PkgPath(), "/unstructured")
}

func isTrusted(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "k8s.io/apimachinery/") || t.PkgPath() == "time"
}

func isQuantity(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && (t.ConvertibleTo(reflect.TypeFor[resource.Quantity]()) || t == reflect.TypeFor[resource.QuantityValue]())
}
