package webhooks

import (
	"cmp"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A label says which rule an error is from, and where its field paths start.
type label struct {
	rule string
	// root is the path, in the review's object, of the part that the rule was given.
	root string
}

// within returns l, with what it lacks taken from the label around it.
func (l label) within(outer label) label {
	return label{rule: cmp.Or(l.rule, outer.rule), root: cmp.Or(l.root, outer.root)}
}

// mark returns err with the label. mark(nil) is nil.
func (l label) mark(err error) error {
	if err == nil {
		return nil
	}
	return &labelledError{l, err}
}

// quote returns text under the name of the rule, if there is one.
func (l label) quote(text string) string {
	if l.rule == "" {
		return text
	}
	return l.rule + ": " + text
}

// pathOf returns the path in the review's object of a field below the root.
func (l label) pathOf(field string) string {
	if l.root == "" || field == "" || field[0] == '[' {
		return l.root + field
	}
	return l.root + "." + field
}

type labelledError struct {
	label
	err error
}

func (e *labelledError) Error() string { return e.quote(diag.Text(e.err)) }
func (e *labelledError) Unwrap() error { return e.err }
