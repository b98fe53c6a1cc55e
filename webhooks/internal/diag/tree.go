package diag

import (
	"iter"

	"github.com/pkg/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// Find is errors.As that also looks into apimachinery's aggregates.
func Find[E any](err error) (found E, ok bool) {
	for e := range Tree(err) {
		if found, ok = e.(E); ok {
			break
		}
	}
	return found, ok
}

// Tree yields err and all that it wraps, depth first.
func Tree(err error) iter.Seq[error] {
	return func(yield func(error) bool) { walk(err, yield) }
}

func walk(err error, yield func(error) bool) bool {
	if err == nil {
		return true
	}
	if !yield(err) {
		return false
	}
	for _, inner := range Wrapped(err) {
		if !walk(inner, yield) {
			return false
		}
	}
	return true
}

// Wrapped returns the errors directly inside err.
func Wrapped(err error) []error {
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
