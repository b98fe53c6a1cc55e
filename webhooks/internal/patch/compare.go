package patch

import (
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// untouched reports whether b is a plain copy of a, down to the addresses of its
// strings. Values that are not may still be equal. a must be free of cycles.
func untouched(a, b view) bool {
	if a.s != b.s && (a.isNull() || b.isNull() || a.v.Type() != b.v.Type()) {
		return false
	}
	return a.isNull() || a.s.untouched(a.v, b.v)
}

func (s *shape) untouched(a, b reflect.Value) bool {
	switch s.kind {
	case scalarShape:
		if a.Kind() == reflect.String {
			return a.Len() == b.Len() && a.Pointer() == b.Pointer()
		}
		return a.Equal(b)
	case pointerShape:
		return a.IsNil() == b.IsNil() && (a.IsNil() || s.elem.untouched(a.Elem(), b.Elem()))
	case structShape:
		for i := range s.fields {
			if !s.fields[i].untouched(a, b) {
				return false
			}
		}
		return s.rest == nil || s.rest.untouched(a, b)
	case listShape:
		if a.Len() != b.Len() {
			return false
		}
		for i := range a.Len() {
			if !s.elem.untouched(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return a.Kind() == reflect.Array || a.IsNil() == b.IsNil()
	case mapShape:
		return a.Len() == b.Len() && a.IsNil() == b.IsNil() && (a.Len() == 0 || s.untouchedEntries(a, b))
	case interfaceShape:
		return sameUntyped(a.Interface(), b.Interface())
	default:
		return sameOpaque(a, b)
	}
}

func sameOpaque(a, b reflect.Value) bool {
	if !a.CanInterface() {
		return false
	}
	if x, ok := reflect.TypeAssert[resource.Quantity](a); ok { // the commonest by far
		if y, _ := reflect.TypeAssert[resource.Quantity](b); x == y {
			return true
		}
	}
	if a.CanAddr() && b.CanAddr() { // an interface would hold a copy
		a, b = a.Addr(), b.Addr()
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// untouched compares one field of the structs a and b.
func (f *field) untouched(a, b reflect.Value) bool {
	for depth, i := range f.Index {
		a, b = a.Field(i), b.Field(i)
		switch a.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			if a.IsNil() || b.IsNil() { // as most fields of an API type are
				return a.IsNil() && b.IsNil()
			}
			if depth < len(f.Index)-1 {
				a, b = a.Elem(), b.Elem()
			}
		}
	}
	return f.shape.untouched(a, b)
}

func (s *shape) untouchedEntries(a, b reflect.Value) bool {
	if x, ok := reflect.TypeAssert[map[string]string](a); ok {
		y, _ := reflect.TypeAssert[map[string]string](b)
		return maps.Equal(x, y)
	}
	key := reflect.New(a.Type().Key()).Elem()
	value := reflect.New(a.Type().Elem()).Elem()
	for e := a.MapRange(); e.Next(); {
		key.SetIterKey(e)
		value.SetIterValue(e)
		if other := b.MapIndex(key); !other.IsValid() || !s.elem.untouched(value, other) {
			return false
		}
	}
	return true
}

// sameUntyped spares Unstructured the cost of reflection.
func sameUntyped(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && (x == nil) == (y == nil) && maps.EqualFunc(x, y, sameUntyped)
	case []any:
		y, ok := b.([]any)
		return ok && (x == nil) == (y == nil) && slices.EqualFunc(x, y, sameUntyped)
	case nil, string, bool, int64, float64:
		return a == b
	default:
		return reflect.DeepEqual(a, b)
	}
}

// A hasher gives equal digests to values of any types that encode to equal JSON.
// Its seed is random, so that no object can be built to collide.
type hasher struct {
	seed    maphash.Seed
	scratch []byte
	lists   map[listID]uint64 // a cache, or a list would be digested again for each list around it
}

type listID struct {
	items  any // the address of the first item
	length int
	shape  *shape
}

func (h *hasher) equal(a, b view) bool { return h.digest(a, 0) == h.digest(b, 0) }

func (h *hasher) mix(a, b uint64) uint64 { return maphash.Comparable(h.seed, [2]uint64{a, b}) }

func (h *hasher) digest(w view, depth int) (sum uint64) {
	w = w.resolve()
	switch {
	case w.isNull():
		return 1
	case w.is(opaqueShape):
		return rand.Uint64() // what has no JSON equals nothing
	case w.isObject():
		for m := range w.members() {
			if value, ok := m.encoded(); ok {
				sum += h.mix(maphash.String(h.seed, m.name), h.digest(value, deeper(depth)))
			}
		}
		return h.mix(sum, 2)
	case w.is(listShape):
		return h.digestList(w, deeper(depth))
	default:
		h.scratch = appendScalar(h.scratch[:0], w)
		return maphash.Bytes(h.seed, h.scratch)
	}
}

func (h *hasher) digestList(w view, depth int) (sum uint64) {
	if w.v.Kind() == reflect.Slice && w.s.elem.kind != scalarShape {
		id := listID{w.v.UnsafePointer(), w.v.Len(), w.s}
		if known, ok := h.lists[id]; ok {
			return known
		}
		if h.lists == nil {
			h.lists = map[listID]uint64{}
		}
		defer func() { h.lists[id] = sum }()
	}
	for i := range w.v.Len() {
		sum = h.mix(sum, h.digest(w.item(i), depth))
	}
	return h.mix(sum, 3)
}
