package patch

import (
	"bytes"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
)

// same reports whether a and b encode to equal JSON. One of them must be free
// of cycles, as every decoded value is.
func same(a, b view) bool {
	if a.s == b.s && a.s != nil {
		switch a.s.kind {
		case scalarShape:
			return sameScalar(a.v, b.v)
		case structShape:
			return sameFields(a, b)
		case pointerShape:
			if !a.v.IsNil() && !b.v.IsNil() {
				return same(view{a.v.Elem(), a.s.elem}, view{b.v.Elem(), b.s.elem})
			}
		case opaqueShape:
			if reflect.DeepEqual(a.receiver(), b.receiver()) {
				return true
			}
		case interfaceShape:
			return sameUntyped(a.v.Interface(), b.v.Interface())
		}
	}
	return sameResolved(a.resolve(), b.resolve())
}

func sameResolved(a, b view) bool {
	switch {
	case a.isNull() || b.isNull():
		return a.isNull() && b.isNull()
	case a.s.kind != b.s.kind:
		return false
	case a.is(structShape):
		return sameFields(a, b)
	case a.is(mapShape):
		return sameEntries(a, b)
	case a.is(listShape):
		n := a.v.Len()
		if n != b.v.Len() {
			return false
		}
		for i := range n {
			if !same(a.item(i), b.item(i)) {
				return false
			}
		}
		return true
	case a.v.Type() == b.v.Type():
		return sameScalar(a.v, b.v)
	default:
		return bytes.Equal(appendScalar(nil, a), appendScalar(nil, b))
	}
}

func sameScalar(a, b reflect.Value) bool {
	if a.Kind() == reflect.String {
		return a.String() == b.String()
	}
	return a.Equal(b)
}

func sameFields(a, b view) bool {
	for i := range a.s.fields {
		f := &a.s.fields[i]
		if len(f.index) == 1 && plainlySame(f.shape.kind, a.v.Field(f.index[0]), b.v.Field(f.index[0])) {
			continue
		}
		x, inA := f.in(a)
		y, inB := f.in(b)
		if inA != inB || inA && !same(x, y) {
			return false
		}
	}
	return true
}

// plainlySame settles most fields of an API type, which are scalars or unset.
func plainlySame(kind shapeKind, a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return a.IsNil() && b.IsNil()
	default:
		return kind == scalarShape && sameScalar(a, b)
	}
}

func sameEntries(a, b view) bool {
	if a.v.Len() != b.v.Len() {
		return false
	}
	if x, ok := reflect.TypeAssert[map[string]string](a.v); ok {
		y, _ := reflect.TypeAssert[map[string]string](b.v)
		return maps.Equal(x, y)
	}
	for entry := a.v.MapRange(); entry.Next(); {
		other := b.v.MapIndex(entry.Key())
		if !other.IsValid() || !same(view{entry.Value(), a.s.elem}, view{other, b.s.elem}) {
			return false
		}
	}
	return true
}

// sameUntyped is same without the cost of reflection, for Unstructured.
func sameUntyped(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		if y, ok := b.(map[string]any); ok {
			return (x == nil) == (y == nil) && maps.EqualFunc(x, y, sameUntyped)
		}
	case []any:
		if y, ok := b.([]any); ok {
			return (x == nil) == (y == nil) && slices.EqualFunc(x, y, sameUntyped)
		}
	case nil, string, bool, int64, float64:
		if a == b {
			return true
		}
	}
	return sameResolved(held(a).resolve(), held(b).resolve())
}

func held(v any) view { return viewOf(&v) }

// A hasher digests values such that the same values have equal digests. Its
// seed is random, so that no object can be built to collide.
type hasher struct {
	seed    maphash.Seed
	scratch []byte
}

func (h *hasher) mix(a, b uint64) uint64 {
	return maphash.Comparable(h.seed, [2]uint64{a, b})
}

func (h *hasher) scalar(w view) uint64 {
	h.scratch = appendValue(h.scratch[:0], w, 0)
	return maphash.Bytes(h.seed, h.scratch)
}

func (h *hasher) digest(w view, depth int) (sum uint64) {
	switch w = w.resolve(); {
	case w.isObject():
		sum = h.mix(0, 0) // not that of an empty list
		for name, value := range w.members() {
			sum += h.mix(maphash.String(h.seed, name), h.digest(value, deeper(depth)))
		}
	case w.is(listShape):
		for i := range w.v.Len() {
			sum = h.mix(sum, h.digest(w.item(i), deeper(depth)))
		}
	default:
		sum = h.scalar(w)
	}
	return sum
}

// values returns the sorted set of the scalars in w, each digested with the
// names that lead to it.
func (h *hasher) values(w view) []uint64 {
	set := h.appendValues(nil, w, 0, 0)
	if len(set) == 0 {
		return []uint64{0} // empty items are alike
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func (h *hasher) appendValues(set []uint64, w view, path uint64, depth int) []uint64 {
	switch w = w.resolve(); {
	case w.isObject():
		for name, value := range w.members() {
			// Two items are not alike for leaving the same fields unset.
			if w.is(mapShape) || !value.v.IsZero() {
				set = h.appendValues(set, value, h.mix(path, maphash.String(h.seed, name)), deeper(depth))
			}
		}
	case w.is(listShape):
		for i := range w.v.Len() {
			set = h.appendValues(set, w.item(i), h.mix(path, 0), deeper(depth))
		}
	default:
		set = append(set, h.mix(path, h.scalar(w)))
	}
	return set
}

// hides reports whether raw holds members or items that w, its view, does not.
func hides(raw *node, w view) bool {
	raw.open(nil, true)
	if len(raw.children) == 0 {
		return false
	}
	w = w.resolve()
	if raw.isArray() && (!w.is(listShape) || w.v.Len() < len(raw.children)) {
		return true
	}
	for i := range raw.children {
		child := &raw.children[i]
		if child.raw == nil {
			continue
		}
		value, seen := w.member(string(child.name))
		if raw.isArray() {
			value, seen = w.item(i), true
		}
		if !seen || hides(child, value) {
			return true
		}
	}
	return false
}
