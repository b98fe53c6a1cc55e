package patch

import (
	"reflect"
	"unsafe"
)

// The handler's copy of an object shares the bytes of its strings with the original,
// and a string that was computed does not. That tells where an item came from; a
// number leaves no such trace.

// traces reports whether the equal values a and b hold a string that has one origin,
// and whether they hold any other value.
func traces(a, b view) (copied, other bool) {
	add := func(a, b view) {
		c, o := traces(a, b)
		copied, other = copied || c, other || o
	}
	switch a, b = a.resolve(), b.resolve(); {
	case a.isNull():
	case a.isObject():
		for name, value := range a.members() {
			if counterpart, _ := b.member(name); !value.v.IsZero() {
				add(value, counterpart)
			}
		}
	case a.is(listShape):
		for i := range a.v.Len() {
			add(a.item(i), b.item(i))
		}
	default:
		copied = a.v.Kind() == reflect.String && b.v.Kind() == reflect.String && a.v.Pointer() == b.v.Pointer()
		other = !copied
	}
	return copied, other
}

// An address is only compared. Being a pointer, it keeps another string from getting it.
type address = unsafe.Pointer

// stringOwners maps the address of a string to the item that has it, or to
// unmatched if several do.
type stringOwners map[address]int

func ownersOf(items []item) stringOwners {
	owners := stringOwners{}
	for i := range items {
		eachString(items[i].view, 0, func(at address) {
			if owner, seen := owners[at]; !seen {
				owners[at] = i
			} else if owner != i {
				owners[at] = unmatched
			}
		})
	}
	return owners
}

// pointOnlyAt reports whether w has a string of that item alone, and none of another alone.
func (o stringOwners) pointOnlyAt(item int, w view) bool {
	var own, foreign bool
	eachString(w, 0, func(at address) {
		if owner, known := o[at]; known && owner != unmatched {
			own, foreign = own || owner == item, foreign || owner != item
		}
	})
	return own && !foreign
}

func eachString(w view, depth int, visit func(at address)) {
	switch w = w.resolve(); {
	case w.isObject():
		for _, value := range w.members() {
			eachString(value, deeper(depth), visit)
		}
	case w.is(listShape):
		for i := range w.v.Len() {
			eachString(w.item(i), deeper(depth), visit)
		}
	case w.is(scalarShape) && w.v.Kind() == reflect.String && w.v.Len() > 1: // Go shares all shorter ones
		visit(w.v.UnsafePointer())
	}
}
