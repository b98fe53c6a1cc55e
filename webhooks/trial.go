package webhooks

import (
	"context"
	"time"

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
// fn works on a copy of the request. In a mutator, its edits count only if it returns nil, and
// are then like any others: the request is denied if they make no patch, or if package workload refuses them.
// A list or a map that it has changed then replaces the caller's, so look into r.New afresh.
func WarnOnly[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	checkRule("WarnOnly", rule, fn == nil)
	return Named(rule, func(ctx context.Context, r *Request[T]) error {
		switch edited, denial, failure := r.try(ctx, fn); {
		case failure != nil:
			r.warnAs(rule, "could not be checked: "+failure.Error())
			diag.WithFailure(r.Logger().WithFields(nil), failure).Error("a warn-only rule failed")
		case denial != nil:
			r.waive(rule, denial)
		default:
			r.setNew(edited)
		}
		return nil
	})
}

// try runs fn on a copy of r, until halfway through the review's time. Only one of its results is set.
func (r *Request[T]) try(ctx context.Context, fn func(context.Context, *Request[T]) error) (edited *T, denial, failure error) {
	var end time.Time
	if r.scope.notes != nil {
		end = r.scope.notes.trialsEnd
	}
	return r.tryUntil(ctx, end, fn)
}

func (r *Request[T]) tryUntil(ctx context.Context, end time.Time, fn func(context.Context, *Request[T]) error) (edited *T, denial, failure error) {
	ctx, cancel := wire.WithDeadline(ctx, end)
	defer cancel()
	if ctx.Err() != nil {
		return nil, nil, outOfTime(ctx)
	}
	trial := r.deepCopy()
	switch err := runUntilDone(ctx, fn, trial); {
	case err == nil:
		return trial.New, nil, nil
	case isFailure(ctx, err):
		return nil, nil, err
	default:
		return nil, err, nil
	}
}

// runUntilDone returns what fn does, or the error of ctx if that ends first.
func runUntilDone[T any](ctx context.Context, fn func(context.Context, *Request[T]) error, r *Request[T]) error {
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
		return outOfTime(ctx)
	}
}

func outOfTime(ctx context.Context) error { return errors.Wrap(ctx.Err(), "the rule ran out of time") }

// waive reports a denial that does not count.
func (r *Request[T]) waive(rule string, denial error) {
	text := r.describeWaived(denial)
	r.warnAs(rule, text)
	r.Audit("warn-only."+rule, text)
	r.scope.notes.edit(func(t *takenNotes) { t.waived = append(t.waived, rule) })
	r.Logger().Info("a warn-only rule would have denied")
}

func (r *Request[T]) describeWaived(denial error) string {
	return describeWithout(r.scope.rule, findingsOf(r.scope.mark(denial), forbidden))
}
