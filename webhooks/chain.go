package webhooks

import (
	"context"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/internal/errs"
	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/internal/patch"
)

// runChain runs the handlers that match, up to the first denial or failure.
func (x *exchange) runChain(ctx context.Context) (v verdict) {
	defer func() { v = x.unlessCrowdedOut(v) }()
	defer recoverAsFailure(&v)
	if len(x.chain) == 0 {
		v = x.judge(ctx, x.noChain, forbidden)
		v.unmatched = true
		return v
	}
	for i, s := range x.chain {
		if s.handler != nil {
			v = x.runHandler(ctx, s.handler)
		} else {
			v = x.judge(ctx, x.runTyped(ctx, s, x.chain[i+1:]), forbidden)
		}
		if v.denial != nil || v.failure != nil {
			break
		}
	}
	return v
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
			x.notes.warn(warning)
		}
		for key, value := range response.AuditAnnotations {
			x.notes.audit(key, value)
		}
	}
	switch {
	case err != nil:
		return x.judge(ctx, err, internalError)
	case response == nil:
		return verdict{failure: errors.New("a handler returned neither a Response nor an error")}
	case !response.Allowed:
		return verdict{denial: completed(response.Result)}
	default:
		return verdict{failure: errs.Bounded(x.applyPatch(response))}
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
		*v = verdict{failure: logging.NewPanic(value)}
	}
}
