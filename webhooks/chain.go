package webhooks

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// runChain runs the handlers that match, up to the first denial or failure.
func (x *exchange) runChain(ctx context.Context) (v verdict) {
	switch {
	case len(x.chain) == 0:
		v = x.judge(ctx, x.noChain, forbidden)
		v.unmatched = true
	case x.reportsAll():
		v = x.runAll(ctx)
	default:
		v = x.runInTurn(ctx)
	}
	return x.unlessCrowdedOut(v)
}

// runInTurn stops at a denial or a failure. In a rollout a chain may join the validators
// of several paths, and then one path's failure must not hide another's denial.
func (x *exchange) runInTurn(ctx context.Context) (result verdict) {
	failed := ""
	for i, s := range x.chain {
		if s.route.Path == failed {
			continue
		}
		if v := x.runStep(ctx, i); v.denial != nil || v.failure != nil {
			x.logOverruled(result, nil)
			if result, failed = v, s.route.Path; v.denial != nil || x.routes.pathType != Validating {
				break
			}
		}
	}
	return result
}

func (x *exchange) reportsAll() bool { return x.routes.reportAll && len(x.chain) > 1 }

// runAll runs every handler, and denies with all that they found.
func (x *exchange) runAll(ctx context.Context) (result verdict) {
	var failures []verdict
	for i := 0; i < len(x.chain) && (result.denial == nil || !x.isLate()); i++ {
		switch v := x.runStep(ctx, i); {
		case v.failure != nil:
			failures = append(failures, v)
		case v.denial != nil:
			result = x.deny(distinct(append(result.findings, v.findings...)))
			x.standing.Store(new(result))
		}
	}
	if result.denial == nil && len(failures) > 0 {
		result, failures = failures[0], failures[1:]
	}
	for _, v := range failures {
		x.logOverruled(v, nil)
	}
	return result
}

func (x *exchange) runStep(ctx context.Context, i int) (v verdict) {
	defer recoverAsFailure(&v)
	if s := x.chain[i]; s.handler != nil {
		return x.runHandler(ctx, s.handler)
	}
	return x.judge(ctx, x.runTyped(ctx, x.chain[i], x.chain[i+1:]), forbidden)
}

// matchChain appends the handlers for the request, or none and the verdict on that.
func (x *exchange) matchChain(chain []*step) ([]*step, error) {
	tables, err := x.tablesFor(make([]*table, 0, 1))
	if err != nil {
		return nil, Failure(err)
	}
	for _, t := range tables {
		matches, otherVersion := t.match(chain[len(chain):], x.review.Request)
		if len(matches) == 0 || otherVersion != nil {
			if err := t.unmatchedError(x.review.Request, otherVersion); err != nil {
				return nil, err
			}
		}
		chain, x.routes = append(chain, matches...), t
	}
	return chain, nil
}

func (x *exchange) runHandler(ctx context.Context, h Handler) verdict {
	returned, err := h(admissionv1.AdmissionReview{
		TypeMeta: x.review.TypeMeta,
		Request:  x.copyRequest(x.object.Bytes()),
		Response: &admissionv1.AdmissionResponse{UID: x.review.Request.UID, Allowed: true},
	})
	response := returned.Response
	if response != nil {
		for _, warning := range response.Warnings {
			x.notes.Warn("", "", warning)
		}
		for key, value := range response.AuditAnnotations {
			x.notes.Audit(key, value)
		}
	}
	switch {
	case err != nil:
		return x.judge(ctx, err, x.internalError)
	case response == nil:
		return verdict{failure: errors.New("a handler returned neither a Response nor an error")}
	case !response.Allowed:
		return x.deny([]*finding{{status: completed(*cmp.Or(response.Result, &metav1.Status{}))}})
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
	x.decoded.new = nil
	return x.object.Apply(response.Patch)
}

func recoverAsFailure(v *verdict) {
	if value := recover(); value != nil {
		*v = verdict{failure: diag.NewPanic(value)}
	}
}
