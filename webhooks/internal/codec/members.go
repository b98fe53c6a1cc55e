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
		for opening, _ := s.ReadToken(); opening.Kind() == '{' && s.PeekKind() == '"'; {
			name, _ := s.ReadValue()
			if value := s.skip(object); value == nil || !yield(Unquote(name), value) {
				return
			}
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
			hash, levels = mix(seed, uint64(kind), levels[len(levels)-1].sum), levels[:len(levels)-1]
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
