package webhooks

import (
	"context"
	"iter"

	"github.com/pkg/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// Failure marks err as "could not decide" rather than "no", wherever it ends up
// in a tree of errors. The answer is HTTP 500 with the error's text, and the API
// server applies the webhook's failurePolicy. Failure(nil) is nil.
func Failure(err error) error {
	if err == nil {
		return nil
	}
	return &failureError{err}
}

// Deny denies with the API status inside err, whichever it is. Without Deny only
// Invalid, Forbidden and BadRequest pass through, because others tend to come
// from the handler's own look-ups. An err with no status gives 403. Deny(nil) is nil.
func Deny(err error) error {
	if err == nil {
		return nil
	}
	return &denyError{err}
}

type failureError struct{ error }

func (e *failureError) Unwrap() error { return e.error }

type denyError struct{ error }

func (e *denyError) Unwrap() error { return e.error }

func isFailure(ctx context.Context, err error) bool {
	if _, ok := find[*failureError](err); ok {
		return true
	}
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

// find is errors.As that also looks into apimachinery's aggregates.
func find[E any](err error) (found E, ok bool) {
	for e := range tree(err) {
		if found, ok = e.(E); ok {
			break
		}
	}
	return found, ok
}

// tree yields err and all that it wraps, depth first.
func tree(err error) iter.Seq[error] {
	return func(yield func(error) bool) { walk(err, yield) }
}

func walk(err error, yield func(error) bool) bool {
	if err == nil {
		return true
	}
	if !yield(err) {
		return false
	}
	for _, inner := range wrapped(err) {
		if !walk(inner, yield) {
			return false
		}
	}
	return true
}

func wrapped(err error) []error {
	switch e := err.(type) { //nolint:errorlint // this is the unwrapping
	case utilerrors.Aggregate:
		return e.Errors()
	case interface{ Unwrap() []error }:
		return e.Unwrap()
	}
	if inner := errors.Unwrap(err); inner != nil {
		return []error{inner}
	}
	return nil
}
