package patch

import "reflect"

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

// stringOwners finds the item that has a string, by the address of its bytes.
type stringOwners map[uintptr]stringOwner

type stringOwner struct {
	item int           // unmatched: several have it
	text reflect.Value // held, so that no other string gets the address
}

func ownersOf(items []item) stringOwners {
	owners := stringOwners{}
	for i := range items {
		eachString(items[i].view, 0, func(text reflect.Value) {
			if owner, seen := owners[text.Pointer()]; !seen {
				owners[text.Pointer()] = stringOwner{i, text}
			} else if owner.item != i {
				owners[text.Pointer()] = stringOwner{unmatched, text}
			}
		})
	}
	return owners
}

// pointOnlyAt reports whether w has a string of that item alone, and none of another alone.
func (o stringOwners) pointOnlyAt(item int, w view) bool {
	var own, foreign bool
	eachString(w, 0, func(text reflect.Value) {
		if owner, known := o[text.Pointer()]; known && owner.item != unmatched {
			own, foreign = own || owner.item == item, foreign || owner.item != item
		}
	})
	return own && !foreign
}

func eachString(w view, depth int, visit func(reflect.Value)) {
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
		visit(w.v)
	}
}
