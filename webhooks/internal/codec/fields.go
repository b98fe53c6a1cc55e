package codec

import (
	"encoding"
	stdjson "encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A Field is a struct field that stands for a member of a JSON object.
type Field struct {
	// StructField's Index leads from the outermost struct.
	reflect.StructField
	// Key is the member's name. It is empty for a map that is tagged "embed",
	// which holds the members that no other field does.
	Key string
	// These are the options of the json tag. Quoted is "string", where that has an effect.
	OmitEmpty, OmitZero, Quoted, AnyCase, Embed bool

	tagged bool // Key comes from the tag
}

// Fields lists the fields that the decoder fills in a struct and in the structs
// that it embeds. The result is only to be read.
func Fields(t reflect.Type) []Field { return fieldsByType.Get(t, visibleFields) }

var fieldsByType TypeCache[[]Field]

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
		has := func(option string) bool { return slices.Contains(strings.Split(tag, ",")[1:], option) }
		field := Field{
			StructField: f, OmitEmpty: has("omitempty"), OmitZero: has("omitzero"), AnyCase: has("case:ignore"), Embed: has("embed"),
			Quoted: has("string") && (target.Kind() == reflect.String || target.Kind() <= reflect.Float64),
		}
		if found := tagName.FindStringSubmatch(tag); found != nil {
			field.Key = found[1] + found[2]
		}
		field.tagged = field.Key != ""
		embedded := !field.tagged && (f.Anonymous && isStruct || field.Embed)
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

func plainFields(t reflect.Type) map[string][]int {
	if t.Kind() != reflect.Struct || DecodesItself(t) {
		return nil
	}
	indexes, zero := map[string][]int{}, reflect.New(t).Elem()
	for _, f := range Fields(t) {
		// An embedded pointer would have to be allocated first.
		if v, err := zero.FieldByIndexErr(f.Index); err != nil || !v.CanSet() || f.Key == "" || f.Quoted || f.AnyCase || strings.Contains(f.Tag.Get("json"), ",format:") {
			return nil
		}
		indexes[f.Key] = f.Index
	}
	return indexes
}

// DecodesItself reports whether t has a method that the decoder calls in place of filling it.
func DecodesItself(t reflect.Type) bool {
	return implements[stdjson.Unmarshaler](t) || implements[json.UnmarshalerFrom](t) || implements[encoding.TextUnmarshaler](t)
}

// EncodesItself is the same for the encoder.
func EncodesItself(t reflect.Type) bool {
	return implements[stdjson.Marshaler](t) || implements[json.MarshalerTo](t) || implements[encoding.TextMarshaler](t)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
