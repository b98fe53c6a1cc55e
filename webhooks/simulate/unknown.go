package simulate

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/internal/clionly"
)

// unknownFields refuses an object for fields such as spec.containers[0].imag.
func unknownFields(paths []string) error {
	const shown = 5
	var parts []string
	for _, path := range paths[:min(len(paths), shown)] {
		parts = append(parts, fmt.Sprintf("unknown field %.256q", path))
	}
	if len(paths) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(paths)-shown))
	}
	return clionly.UnknownError(strings.Join(parts, ", "))
}

// An unknownField is the value of a field that the Go type lacks.
type unknownField struct{ value any }

// unknownIn returns value with nothing in it but each unknownField, and the maps and
// lists that lead to one. It returns nil if there is none.
func unknownIn(value any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		return unknownMembers(value, t)
	case []any:
		found := make([]any, len(value))
		for i := 0; i < len(value) && t.Kind() == reflect.Slice; i++ {
			found[i] = unknownIn(value[i], t.Elem())
		}
		if slices.ContainsFunc(found, func(item any) bool { return item != nil }) {
			return found
		}
	}
	return nil
}

func unknownMembers(members map[string]any, t reflect.Type) any {
	found := map[string]any{}
	for name, value := range members {
		memberType := typeOfMember(t, name)
		if memberType == nil {
			found[name] = unknownField{value}
		} else if inside := unknownIn(value, memberType); inside != nil {
			found[name] = inside
		}
	}
	if len(found) == 0 {
		return nil
	}
	return found
}

// typeOfMember takes a map, or a struct of the API, in which each field has a tag.
func typeOfMember(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for f := range t.Fields() {
		tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if tag == "" && f.Anonymous {
			if inlined := typeOfMember(f.Type, name); inlined != nil {
				return inlined
			}
		} else if tag == name {
			return f.Type
		}
	}
	return nil
}

// pathsOf lists the fields in what unknownIn returned.
func pathsOf(unknown map[string]any) (paths []string) {
	var visit func(at *field.Path, value any)
	visit = func(at *field.Path, value any) {
		switch value := value.(type) {
		case unknownField:
			paths = append(paths, at.String())
		case map[string]any:
			for name, member := range value {
				visit(at.Child(name), member)
			}
		case []any:
			for i, item := range value {
				visit(at.Index(i), item)
			}
		}
	}
	visit(nil, unknown)
	slices.Sort(paths)
	return paths
}

// withUnknown puts what unknownIn returned back into an encoded object.
func withUnknown(encoded []byte, unknown map[string]any) []byte {
	u, _ := decodeUntyped(encoded) // it was JSON
	graft(u.Object, unknown)
	return encode(u)
}

// graft relies on items keeping their places, as defaults only append to a list.
func graft(target, unknown any) {
	switch target := target.(type) {
	case map[string]any:
		members, _ := unknown.(map[string]any)
		for name, member := range members {
			if f, ok := member.(unknownField); ok {
				target[name] = f.value
			} else {
				graft(target[name], member)
			}
		}
	case []any:
		items, _ := unknown.([]any)
		for i := range min(len(target), len(items)) {
			graft(target[i], items[i])
		}
	}
}
