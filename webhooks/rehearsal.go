package webhooks

import (
	"context"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

func (sharedMux) Rehearse(ctx context.Context, h mounts.Rehearsal) (denial error) {
	type rehearser interface {
		rehearse(context.Context, mounts.Rehearsal) error
	}
	return h.Request.(rehearser).rehearse(ctx, h)
}

func (r *Request[T]) rehearse(ctx context.Context, h mounts.Rehearsal) error {
	dry := new(*r)
	dry.scope.mutates = true
	dry.scope.rehearsed = true
	if h.Silent {
		dry.scope.notes = r.scope.notes.silenced()
	}
	if dry.scope.notes.excusesPath(h.Path, r.AdmissionRequest) {
		return nil
	}
	edited, denial, failure := dry.tryUntil(ctx, r.scope.notes.rehearsalsEnd, h.Mutate.(func(context.Context, *Request[T]) error))
	switch {
	case failure != nil:
		// As the review's failure, this would skip the validators under failurePolicy Ignore.
		dry.warnAs("", "judged without the edits of "+h.Path+", which failed: "+failure.Error())
		diag.WithFailure(dry.Logger().WithField("mutators", h.Path), failure).Error("a mutator failed on a template")
	case denial == nil:
		r.New = edited
	}
	return denial
}
