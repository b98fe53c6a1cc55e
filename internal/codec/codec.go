// Package codec reads and writes JSON with the meaning that the API server's
// codec gives it: case-sensitive keys, and int64 for whole numbers inside any.
package codec

import (
	stdjson "encoding/json"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	// lenient is encoding/json's behaviour, but for the case of keys. It scans
	// its input twice, and puts up with malformed struct tags.
	lenient = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.MatchCaseInsensitiveNames(false))

	// onePass gives the same values in one scan, and errors that say where.
	onePass = json.JoinOptions(lenient, jsonv1.ReportErrorsWithLegacySemantics(false))

	unsorted = json.JoinOptions(onePass, json.Deterministic(false))
)

// Unmarshal decodes data into one of the library's own types, which hold no
// any. After an error, v has what came before the error.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v, onePass)
}

// Marshal encodes one of the library's own types.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, onePass)
}

// AppendString appends s as a JSON string, with U+FFFD for invalid UTF-8.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // the error only reports the replacement
	return dst
}

// A Type decodes objects into a Go type that a user chose. Types with equal
// Go fields are interchangeable.
type Type struct {
	Go    reflect.Type
	extra []json.Options
}

// TypeFor returns the Type for T.
func TypeFor[T any]() *Type { return TypeOf(reflect.TypeFor[T]()) }

// TypeOf returns the Type for a Go type.
func TypeOf(goType reflect.Type) *Type {
	t := &Type{Go: goType}
	// Unmarshalers cost a look-up for every value, so most types go without.
	if holdsUntyped(t.Go, map[reflect.Type]bool{}) {
		t.extra = []json.Options{json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalUntyped))}
	}
	return t
}

// Read decodes the next value of a decoder that Unmarshal made, and returns a
// pointer to it. Its errors are not final: Decode has the last word.
func (t *Type) Read(dec *jsontext.Decoder) (any, error) {
	v, target := t.allocate()
	return v, json.UnmarshalDecode(dec, target, t.extra...)
}

// Decode returns a pointer to the value of data, or a *MisfitError.
func (t *Type) Decode(data []byte) (any, error) {
	v, err := t.decode(data, onePass)
	if err == nil {
		return v, nil
	}
	if v, lenientErr := t.decode(data, lenient); lenientErr == nil {
		return v, nil
	}
	return nil, NewMisfitError(err)
}

// Encode is encoding/json's Marshal, but with the keys of maps in any order.
func (t *Type) Encode(v any) ([]byte, error) {
	if t.extra == nil { // or it may hold a json.Number
		if data, err := json.Marshal(v, unsorted); err == nil {
			return data, nil
		}
	}
	return stdjson.Marshal(v)
}

func (t *Type) decode(data []byte, options json.Options) (any, error) {
	v, target := t.allocate()
	return v, json.Unmarshal(data, target, append([]json.Options{options}, t.extra...)...)
}

func (t *Type) allocate() (v, target any) {
	v = reflect.New(t.Go).Interface()
	if u, ok := v.(*unstructured.Unstructured); ok {
		return v, &u.Object // its UnmarshalJSON scans the object several times
	}
	return v, v
}

func holdsUntyped(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return t.NumMethod() == 0
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsUntyped(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if (f.IsExported() || f.Anonymous) && holdsUntyped(f.Type, seen) {
				return true
			}
		}
	}
	return t == reflect.TypeFor[stdjson.Number]()
}
