// Package codec reads and writes JSON with the meaning that the API server's
// codec gives it: case-sensitive keys, and int64 for whole numbers inside any.
package codec

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"strings"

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

// AppendComma appends a comma, unless dst has just opened an object or an array.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// A Type decodes objects into a Go type that a user chose. There is one for each
// Go type.
type Type struct {
	Go reflect.Type
	// MayKeepInput says that Read must not be given memory that will be reused.
	MayKeepInput bool
	Identity     Identity
	// PlainFields has the index of each member's field, if decoding those one by one
	// comes to the same as decoding the whole. Otherwise it is nil.
	PlainFields map[string][]int

	extra   []json.Options
	layout  *layout
	ceiling ceiling
}

var types TypeCache[*Type]

// TypeFor returns the Type for T.
func TypeFor[T any]() *Type { return TypeOf(reflect.TypeFor[T]()) }

// TypeOf returns the Type for a Go type.
func TypeOf(goType reflect.Type) *Type { return types.Get(goType, newType) }

func newType(goType reflect.Type) *Type {
	t := &Type{Go: goType, MayKeepInput: holds(goType, mayKeepInput, map[reflect.Type]bool{}), layout: layouts{}.of(goType)}
	t.Identity, t.ceiling, t.PlainFields = identify(goType), ceilingOf(t.layout), plainFields(goType)
	// Unmarshalers cost a look-up for every value, so most types go without.
	switch {
	case holds(t.Go, isNamedAny, map[reflect.Type]bool{}):
		t.extra = []json.Options{json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalUntyped))}
	case holds(t.Go, isUntyped, map[reflect.Type]bool{}):
		t.extra = []json.Options{json.WithUnmarshalers(json.JoinUnmarshalers(untypedFor[any](), untypedFor[stdjson.Number]()))}
	}
	return t
}

// Read decodes the next value of a decoder that Unmarshal made, and returns a
// pointer to it. It knows no limits, so the input's Bound must be within
// MaxDecoded. Its errors are not final: Decode has the last word.
func (t *Type) Read(dec *jsontext.Decoder) (any, error) {
	v, target := t.allocate()
	return v, t.ReadInto(dec, target)
}

// ReadInto is like Read for a pointer to one of the type's fields.
func (t *Type) ReadInto(dec *jsontext.Decoder, field any) error {
	return json.UnmarshalDecode(dec, field, t.extra...)
}

// Decode returns a pointer to the value of data, or a *MisfitError. What would
// take too much time or memory does not fit.
func (t *Type) Decode(data []byte) (any, error) {
	if t.Bound(data) > MaxDecoded {
		if misfits := t.survey(data, measuring).misfits; misfits != nil {
			return nil, misfits[0]
		}
	}
	if t.MayKeepInput {
		data = bytes.Clone(data)
	}
	v, err := t.decode(data, onePass)
	if err == nil {
		return v, nil
	}
	// The lenient decoder goes on past a misfit, at a cost for each, so it gets none.
	if misfits := t.survey(data, explaining).misfits; misfits != nil {
		return nil, misfits[0]
	}
	if v, lenientErr := t.decode(data, lenient); lenientErr == nil {
		return v, nil
	}
	return nil, NewMisfitError(err)
}

func (t *Type) decode(data []byte, options json.Options) (any, error) {
	v, target := t.allocate()
	return v, json.Unmarshal(data, target, append([]json.Options{options}, t.extra...)...)
}

// New returns a pointer to the zero value.
func (t *Type) New() any { return reflect.New(t.Go).Interface() }

func (t *Type) allocate() (v, target any) {
	v = t.New()
	if u, ok := v.(*unstructured.Unstructured); ok {
		return v, &u.Object // its UnmarshalJSON scans the object several times
	}
	return v, v
}

func isUntyped(t reflect.Type) bool {
	return t.Kind() == reflect.Interface && t.NumMethod() == 0 || t == reflect.TypeFor[stdjson.Number]()
}

// isNamedAny reports whether only an unmarshaler for every type can catch t.
func isNamedAny(t reflect.Type) bool {
	return t.Kind() == reflect.Interface && t.NumMethod() == 0 && t != reflect.TypeFor[any]()
}

// mayKeepInput trusts only Kubernetes and the standard library to copy what
// their UnmarshalJSON and UnmarshalText methods are given.
func mayKeepInput(t reflect.Type) bool {
	pkg := t.PkgPath()
	return !strings.HasPrefix(pkg, "k8s.io/") && pkg != "time" && !strings.HasPrefix(pkg, "encoding/json") && DecodesItself(t)
}

// holds reports whether decoding into t can reach a type that passes test.
func holds(t reflect.Type, test func(reflect.Type) bool, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return test(t) || holds(t.Elem(), test, seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if (f.IsExported() || f.Anonymous) && holds(f.Type, test, seen) {
				return true
			}
		}
	}
	return test(t)
}
