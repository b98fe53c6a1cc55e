package diag

import (
	"fmt"
	"runtime/debug"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
)

// A panicError keeps what a panic said out of its text, which requesters see.
type panicError struct {
	value any
	stack []byte
}

func (*panicError) Error() string { return "the webhook panicked: see its log" }

// NewPanic returns the error for a value that has just been recovered.
func NewPanic(value any) error { return &panicError{value, debug.Stack()} }

// IsPanic reports whether err wraps an error from NewPanic.
func IsPanic(err error) bool {
	var p *panicError
	return err != nil && errors.As(err, &p)
}

// WithFailure adds err, which may be nil, to entry, with the value and stack of a panic.
func WithFailure(entry *logrus.Entry, err error) *logrus.Entry {
	if err == nil {
		return entry
	}
	// As text: some formatters print the stack of a pkg/errors value.
	entry = entry.WithField(logrus.ErrorKey, err.Error())
	if p := (*panicError)(nil); errors.As(err, &p) {
		return entry.WithFields(logrus.Fields{"panic": fmt.Sprint(p.value), "stack": string(p.stack)})
	}
	return entry
}
