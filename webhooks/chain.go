package webhooks

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// runChain runs the handlers that match, up to the first denial or failure.
func (x *exchange) runChain(ctx context.Context) (v verdict) {
	if x.applyExceptions(ctx) {
		return verdict{}
	}
	switch {
	case len(x.chain) == 0:
		v = x.judge(ctx, x.noChain, forbidden)
		v.unmatched = true
	case x.reportsAll(ctx):
		v = x.runAll(ctx)
	default:
		v = x.runInTurn(ctx)
	}
	return x.unlessCrowdedOut(v)
}

// runInTurn stops at a denial or a failure. In a rollout a chain may join the validators
// of several paths, and then one path's failure must not hide another's denial.
func (x *exchange) runInTurn(ctx context.Context) (result verdict) {
	failedPath := ""
	for i, s := range x.chain {
		if s.route.Path == failedPath {
			continue
		}
		v := x.runStep(ctx, i)
		if v.denial == nil && v.failure == nil {
			continue
		}
		x.noteOverruled(result, nil)
		result = v
		failedPath = s.route.Path
		if v.denial != nil || x.routes.pathType != Validating {
			break
		}
	}
	return result
}

type reportAllKey struct{}

// WithReportAll has a validating path act as under [Policy.ReportAll], for one review.
// Use it as the context of the HTTP request, or pass it to next in [Middleware].
func WithReportAll(ctx context.Context) context.Context {
	return context.WithValue(ctx, reportAllKey{}, true)
}

func (x *exchange) reportsAll(ctx context.Context) bool {
	if len(x.chain) < 2 {
		return false
	}
	return x.routes.reportAll || x.routes.pathType == Validating && ctx.Value(reportAllKey{}) != nil
}

// runAll runs every handler, and denies with all that they found.
func (x *exchange) runAll(ctx context.Context) (result verdict) {
	var failures []verdict
	for i := range x.chain {
		if result.denial != nil && x.isLate() {
			failures = append(failures, verdict{failure: errors.New("time ran out before every validator had run")})
			break
		}
		switch v := x.runStep(ctx, i); {
		case v.failure != nil:
			failures = append(failures, v)
		case v.denial != nil:
			result = x.deny(distinct(slices.Concat(result.findings, v.findings)))
			x.standing.Store(new(result))
		}
	}
	if result.denial == nil && len(failures) > 0 {
		result = failures[0]
		failures = failures[1:]
	}
	for _, v := range failures {
		x.noteOverruled(v, nil)
	}
	return result
}

// noteOverruled records a failure that will not be the review's outcome, unless it only
// repeats the failure that stands.
func (x *exchange) noteOverruled(v verdict, standing error) {
	if v.failure == nil || errors.Is(v.failure, standing) {
		return
	}
	x.notes.edit(func(t *takenNotes) { t.overruled = append(t.overruled, Failure(v.failure)) })
	v.addTo(x.LogFor(x.review.Request)).Error("another verdict stands in place of a failure")
}

func (x *exchange) runStep(ctx context.Context, i int) (v verdict) {
	defer recoverAsFailure(&v)
	if err := x.body.Pin(); err != nil {
		return verdict{failure: err}
	}
	defer func() { _ = x.body.Unpin() }() // the verdict stands, even if it is late
	if s := x.chain[i]; s.handler != nil {
		return x.runHandler(ctx, s.handler)
	}
	return x.judge(ctx, x.runTyped(ctx, x.chain[i], x.chain[i+1:]), forbidden)
}

// matchChain appends the handlers for the request. If no chain may run, it returns the
// denial or the failure to answer with.
func (x *exchange) matchChain(chain []*step) ([]*step, error) {
	tables, err := x.tablesFor(make([]*table, 0, 1))
	if err != nil {
		return nil, Failure(err)
	}
	for _, t := range tables {
		spare := chain[len(chain):] // match sorts its result, so that has to start empty
		matches, otherVersion := t.match(spare, x.review.Request)
		if len(matches) == 0 || otherVersion != nil {
			if err := t.unmatchedError(x.review.Request, otherVersion); err != nil {
				return nil, err
			}
		}
		chain = append(chain, matches...)
		x.routes = t
	}
	return chain, nil
}

func (x *exchange) runHandler(ctx context.Context, h Handler) verdict {
	request := x.copyRequest(x.object.Bytes())
	if err := x.body.Unpin(); err != nil {
		return verdict{failure: err}
	}
	returned, err := h(admissionv1.AdmissionReview{
		TypeMeta: x.review.TypeMeta,
		Request:  request,
		Response: &admissionv1.AdmissionResponse{UID: x.review.Request.UID, Allowed: true},
	})
	response := returned.Response
	if response != nil {
		for _, warning := range response.Warnings {
			x.notes.warn("", "", warning)
		}
		for key, value := range response.AuditAnnotations {
			x.notes.audit(key, value)
		}
	}
	switch {
	case err != nil:
		return x.judge(ctx, err, x.internalError)
	case response == nil:
		return verdict{failure: errors.New("a handler returned neither a Response nor an error")}
	case !response.Allowed:
		status := cmp.Or(response.Result, &metav1.Status{})
		return x.deny([]*finding{{status: completed(*status)}})
	default:
		return verdict{failure: diag.Bounded(x.applyPatch(response))}
	}
}

func (x *exchange) applyPatch(response *admissionv1.AdmissionResponse) error {
	switch t := response.PatchType; {
	case patch.IsEmpty(response.Patch):
		return nil
	case x.routes.pathType == Validating:
		return errors.New("a handler returned a patch on a validating path: move it to a mutating one")
	case x.review.Request.Operation == admissionv1.Delete:
		return errors.New("a handler returned a patch on DELETE, where there is no object to change")
	case t != nil && *t != "" && *t != admissionv1.PatchTypeJSONPatch:
		return errors.Errorf("a handler returned a patch of type %q: the API server takes only JSONPatch", *t)
	}
	if err := x.body.Pin(); err != nil {
		return err
	}
	x.decoded.new = nil
	return x.object.Apply(response.Patch)
}

func recoverAsFailure(v *verdict) {
	if value := recover(); value != nil {
		*v = verdict{failure: diag.NewPanic(value)}
	}
}
