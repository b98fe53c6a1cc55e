package codec

import "reflect"

// What Go's runtime allocates, in bytes and on average.
const (
	perItem   = 64  // a place in a list, with room to spare
	perMember = 96  // a place in a map
	perObject = 200 // a small map, or the struct behind a pointer
	perLevel  = 4 << 10
)

// weights say what a JSON value may cost on top of its place, wherever in a Go type it
// goes. In a Pod, each {} in a list counts as a container, since that is the widest item.
type weights struct {
	// item is for an object, a list or a null in a list, and entry for an object or a
	// null that is a member of an object.
	item, entry int64
	// scalarItem and scalarEntry are for all other values. A scalar fills no struct, unless
	// that decodes itself, but some decoders make the struct and go on.
	scalarItem, scalarEntry int64
	// level is the stack that a level of nesting takes, to decode, copy and compare.
	// It is zero for a type that only goes so deep.
	level int64
	// rescans says that each level may read all the text below it again.
	rescans bool
}

func weightsOf(r reach) weights {
	w := weights{
		item:        max(perObject, r.widest(reflect.Slice, anyType)),
		entry:       max(perObject, r.widest(reflect.Map, anyType)),
		scalarItem:  r.widest(reflect.Slice, hasOwnDecoder),
		scalarEntry: r.widest(reflect.Map, hasOwnDecoder),
	}
	for t := range r.types {
		if hasOwnDecoder(t) {
			inside := reachOf(t)
			w.scalarItem = max(w.scalarItem, inside.widest(reflect.Slice, anyType))
			w.rescans = w.rescans || inside.cyclic
		}
	}
	if r.cyclic || r.has(isUntyped) || r.has(hasOwnDecoder) {
		w.level = perLevel
	}
	return w
}

// goingOn returns the weights for a decoder that goes on past a value that does not fit.
func (w weights) goingOn() weights {
	w.scalarItem = w.item
	w.scalarEntry = max(w.scalarEntry, w.entry-perObject)
	return w
}

func anyType(reflect.Type) bool { return true }

// widest returns the most that an element of a slice, or of a map, takes, among those whose type counts.
func (r reach) widest(kind reflect.Kind, counts func(reflect.Type) bool) (widest int64) {
	for t := range r.types {
		if t.Kind() != kind {
			continue
		}
		element := t.Elem()
		size := int64(element.Size())
		if kind == reflect.Slice {
			size += size / 2 // a slice has room to spare, and is copied as it grows
		}
		if element.Kind() == reflect.Pointer {
			element = element.Elem()
			size += int64(element.Size())
		}
		if counts(element) {
			widest = max(widest, size)
		}
	}
	return widest
}

// ofLevel returns what a level of nesting costs in data. Counting text that is read
// again makes the limit on size one on time, too.
func (w weights) ofLevel(data []byte) int64 {
	if w.rescans {
		return w.level + int64(len(data))/8
	}
	return w.level
}
