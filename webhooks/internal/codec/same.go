package codec

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Same reports whether two objects differ only in the given members of their
// metadata, and as a round trip through t makes them: in how a value is spelled,
// and in zeros that come or go. What t lacks must be equal as JSON, since there
// "90m" may be plain text, and {} may select something.
func (t *Type) Same(old, updated []byte, ignoredMetadata ...string) bool {
	c := comparison{seed: maphash.MakeSeed(), ignoredMetadata: ignoredMetadata, noZeros: t.layout.custom}
	return c.objects(t.layout, old, updated, nil)
}

// A comparison is passed down by value. It keeps only members that the type has,
// so it takes no more memory than decoding does.
type comparison struct {
	seed            maphash.Seed
	ignoredMetadata []string
	depth           int

	// A type that decodes itself may give an absent field any value. Either it has
	// vouched for all that it knows, or absent is not taken for zero.
	vouched, noZeros bool
}

// Each level reads all that is below it, so deeper values must be equal as JSON.
const maxSameDepth = 32

func (c comparison) objects(l *layout, a, b []byte, ignored []string) bool {
	var known [2]map[string]jsontext.Value
	var others [2]uint64
	for side, object := range [...][]byte{a, b} {
		known[side] = map[string]jsontext.Value{}
		for name, value := range Members(object) {
			switch {
			case slices.Contains(ignored, string(name)):
			case c.depth == 0 && string(name) == "metadata", l.fields[string(name)] != nil, l.entry != nil && !l.entry.open():
				known[side][string(name)] = value
			default:
				others[side] += mix(c.seed, maphash.Bytes(c.seed, name), digest(c.seed, value))
			}
		}
	}
	if c.depth++; others[0] != others[1] {
		return false
	}
	for side, members := range known {
		for name := range members {
			a, b, field := known[0][name], known[1][name], l.fields[name]
			switch {
			case side == 1 && a != nil: // compared already
			case c.depth == 1 && name == "metadata":
				if !c.objects(cmp.Or(field, &layout{}), a, b, c.ignoredMetadata) {
					return false
				}
			case field == nil && (a == nil || b == nil), !c.values(cmp.Or(field, l.entry), a, b):
				return false
			}
		}
	}
	return true
}

// values takes nil for a field that is absent.
func (c comparison) values(l *layout, a, b jsontext.Value) bool {
	blankA, blankB := a == nil || a.Kind() == 'n', b == nil || b.Kind() == 'n'
	kind := a.Kind()
	if blankA {
		kind = b.Kind()
	}
	switch {
	case bytes.Equal(a, b), blankA && blankB:
		return true
	case l.open() || c.depth > maxSameDepth:
		return digest(c.seed, a) == digest(c.seed, b)
	case blankA != blankB && !c.vouched && (l.pointer || c.noZeros):
		return false
	case !l.takes(kind) || !blankA && !blankB && a.Kind() != b.Kind():
		return c.vouched || c.atoms(l, a, b)
	case l.custom && !c.vouched && !c.atoms(l, a, b):
		return false
	}
	if c.vouched = c.vouched || l.custom; kind == '{' {
		return c.objects(l, a, b, nil)
	}
	return c.lists(l.item, a, b)
}

func (c comparison) lists(item *layout, a, b []byte) bool {
	as, bs := NewScanner(a), NewScanner(b)
	defer as.Close()
	defer bs.Close()
	_, _ = as.ReadToken() // with no list to open, there is no item to read
	_, _ = bs.ReadToken()
	for c.depth++; ; {
		a, b := as.skip(a), bs.skip(b)
		if a == nil || b == nil {
			return a == nil && b == nil
		}
		if !c.values(item, a, b) {
			return false
		}
	}
}

// atoms reports whether b decodes to what a does, or is how that is encoded.
func (c comparison) atoms(l *layout, a, b jsontext.Value) bool {
	t, wrap := l.alone()
	valueOf := func(raw jsontext.Value) (any, error) {
		if raw == nil {
			return t.New(), nil
		}
		return t.Decode(wrap(raw))
	}
	old, err := valueOf(a)
	if err != nil {
		return false
	}
	if updated, err := valueOf(b); err != nil || reflect.DeepEqual(old, updated) {
		return err == nil
	}
	encoded, err := stdjson.Marshal(old)
	return err == nil && digest(c.seed, encoded) == digest(c.seed, wrap(b))
}
