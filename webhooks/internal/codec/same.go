package codec

import (
	"bytes"
	stdjson "encoding/json"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Same reports whether two objects differ only in the given members of their
// metadata, and as a round trip through t makes them: in how a value is spelled,
// and in zeros that come or go. What t lacks must be equal as JSON, since there
// "90m" may be plain text, and {} may select something.
func (t *Type) Same(old, updated []byte, ignoredMetadata ...string) bool {
	c := comparison{seed: maphash.MakeSeed()}
	oldMetadata, oldRest := cutMembers(old, "metadata")
	updatedMetadata, updatedRest := cutMembers(updated, "metadata")
	_, oldMetadata = cutMembers(oldMetadata, ignoredMetadata...)
	_, updatedMetadata = cutMembers(updatedMetadata, ignoredMetadata...)
	return c.values(reflect.TypeFor[metav1.ObjectMeta](), oldMetadata, updatedMetadata) &&
		c.values(t.Go, oldRest, updatedRest)
}

// cutMembers returns the value of the last member that it removes, and object without those members.
func cutMembers(object []byte, names ...string) (taken, rest []byte) {
	rest = append(make([]byte, 0, len(object)+2), '{')
	for name, value := range Members(object) {
		if slices.Contains(names, string(name)) {
			taken = value
			continue
		}
		rest = AppendString(AppendComma(rest), string(name))
		rest = append(rest, ':')
		rest = append(rest, value...)
	}
	return taken, append(rest, '}')
}

// A comparison is passed down by value. Its methods take nil for a value that is absent.
type comparison struct {
	seed  maphash.Seed
	depth int
}

// Each level reads all that is below it, so deeper values must be equal as JSON.
const maxSameDepth = 32

func (c comparison) equal(a, b jsontext.Value) bool { return digest(c.seed, a) == digest(c.seed, b) }

func isBlank(v jsontext.Value) bool { return v == nil || v.Kind() == 'n' }

// values compares two values of the Go type t.
func (c comparison) values(t reflect.Type, a, b jsontext.Value) bool {
	c.depth++
	both := func(kind jsontext.Kind) bool {
		return (isBlank(a) || a.Kind() == kind) && (isBlank(b) || b.Kind() == kind)
	}
	switch {
	case bytes.Equal(a, b), isBlank(a) && isBlank(b):
		return true
	case t.Kind() == reflect.Interface, t == unstructuredType, c.depth > maxSameDepth:
		return c.equal(a, b)
	case t.Kind() == reflect.Pointer:
		return !isBlank(a) && !isBlank(b) && c.values(t.Elem(), a, b)
	case DecodesItself(t):
		written, ok := roundTrip(t, a)
		return ok && c.respelled(a, b, written)
	case t.Kind() == reflect.Struct && both('{'):
		return c.structs(t, a, b)
	case t.Kind() == reflect.Map && both('{'):
		return c.maps(t.Elem(), a, b)
	case t.Kind() == reflect.Slice && both('['):
		return sameItems(a, b, nil, func(a, b, _ jsontext.Value) bool { return c.values(t.Elem(), a, b) })
	default:
		return c.equal(a, b) || isZeroOf(t, a) && isZeroOf(t, b)
	}
}

// structs keeps only the members that t has, however many others there are.
func (c comparison) structs(t reflect.Type, a, b jsontext.Value) bool {
	fields := Fields(t)
	read := func(object jsontext.Value) (known []jsontext.Value, others uint64) {
		known = make([]jsontext.Value, len(fields))
		for name, value := range Members(object) {
			i := slices.IndexFunc(fields, func(f Field) bool { return f.Key != "" && f.Key == string(name) })
			if i < 0 {
				others += mix(c.seed, maphash.Bytes(c.seed, name), digest(c.seed, value))
				continue
			}
			if fields[i].Quoted && value.Kind() == '"' && jsontext.Value(Unquote(value)).IsValid() {
				value = Unquote(value)
			}
			known[i] = value
		}
		return known, others
	}
	knownA, othersA := read(a)
	knownB, othersB := read(b)
	if othersA != othersB {
		return false
	}
	for i, f := range fields {
		if !c.values(f.Type, knownA[i], knownB[i]) {
			return false
		}
	}
	return true
}

func (c comparison) maps(elem reflect.Type, a, b jsontext.Value) bool {
	entriesA, entriesB := membersByName(a), membersByName(b)
	for key, value := range entriesA {
		if entriesB[key] == nil || !c.values(elem, value, entriesB[key]) {
			return false
		}
	}
	return len(entriesA) == len(entriesB)
}

// respelled is for a type that decodes itself, where nobody can tell which members it
// knows. So b may differ from a only by having what a round trip of a has written.
func (c comparison) respelled(a, b, written jsontext.Value) bool {
	c.depth++
	switch {
	case c.equal(a, b):
		return true
	case c.depth > maxSameDepth:
		return false
	case a.Kind() == '[' && b.Kind() == '[':
		return sameItems(a, b, written, c.respelled)
	case a.Kind() == '{' && b.Kind() == '{':
		membersA, membersWritten := membersByName(a), membersByName(written)
		for name, value := range membersByName(b) {
			if !c.respelled(membersA[name], value, membersWritten[name]) {
				return false
			}
			delete(membersA, name)
		}
		return len(membersA) == 0
	case a.Kind() == '{' || a.Kind() == '[':
		return false // what the type has not read would be gone
	default:
		return b != nil && c.equal(b, written)
	}
}

// roundTrip returns what a client with the Go type t writes, after it has read value.
func roundTrip(t reflect.Type, value jsontext.Value) (written jsontext.Value, ok bool) {
	decoded := reflect.New(t).Interface()
	if value != nil {
		_, err := TypeOf(t).Size(value, DefaultMaxDecoded)
		if err != nil {
			return nil, false
		}
		decoded, err = TypeOf(t).Decode(value)
		if err != nil {
			return nil, false
		}
	}
	written, err := stdjson.Marshal(decoded)
	return written, err == nil
}

// isZeroOf reports whether value leaves a field of type t at its zero value.
func isZeroOf(t reflect.Type, value jsontext.Value) bool {
	if isBlank(value) {
		return true
	}
	zero, err := stdjson.Marshal(reflect.Zero(t).Interface())
	return err == nil && bytes.Equal(value, zero)
}
