package codec

import (
	"bytes"
	"hash/maphash"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Members yields the names and values of a JSON object, in place, or nothing if
// it is anything else.
func Members(object []byte) iter.Seq2[[]byte, jsontext.Value] {
	return func(yield func([]byte, jsontext.Value) bool) {
		s := NewScanner(object)
		defer s.Close()
		if opening, _ := s.ReadToken(); opening.Kind() != '{' {
			return
		}
		for s.PeekKind() == '"' {
			name, _ := s.ReadValue()
			value := s.skip(object)
			if value == nil || !yield(Unquote(name), value) {
				return
			}
		}
	}
}

func membersByName(object []byte) map[string]jsontext.Value {
	members := map[string]jsontext.Value{}
	for name, value := range Members(object) {
		members[string(name)] = value
	}
	return members
}

// sameItems reports whether the lists a and b are equally long, and same holds for the
// items at each index. The list beside may have any length. Nil counts as an empty list.
func sameItems(a, b, beside jsontext.Value, same func(a, b, beside jsontext.Value) bool) bool {
	var next [3]func() jsontext.Value
	for i, list := range [...]jsontext.Value{a, b, beside} {
		s := NewScanner(list)
		defer s.Close()
		opening, _ := s.ReadToken()
		isList := opening.Kind() == '['
		next[i] = func() jsontext.Value {
			if !isList || s.PeekKind() == ']' {
				return nil
			}
			return s.skip(list)
		}
	}
	for {
		itemA, itemB := next[0](), next[1]()
		if itemA == nil || itemB == nil {
			return itemA == nil && itemB == nil
		}
		if !same(itemA, itemB, next[2]()) {
			return false
		}
	}
}

// skip returns the next value of input, or nil. Unlike ReadValue, it does not recurse.
func (s *Scanner) skip(input []byte) jsontext.Value {
	start := s.InputOffset()
	if s.SkipValue() != nil {
		return nil
	}
	return bytes.TrimLeft(input[start:s.InputOffset()], ",: \t\r\n")
}

// digest hashes a JSON value in one pass, whatever its spacing and the order of
// its members. The seed is secret, so no requester can find two values with one digest.
func digest(seed maphash.Seed, value []byte) uint64 {
	type level struct{ sum, name uint64 }
	levels := []level{{}}
	s := NewScanner(value)
	defer s.Close()
	for {
		token, err := s.ReadToken()
		if err != nil {
			return levels[0].sum
		}
		var hash uint64
		switch kind := token.Kind(); kind {
		case '{', '[':
			levels = append(levels, level{})
			continue
		case '}', ']':
			hash = mix(seed, uint64(kind), levels[len(levels)-1].sum)
			levels = levels[:len(levels)-1]
		default:
			hash = mix(seed, uint64(kind), maphash.String(seed, token.String()))
		}
		top := &levels[len(levels)-1]
		switch inside, count := s.StackIndex(s.StackDepth()); {
		case inside != '{':
			top.sum = mix(seed, top.sum, hash)
		case count%2 == 1:
			top.name = hash
		default:
			top.sum += mix(seed, top.name, hash)
		}
	}
}

func mix(seed maphash.Seed, a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }
