package codec

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A reach is a Go type and all the types that decoding into it may fill.
type reach struct {
	types map[reflect.Type]bool
	// cyclic says that one of the types contains itself.
	cyclic bool
}

func reachOf(t reflect.Type) reach {
	r := reach{types: map[reflect.Type]bool{}}
	visiting := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		r.cyclic = r.cyclic || visiting[t]
		if r.types[t] {
			return
		}
		r.types[t] = true
		visiting[t] = true
		for _, inner := range partsOf(t) {
			visit(inner)
		}
		visiting[t] = false
	}
	visit(t)
	return r
}

// partsOf returns the types directly inside t. A type that decodes itself may fill unexported fields too.
func partsOf(t reflect.Type) (parts []reflect.Type) {
	switch {
	case isAtom(t):
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice, t.Kind() == reflect.Array, t.Kind() == reflect.Map:
		parts = append(parts, t.Elem())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if f.IsExported() || f.Anonymous || DecodesItself(t) {
				parts = append(parts, f.Type)
			}
		}
	}
	return parts
}

func (r reach) has(test func(reflect.Type) bool) bool {
	for t := range r.types {
		if test(t) {
			return true
		}
	}
	return false
}

// isAtom reports whether t takes about as much memory as its text, whatever that holds.
func isAtom(t reflect.Type) bool {
	isBytes := t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
	isUnstructured := strings.HasSuffix(t.PkgPath(), "/unstructured")
	return isBytes || isQuantity(t) || isWellKnown(t) && DecodesItself(t) && !isUnstructured
}

// hasOwnDecoder reports whether t is decoded by code that this package knows nothing about.
func hasOwnDecoder(t reflect.Type) bool { return DecodesItself(t) && !isWellKnown(t) && !isAtom(t) }

func isWellKnown(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "k8s.io/apimachinery/") || t.PkgPath() == "time"
}

func isQuantity(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	return t.ConvertibleTo(reflect.TypeFor[resource.Quantity]()) || t == reflect.TypeFor[resource.QuantityValue]()
}
