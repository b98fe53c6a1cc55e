package webhooks

import (
	"context"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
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

// ErrorText is err.Error(), cut to the 4 KiB that a denial has room for. For a long
// list of errors, such as a field.ErrorList's aggregate, it takes linear time where
// Error takes quadratic time. fmt.Errorf and apierrors.NewInvalid call Error, so return
// a long list as it is.
func ErrorText(err error) string { return diag.Text(err) }

type failureError struct{ error }

func (e *failureError) Unwrap() error { return e.error }

type denyError struct{ error }

func (e *denyError) Unwrap() error { return e.error }

func isFailure(ctx context.Context, err error) bool {
	if _, ok := diag.Find[*failureError](err); ok {
		return true
	}
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}
