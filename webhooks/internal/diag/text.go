package diag

import (
	"fmt"
	"strings"
)

// MaxText is the most bytes that a denial, a warning or a failure says.
const MaxText = 4 << 10

// Text is err.Error(), cut to MaxText. It never asks a long list of errors for
// its text: an aggregate, or a chain of errors.Join, builds that in quadratic time.
func Text(err error) string {
	if len(listIn(err)) == 0 {
		return Clip(err.Error(), MaxText)
	}
	var texts []string
	var size, left int
	eachListed(err, func(e error) {
		if size > MaxText {
			left++
			return
		}
		text := e.Error()
		texts, size = append(texts, text), size+len(text)+len(", ")
	})
	switch {
	case size <= MaxText:
		return Clip(err.Error(), MaxText) // with what the wrappers add
	case left > 0:
		texts = append(texts, fmt.Sprintf("and %d more", left))
	}
	return Clip(strings.Join(texts, ", "), MaxText)
}

// listIn returns the first list of several errors that err wraps, if any.
func listIn(err error) []error {
	inner := Wrapped(err)
	for len(inner) == 1 {
		inner = Wrapped(inner[0])
	}
	return inner
}

// eachListed visits err, or if that wraps a list of errors, each one in it.
func eachListed(err error, visit func(error)) {
	inner := listIn(err)
	if len(inner) == 0 && err != nil {
		visit(err)
	}
	for _, e := range inner {
		eachListed(e, visit)
	}
}

// Bounded returns an error that wraps err and says its [Text]. Bounded(nil) is nil.
func Bounded(err error) error {
	if err == nil {
		return nil
	}
	return &boundedError{err, Text(err)}
}

type boundedError struct {
	err  error
	text string
}

func (e *boundedError) Error() string { return e.text }
func (e *boundedError) Unwrap() error { return e.err }

// Clip cuts text to limit bytes. The middle goes, since a message that quotes a
// long value gives its reason at the end.
func Clip(text string, limit int) string {
	const gap = " ... "
	if len(text) <= limit {
		return text
	}
	tail := limit / 4
	return strings.ToValidUTF8(text[:limit-tail-len(gap)]+gap+text[len(text)-tail:], "")
}
