package webhooks

import (
	"context"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// WarnOnly returns a [Named] rule that never blocks a request, to try it out. What
// fn denies is allowed, with a warning, a log line and the audit annotation
// "warn-only.<rule>". If fn fails or panics, that is a warning and a log line.
//
// fn has until halfway through the review's time, which leaves the other half to
// the rules that are enforced. Then its context ends, and the review goes on without it.
//
// fn works on a copy of the request. In a mutator, its edits count only if it returns nil.
// A list or a map that it has changed then replaces the caller's, so look into r.New afresh.
func WarnOnly[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	checkRule("WarnOnly", rule, fn == nil)
	return Named(rule, func(ctx context.Context, r *Request[T]) error {
		if r.scope.notes != nil {
			trialCtx, cancel := wire.WithDeadline(ctx, r.scope.notes.trialsEnd)
			defer cancel()
			ctx = trialCtx
		}
		trial := r.deepCopy()
		err := runUntilDone(ctx, fn, trial)
		switch {
		case err == nil:
			r.setNew(trial.New)
		case isFailure(ctx, err):
			r.warnAs(rule, "could not be checked: "+err.Error())
			diag.WithFailure(r.Logger().WithFields(nil), err).Error("a warn-only rule failed")
		default:
			r.waive(rule, err)
		}
		return nil
	})
}

// runUntilDone returns what fn does, or the error of ctx if that ends first.
func runUntilDone[T any](ctx context.Context, fn func(context.Context, *Request[T]) error, r *Request[T]) error {
	if ctx.Err() == nil {
		result := make(chan error, 1)
		go func() {
			err := Failure(errGoexit)
			defer func() { result <- err }()
			err = contained(ctx, fn, r)
		}()
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
		}
	}
	return errors.Wrap(ctx.Err(), "the rule ran out of time")
}

// waive reports a denial that does not count.
func (r *Request[T]) waive(rule string, denial error) {
	text := describeWithout(rule, findingsOf(r.scope.mark(denial), forbidden))
	r.warnAs(rule, text)
	r.Audit("warn-only."+rule, text)
	r.scope.notes.edit(func(t *takenNotes) { t.waived = append(t.waived, rule) })
	r.Logger().Info("a warn-only rule would have denied")
}
