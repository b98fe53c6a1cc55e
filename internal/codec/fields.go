package codec

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Field is a struct field that stands for a member of a JSON object.
type Field struct {
	// StructField's Index leads from the outermost struct.
	reflect.StructField
	// Key is the member's name. It is empty for a map that is tagged "embed",
	// which holds the members that no other field does.
	Key     string
	Options []string // of the json tag

	tagged bool // Key comes from the tag
}

// Fields lists the fields that the decoder fills in a struct and in the structs
// that it embeds. The result is only to be read.
func Fields(t reflect.Type) []Field {
	fields, ok := fieldsByType.Load(t)
	if !ok {
		fields, _ = fieldsByType.LoadOrStore(t, visibleFields(t))
	}
	return fields.([]Field)
}

var fieldsByType sync.Map // reflect.Type to []Field

func visibleFields(t reflect.Type) []Field {
	all := collectFields(t, nil, []reflect.Type{t})
	// Of one name, the field that is embedded least deeply wins, or else the tagged one.
	return slices.DeleteFunc(slices.Clone(all), func(f Field) bool {
		return slices.ContainsFunc(all, func(rival Field) bool {
			if rival.Key != f.Key || slices.Equal(rival.Index, f.Index) {
				return false
			}
			return len(rival.Index) < len(f.Index) || len(rival.Index) == len(f.Index) && (rival.tagged || !f.tagged)
		})
	})
}

// A tag's name ends at a comma. Before a quote or a backslash, only an identifier counts.
var tagName = regexp.MustCompile("^(?:([^,\\\\'\"`]*)(?:,|$)|([\\pL_][\\pL\\pN_]*))")

func collectFields(t reflect.Type, at []int, embedding []reflect.Type) (fields []Field) {
	for f := range t.Fields() {
		target := f.Type
		if target.Kind() == reflect.Pointer && target.Name() == "" {
			target = target.Elem()
		}
		tag, isStruct := f.Tag.Get("json"), target.Kind() == reflect.Struct
		if tag == "-" || !f.IsExported() && (!f.Anonymous || !isStruct) {
			continue
		}
		f.Index = append(slices.Clip(at), f.Index...)
		parts := strings.Split(tag, ",")
		field := Field{StructField: f, Options: parts[1:]}
		if found := tagName.FindStringSubmatch(tag); found != nil {
			field.Key = found[1] + found[2]
		}
		field.tagged = field.Key != ""
		embedded := !field.tagged && (f.Anonymous && isStruct || slices.Contains(field.Options, "embed"))
		if embedded && isStruct {
			if !slices.Contains(embedding, target) {
				fields = append(fields, collectFields(target, f.Index, append(slices.Clip(embedding), target))...)
			}
			continue
		}
		if !field.tagged && (!embedded || target.Kind() != reflect.Map) {
			field.Key = f.Name
		}
		fields = append(fields, field)
	}
	return fields
}
