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
	// lenient is encoding/json's behaviour, but for the case of keys. It scans its
	// input twice, puts up with malformed struct tags, and goes on past a misfit.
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

	weights     weights
	hasQuantity bool
	// sloppy says that only the lenient decoder puts up with the type's struct tags.
	sloppy bool
	// extra are the options that the type needs, and guarded are those with guardQuantity.
	extra, guarded []json.Options
}

var types TypeCache[*Type]

// TypeFor returns the Type for T.
func TypeFor[T any]() *Type { return TypeOf(reflect.TypeFor[T]()) }

// TypeOf returns the Type for a Go type.
func TypeOf(goType reflect.Type) *Type { return types.Get(goType, newType) }

func newType(goType reflect.Type) *Type {
	r := reachOf(goType)
	t := &Type{
		Go:           goType,
		MayKeepInput: r.has(mayKeepInput),
		Identity:     identify(goType),
		PlainFields:  plainFields(goType),
		weights:      weightsOf(r),
		hasQuantity:  r.has(isQuantity),
		sloppy:       r.has(isSloppy),
	}
	if t.sloppy {
		t.weights = t.weights.goingOn()
	}
	// Unmarshalers cost a look-up for every value, so most types go without.
	var untyped *json.Unmarshalers
	switch {
	case r.has(isNamedAny):
		untyped = json.UnmarshalFromFunc(unmarshalUntyped)
	case r.has(isUntyped):
		untyped = json.JoinUnmarshalers(untypedFor[any](), untypedFor[stdjson.Number]())
	}
	if untyped != nil {
		t.extra = []json.Options{json.WithUnmarshalers(untyped)}
	}
	guard := json.JoinUnmarshalers(json.UnmarshalFromFunc(guardQuantity), untyped)
	t.guarded = []json.Options{json.WithUnmarshalers(guard)}
	return t
}

// Read decodes the next value of a decoder that Unmarshal made, and returns a
// pointer to it. It knows no limits, so check the input's Bound first. Its errors
// are not final: Decode has the last word.
func (t *Type) Read(dec *jsontext.Decoder) (any, error) {
	v, target := t.allocate()
	return v, t.ReadInto(dec, target)
}

// ReadInto is like Read for a pointer to one of the type's fields.
func (t *Type) ReadInto(dec *jsontext.Decoder, field any) error {
	return json.UnmarshalDecode(dec, field, t.extra...)
}

// Decode returns a pointer to the value of data, or a *MisfitError. A quantity that
// would take too long to parse does not fit. For a requester's data, check its Size first.
func (t *Type) Decode(data []byte) (any, error) {
	if t.MayKeepInput {
		data = bytes.Clone(data)
	}
	v, err := t.decode(data, onePass)
	if err == nil {
		return v, nil
	}
	if t.sloppy {
		if v, lenientErr := t.decode(data, lenient); lenientErr == nil {
			return v, nil
		}
	}
	return nil, NewMisfitError(err)
}

func (t *Type) decode(data []byte, options json.Options) (any, error) {
	extra := t.extra
	if t.needsGuard(data) {
		extra = t.guarded
	}
	v, target := t.allocate()
	return v, json.Unmarshal(data, target, append([]json.Options{options}, extra...)...)
}

var unstructuredType = reflect.TypeFor[unstructured.Unstructured]()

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
	trusted := strings.HasPrefix(pkg, "k8s.io/") || pkg == "time" || strings.HasPrefix(pkg, "encoding/json")
	return !trusted && DecodesItself(t)
}

// isSloppy reports whether t has a struct tag that encoding/json overlooks, and onePass may refuse.
func isSloppy(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || DecodesItself(t) {
		return false
	}
	for _, f := range Fields(t) {
		if f.AnyCase || !f.Quoted && strings.Contains(f.Tag.Get("json"), ",string") {
			return true
		}
	}
	return Unmarshal([]byte("{}"), reflect.New(t).Interface()) != nil
}
