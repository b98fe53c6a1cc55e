package codec

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// DefaultMaxDecoded limits the maps, lists and structs of one object; its text comes on top.
const DefaultMaxDecoded = 64 << 20

// MaxDecoded returns the limit that a user's setting stands for.
func MaxDecoded(setting int64) int64 {
	if setting <= 0 {
		return DefaultMaxDecoded
	}
	return setting
}

// maxDepth is the JSON library's limit.
const maxDepth = 10_000

// Bound returns a size that [Type.Size] cannot exceed for the objects in data. It only
// counts punctuation, so it is quick, and it may be many times too high. It is the
// largest int64 if data may hold a quantity that [Type.Read] must not meet.
func (t *Type) Bound(data []byte) int64 {
	if t.needsGuard(data) {
		return math.MaxInt64
	}
	count := func(text string) int64 { return int64(bytes.Count(data, []byte(text))) }
	w := t.weights
	containers := count("{") + count("[")
	values := containers + count(",") + 1
	widest := max(w.item, w.entry)
	nulls := values - containers
	if nulls*widest > DefaultMaxDecoded/8 { // counting nulls takes ten times as long as all the rest
		nulls = count("null")
	}
	levels := min(containers, maxDepth)
	eachValue := perMember + max(w.scalarItem, w.scalarEntry)
	return values*eachValue + (containers+nulls)*widest + levels*w.ofLevel(data)
}

// Size estimates what decoding data allocates, text aside. Past limit it returns a
// *MisfitError instead. It takes linear time, and decodes nothing.
func (t *Type) Size(data []byte, limit int64) (int64, error) {
	size, excess := t.weights.weigh(data, limit)
	if len(excess) > 0 {
		return 0, excess[0].misfit
	}
	return size, nil
}

// An excess is a list or an object that takes the whole past its limit.
type excess struct {
	start, end int64
	misfit     *MisfitError
}

// weigh returns the size of data without its excess. The blame goes to the innermost
// value that takes over half of the limit, so that it names the list that is too long.
func (w weights) weigh(data []byte, limit int64) (size int64, over []excess) {
	type opened struct{ offset, sizeBefore int64 }
	var stack []opened
	deepest := 0
	s := NewScanner(data)
	defer s.Close()
	for {
		parent, position := s.StackIndex(s.StackDepth())
		token, err := s.ReadToken()
		if err != nil {
			return size, over
		}
		kind := token.Kind()
		if kind == '}' || kind == ']' {
			from := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if size > limit && (size-from.sizeBefore > limit/2 || len(stack) == 0) {
				size = from.sizeBefore
				over = slices.DeleteFunc(over, func(inner excess) bool { return inner.start > from.offset })
				over = append(over, excess{from.offset, s.InputOffset(), tooLarge(s, data[from.offset], limit)})
			}
			continue
		}
		if isName := parent == '{' && position%2 == 0; isName {
			continue
		}
		size += w.of(kind, parent)
		if kind == '{' || kind == '[' {
			stack = append(stack, opened{offset: s.InputOffset() - 1, sizeBefore: size})
		}
		if len(stack) > deepest {
			deepest++
			size += w.ofLevel(data)
		}
	}
}

func (w weights) of(kind, parent jsontext.Kind) int64 {
	fillsStruct := kind == '{' || kind == 'n'
	switch {
	case parent == '[' && (fillsStruct || kind == '['):
		return perItem + w.item
	case parent == '[':
		return perItem + w.scalarItem
	case fillsStruct:
		return perMember + w.entry
	default:
		return perMember + w.scalarEntry
	}
}

// tooLarge blames the value that s has just read, whose first byte is opening.
func tooLarge(s *Scanner, opening byte, limit int64) *MisfitError {
	value := describe(jsontext.Kind(opening))
	return &MisfitError{
		Field:    FieldPath(slices.Collect(s.StackPointer().Tokens())),
		Problem:  fmt.Sprintf("%s takes the decoded object past the webhook's limit of %d bytes", value, limit),
		TooLarge: true,
	}
}
