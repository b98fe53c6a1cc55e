package codec

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A purpose says how closely a survey looks.
type purpose int

const (
	measuring  purpose = iota // stop at the first value that is past a limit
	explaining                // or that does not fit
	mending                   // leave all of those out, and go on
)

// maxMisfits is how many a mending survey describes.
const maxMisfits = 5

// A survey walks JSON beside a layout, in linear time, and keeps nothing decoded.
type survey struct {
	*Scanner
	data    []byte
	purpose purpose
	// Whether a value around this one decodes itself, and can only be tried as a whole.
	custom, guessing bool

	size, deepest int64
	misfits       []*MisfitError
	stopped       bool
	mended        []byte
}

func (t *Type) survey(data []byte, p purpose) *survey {
	s := &survey{Scanner: NewScanner(data), data: data, purpose: p}
	defer s.Close()
	if !s.value(t.layout) {
		s.mended = nil
	}
	return s
}

// Size returns what decoding data allocates, text aside. It is not ok if data is
// past a limit, so that Decode will refuse it.
func (t *Type) Size(data []byte) (size int64, ok bool) {
	s := t.survey(data, measuring)
	return s.size + s.deepest*perLevel, len(s.misfits) == 0
}

// Mend returns data without the values that Decode would refuse, and describes
// the first few of those. The result is nil if nothing is left.
func (t *Type) Mend(data []byte) ([]byte, []*MisfitError) {
	s := t.survey(data, mending)
	return s.mended, s.misfits
}

// value reads the next value, and reports whether it fits.
func (s *survey) value(l *layout) bool {
	kind := s.PeekKind()
	if l != nil && kind != 'n' {
		s.size += l.own
	}
	if l != nil && l.takes(kind) {
		return s.container(l, kind)
	}
	raw, err := s.ReadValue()
	if s.write(raw...); err != nil {
		s.stopped = true
		return false
	}
	if l != nil && l.quantity && isCostlyNumber(bytes.TrimSpace(bytes.Trim(raw, `"`))) {
		return s.refuse(&MisfitError{Problem: fmt.Sprintf("%s does not fit resource.Quantity: the limit is %d digits, and %d in an exponent",
			describe(kind), maxDigits, maxExponentDigits)})
	}
	return l == nil || s.try(l, raw)
}

func (s *survey) container(l *layout, kind jsontext.Kind) bool {
	// An API type that decodes itself as a whole fills its fields as usual.
	guessed := l.custom && s.StackDepth() > 0
	sizeBefore, written := s.size, len(s.mended)
	_, _ = s.ReadToken() // it has been peeked at
	start := s.InputOffset() - 1
	s.write(byte(kind))
	s.deepest = max(s.deepest, int64(s.StackDepth()))
	wasCustom, wasGuessing := s.custom, s.guessing
	s.custom, s.guessing = s.custom || l.custom, s.guessing || guessed
	if kind == '{' {
		if s.size += l.perObject; s.PeekKind() != '}' {
			s.size += l.perGroup
		}
	}
	for next := s.PeekKind(); !s.stopped && next != '}' && next != ']'; next = s.PeekKind() {
		s.element(l, kind)
	}
	if s.custom, s.guessing = wasCustom, wasGuessing; s.stopped {
		return false
	}
	closing, err := s.ReadToken()
	s.stopped = err != nil
	s.write(byte(closing.Kind()))
	if l.recursive {
		s.size += (s.InputOffset() - start) / 2 // so the limit on size is one on time, too
	}
	// Structs have some slack, so that it is a list or a map that takes the blame.
	if over := s.size - MaxDecoded; over > 0 && l.fields == nil || over > MaxDecoded/64 && s.size-sizeBefore > MaxDecoded/64 {
		s.size = sizeBefore
		return s.refuse(&MisfitError{TooLarge: true, Problem: fmt.Sprintf("%s takes the decoded object past the webhook's limit of %d bytes", describe(kind), MaxDecoded)})
	}
	if s.purpose == mending {
		return !guessed || s.try(l, s.mended[written:])
	}
	return !guessed || s.try(l, s.data[start:s.InputOffset()])
}

// element reads one member of an object, or one item of a list.
func (s *survey) element(l *layout, kind jsontext.Kind) {
	written, inner := len(s.mended), l.item
	if s.purpose == mending {
		s.mended = AppendComma(s.mended)
	}
	if kind == '[' {
		s.size += l.perItem
	} else {
		name, err := s.ReadValue()
		if err != nil {
			s.stopped = true
			return
		}
		s.write(name...)
		s.write(':')
		if inner = l.member(Unquote(name), s.custom); inner == l.entry {
			s.size += l.perEntry
		}
	}
	if !s.value(inner) {
		s.mended = s.mended[:written]
	}
}

// try decodes one value that the survey does not look into.
func (s *survey) try(l *layout, raw jsontext.Value) bool {
	if s.purpose == measuring || s.guessing || l.custom && l.open() {
		return true
	}
	if !l.fits(raw) {
		return s.refuse(&MisfitError{Problem: misfitProblem(raw.Kind(), l.goType)})
	}
	return true
}

func (l *layout) fits(raw jsontext.Value) bool {
	if l.pointer && raw.Kind() == 'n' {
		return true
	}
	t, wrap := l.alone()
	_, err := t.decode(wrap(raw), onePass)
	return err == nil
}

// refuse records that the value that has just been read does not fit.
func (s *survey) refuse(misfit *MisfitError) bool {
	if len(s.misfits) < maxMisfits {
		misfit.Field = FieldPath(slices.Collect(s.StackPointer().Tokens()))
		s.misfits = append(s.misfits, misfit)
	}
	s.stopped = s.stopped || s.purpose != mending
	return false
}

func (s *survey) write(text ...byte) {
	if s.purpose == mending {
		s.mended = append(s.mended, text...)
	}
}
