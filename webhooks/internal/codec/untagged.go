package codec

import (
	"reflect"
	"strings"
)

// Untagged returns the path to a field of t that encoding/json would fill, ignoring
// case, but that stays empty here because no json tag names its key.
//
// It does not look into a type that decodes itself. Nor does it look into a field
// whose type has a generated DeepCopyInto: that type defines its API, keys and all.
func Untagged(t reflect.Type) (path []string) { return untagged(t, "", map[reflect.Type]bool{}) }

func untagged(t reflect.Type, key string, seen map[reflect.Type]bool) []string {
	if seen[t] || DecodesItself(t) || len(seen) > 0 && isGenerated(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return untagged(t.Elem(), key, seen)
	case reflect.Struct:
		// Embedded without a key, it would look for the labels beside the spec.
		if f, ok := t.FieldByName("ObjectMeta"); ok && key != "metadata" && strings.Split(f.Tag.Get("json"), ",")[0] == "" {
			return []string{f.Name}
		}
		for _, f := range Fields(t) {
			if f.Key != "" && !f.tagged {
				return []string{f.Name}
			}
			if rest := untagged(f.Type, f.Key, seen); rest != nil {
				return append([]string{f.Name}, rest...)
			}
		}
	}
	return nil
}

// isGenerated tells t's own DeepCopyInto from one that it gets by embedding.
func isGenerated(t reflect.Type) bool {
	method, ok := reflect.PointerTo(t).MethodByName("DeepCopyInto")
	return ok && method.Type.NumIn() == 2 && method.Type.In(1) == reflect.PointerTo(t)
}
