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
	return slices.DeleteFunc(slices.Clone(all), func(f Field) bool {
		return slices.ContainsFunc(all, f.isHiddenBy)
	})
}

// isHiddenBy applies encoding/json's rule for fields of one key: the one that is
// embedded least deeply wins, or else the tagged one, or else neither.
func (f Field) isHiddenBy(rival Field) bool {
	if rival.Key != f.Key || slices.Equal(rival.Index, f.Index) {
		return false
	}
	if len(rival.Index) != len(f.Index) {
		return len(rival.Index) < len(f.Index)
	}
	return rival.tagged || !f.tagged
}

// A tag's name ends at a comma. Before a quote or a backslash, only an identifier counts.
var tagName = regexp.MustCompile("^(?:([^,\\\\'\"`]*)(?:,|$)|([\\pL_][\\pL\\pN_]*))")

func collectFields(t reflect.Type, at []int, embedding []reflect.Type) (fields []Field) {
	for f := range t.Fields() {
		target := f.Type
		if target.Kind() == reflect.Pointer && target.Name() == "" {
			target = target.Elem()
		}
		isStruct := target.Kind() == reflect.Struct
		if f.Tag.Get("json") == "-" || !f.IsExported() && (!f.Anonymous || !isStruct) {
			continue
		}
		f.Index = append(slices.Clip(at), f.Index...)
		field := readTag(f, target)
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

// readTag returns f with the options of its json tag. target is f's type without its pointer.
func readTag(f reflect.StructField, target reflect.Type) Field {
	tag := f.Tag.Get("json")
	options := strings.Split(tag, ",")[1:]
	isScalar := target.Kind() == reflect.String || target.Kind() <= reflect.Float64
	field := Field{
		StructField: f,
		OmitEmpty:   slices.Contains(options, "omitempty"),
		OmitZero:    slices.Contains(options, "omitzero"),
		Quoted:      slices.Contains(options, "string") && isScalar,
		AnyCase:     slices.Contains(options, "case:ignore"),
		Embed:       slices.Contains(options, "embed"),
	}
	if found := tagName.FindStringSubmatch(tag); found != nil {
		field.Key = found[1] + found[2]
	}
	field.tagged = field.Key != ""
	return field
}

func plainFields(t reflect.Type) map[string][]int {
	if t.Kind() != reflect.Struct || DecodesItself(t) {
		return nil
	}
	indexes := map[string][]int{}
	zero := reflect.New(t).Elem()
	for _, f := range Fields(t) {
		v, err := zero.FieldByIndexErr(f.Index)
		if err != nil || !v.CanSet() { // an embedded pointer would have to be allocated first
			return nil
		}
		if f.Key == "" || f.Quoted || f.AnyCase || strings.Contains(f.Tag.Get("json"), ",format:") {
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
