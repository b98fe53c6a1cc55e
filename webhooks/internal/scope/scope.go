// Package scope is the hidden part of a webhooks.Request, which packages that
// derive one request from another have to pass on.
package scope

import (
	"cmp"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A Scope ties a request to its review.
type Scope struct {
	Notes *Notes
	Label
	// Waived says that a denial was let through, so a mutator's edits do not count.
	Waived bool
	// PartialOld says that Old lacks fields that could not be read.
	PartialOld bool
}

// A Label says whose an error is, and how to read its fields.
type Label struct {
	Rule string
	// Root is the path in the review's object of what the handler was given.
	Root string
}

// Within returns l, with what it lacks taken from the label around it.
func (l Label) Within(outer Label) Label {
	return Label{cmp.Or(l.Rule, outer.Rule), cmp.Or(l.Root, outer.Root)}
}

// Mark returns err with the label. Mark(nil) is nil.
func (l Label) Mark(err error) error {
	if err == nil {
		return nil
	}
	return &LabelledError{l, err}
}

// A LabelledError is an error from [Label.Mark].
type LabelledError struct {
	Label
	err error
}

func (e *LabelledError) Error() string { return e.Quote(diag.Text(e.err)) }
func (e *LabelledError) Unwrap() error { return e.err }

// Quote returns text under the name of the rule, if there is one.
func (l Label) Quote(text string) string {
	if l.Rule == "" {
		return text
	}
	return l.Rule + ": " + text
}

// A Holder is for embedding. It adds no field or method that users can see.
type Holder struct{ scope Scope }

func (h *Holder) held() *Scope { return &h.scope }

// Of returns the Scope of a request.
func Of(request interface{ held() *Scope }) *Scope { return request.held() }
