package webhooks

import (
	"context"

	"github.com/hookmux/hookmux/internal/errs"
	"github.com/hookmux/hookmux/internal/logging"
)

// WarnOnly returns a handler that never blocks a request, to try a new rule out.
// What fn denies is allowed, with a warning, a log line and the audit annotation
// "warn-only.<rule>". If fn fails or panics, that is a warning and a log line.
// Around a mutator, it drops the edits of a call that did not succeed.
func WarnOnly[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	if rule == "" || fn == nil {
		panic(mistake("WarnOnly needs a name for the rule and a function; pass both"))
	}
	return func(ctx context.Context, r *Request[T]) error {
		err := contained(ctx, fn, r)
		if err == nil {
			return nil
		}
		r.waived = true
		log := r.Logger().WithField("rule", rule)
		if isFailure(ctx, err) {
			r.notes.warn(rule + ": could not be checked: " + err.Error())
			logging.WithFailure(log, err).Error("a warn-only rule failed")
		} else {
			r.notes.waive(rule, err.Error())
			log.Info("a warn-only rule would have denied")
		}
		return nil
	}
}

// contained calls fn, and returns an error whose text is safe to ask for. A
// panic becomes a failure.
func contained[T any](ctx context.Context, fn func(context.Context, *Request[T]) error, r *Request[T]) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Failure(logging.NewPanic(value))
		}
	}()
	return errs.Bounded(fn(ctx, r))
}
