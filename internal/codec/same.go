package codec

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"
)

// Members are those of one JSON object. They point into its text.
type Members map[string]jsontext.Value

// MembersOf returns the members of object, or none if it is anything else.
func MembersOf(object []byte) Members {
	members := Members{}
	s := NewScanner(object)
	defer s.Close()
	for opening, _ := s.ReadToken(); opening.Kind() == '{' && s.PeekKind() == '"'; {
		name, _ := s.ReadValue()
		value, err := s.ReadValue()
		if err != nil {
			break
		}
		members[string(Unquote(name))] = value
	}
	return members
}

// Same reports whether two objects differ only as a round trip through t makes
// them: in how a value is spelled, and in zeros that come or go. What t lacks
// must be equal as JSON, since there "90m" may be plain text, and {} may select something.
// It uses both maps up.
func (t *Type) Same(old, updated Members) bool { return sameMembers(t.layout, old, updated, 0) }

// Each level reads all that is below it, so deeper values must be equal as JSON.
const maxSameDepth = 32

func sameMembers(l *layout, old, updated Members, depth int) bool {
	for _, side := range [...]Members{old, updated} {
		for name := range side {
			a, inOld := old[name]
			b, inUpdated := updated[name]
			inner, isField := l.fields[name]
			if !isField {
				inner = l.entry
			}
			if !isField && inOld != inUpdated || !same(inner, a, b, depth+1) {
				return false
			}
			delete(old, name)
			delete(updated, name)
		}
	}
	return true
}

// same takes nil for a field that is absent.
func same(l *layout, a, b jsontext.Value, depth int) bool {
	if bytes.Equal(a, b) {
		return true
	}
	blankA, blankB := a == nil || a.Kind() == 'n', b == nil || b.Kind() == 'n'
	kind := a.Kind()
	if blankA {
		kind = b.Kind()
	}
	switch {
	case l == nil || l.open() || depth > maxSameDepth:
		return equalAsJSON(a, b)
	case blankA && blankB:
		return true
	case blankA != blankB && l.pointer:
		return false
	case !l.takes(kind) || !blankA && !blankB && a.Kind() != b.Kind():
		return sameAtom(l, a, b)
	case kind == '{':
		return sameMembers(l, MembersOf(a), MembersOf(b), depth)
	default:
		return sameItems(l.item, a, b, depth)
	}
}

func sameItems(item *layout, a, b []byte, depth int) bool {
	as, bs := NewScanner(a), NewScanner(b)
	defer as.Close()
	defer bs.Close()
	_, _ = as.ReadToken() // with no list to open, there is no item to read
	_, _ = bs.ReadToken()
	for {
		a, errA := as.ReadValue()
		b, errB := bs.ReadValue()
		if errA != nil || errB != nil {
			return errA != nil && errB != nil
		}
		if !same(item, a, b, depth+1) {
			return false
		}
	}
}

// sameAtom reports whether b decodes to what a does, or is how that is encoded.
func sameAtom(l *layout, a, b jsontext.Value) bool {
	t := TypeOf(l.goType)
	valueOf := func(raw jsontext.Value) (any, error) {
		if raw == nil {
			return t.New(), nil
		}
		return t.Decode(raw)
	}
	old, err := valueOf(a)
	if err != nil {
		return false
	}
	if updated, err := valueOf(b); err != nil || reflect.DeepEqual(old, updated) {
		return err == nil
	}
	encoded, err := stdjson.Marshal(old)
	return err == nil && equalAsJSON(encoded, b)
}

func equalAsJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	exactNumbers := jsontext.CanonicalizeRawInts(false)
	return a.Canonicalize(exactNumbers) == nil && b.Canonicalize(exactNumbers) == nil && bytes.Equal(a, b)
}
