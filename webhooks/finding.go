package webhooks

import (
	"cmp"
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/internal/errs"
	"github.com/hookmux/hookmux/internal/scope"
)

// A finding is one thing that is wrong with a request: a field, or else anything
// with a status of its own. It is an error too, so that a wrapper can return it.
type finding struct {
	scope.Label
	cause  metav1.StatusCause // its Field is relative to Root
	status *metav1.Status
}

func (f *finding) Error() string { return f.text() }

// text names the real field, the rule and the fault.
func (f *finding) text() string {
	if f.status != nil {
		return f.Quote(f.status.Message)
	}
	cause := f.realCause()
	return strings.TrimPrefix(cause.Field+": "+cause.Message, ": ")
}

func (f *finding) realCause() metav1.StatusCause {
	cause := f.cause
	if cause.Message = f.Quote(cause.Message); f.Root != "" {
		cause.Field = strings.TrimSuffix(f.Root+"."+cause.Field, ".")
	}
	return cause
}

func (v verdict) violations() (list []scope.Violation) {
	for _, whole := range v.findings {
		for _, f := range whole.appendByField(nil) {
			violation := scope.Violation{Rule: f.Rule, Field: f.realCause().Field, Message: f.cause.Message}
			if f.status != nil {
				violation.Field, violation.Message = "", f.status.Message
			}
			list = append(list, violation)
		}
	}
	return list
}

// distinct drops repeats, as when no handler can read the object.
func distinct(found []*finding) []*finding {
	seen := make(map[string]bool, len(found))
	return slices.DeleteFunc(found, func(f *finding) bool {
		text := f.text()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// A plainStatus builds the denial for an error that carries nothing more precise.
type plainStatus func(*admissionv1.AdmissionRequest, error) *metav1.Status

// judge turns an error from user code into a verdict.
func (x *exchange) judge(ctx context.Context, err error, plain plainStatus) verdict {
	switch {
	case err == nil:
		return verdict{}
	case isFailure(ctx, err):
		v := verdict{failure: errs.Bounded(err)} // a nil pointer panics here, where that is recovered
		for _, p := range divide(err, scope.Label{}) {
			v.rules = appendRule(v.rules, p.Rule)
		}
		return v
	}
	parts := divide(err, scope.Label{})
	if !slices.ContainsFunc(parts, part.isLabelled) && !allAreFieldErrors(parts) {
		return x.deny([]*finding{{status: statusOf(x.review.Request, err, plain)}})
	}
	return x.deny(findingsOf(x.review.Request, parts, plain))
}

func appendRule(rules []string, rule string) []string {
	if rule == "" || slices.Contains(rules, rule) {
		return rules
	}
	return append(rules, rule)
}

// A part is a piece of an error that is judged by itself.
type part struct {
	scope.Label
	err error
}

func (p part) isLabelled() bool {
	_, found := p.err.(*finding) //nolint:errorlint // divide has unwrapped it
	return found || p.Label != scope.Label{}
}

func allAreFieldErrors(parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool {
		_, ok := p.err.(*field.Error) //nolint:errorlint // divide has unwrapped it
		return !ok
	})
}

// divide takes err apart as far as it holds field errors or labels.
func divide(err error, label scope.Label) (parts []part) {
	var visit func(err error, label scope.Label, denied bool) (divided bool)
	visit = func(err error, label scope.Label, denied bool) (divided bool) {
		inner, before := errs.Wrapped(err), len(parts)
		switch e := err.(type) { //nolint:errorlint // this is the unwrapping
		case *field.Error, *finding:
			parts = append(parts, part{label, err})
			return true
		case *scope.LabelledError:
			label, divided = scope.Label{Rule: cmp.Or(e.Rule, label.Rule), Root: cmp.Or(e.Root, label.Root)}, true
		case *denyError:
			denied = true
		case apierrors.APIStatus:
			inner = nil
		}
		for _, e := range inner {
			divided = e != nil && visit(e, label, denied) || divided
		}
		if !divided {
			if parts = append(parts[:before], part{label, err}); denied {
				parts[before].err = Deny(err)
			}
		}
		return divided
	}
	visit(err, label, false)
	return parts
}

func findingsOf(r *admissionv1.AdmissionRequest, parts []part, plain plainStatus) (found []*finding) {
	for _, p := range parts {
		switch e := p.err.(type) { //nolint:errorlint // divide has unwrapped it
		case *finding:
			label := scope.Label{Rule: cmp.Or(e.Rule, p.Rule), Root: cmp.Or(e.Root, p.Root)}
			found = append(found, &finding{label, e.cause, e.status})
		case *field.Error:
			cause := metav1.StatusCause{Type: metav1.CauseType(e.Type), Message: errs.Clip(e.ErrorBody(), errs.MaxText), Field: e.Field}
			found = append(found, &finding{Label: p.Label, cause: cause})
		default:
			found = (&finding{Label: p.Label, status: statusOf(r, e, plain)}).appendByField(found)
		}
	}
	return found
}

// appendByField appends f, or if it is an Invalid status, a finding for each of its causes.
func (f *finding) appendByField(found []*finding) []*finding {
	if f.status == nil || f.status.Reason != metav1.StatusReasonInvalid || f.status.Details == nil || len(f.status.Details.Causes) == 0 {
		return append(found, f)
	}
	for _, cause := range f.status.Details.Causes {
		found = append(found, &finding{Label: f.Label, cause: cause})
	}
	return found
}

// statusOf returns the status that err denies with, with its blanks filled in.
func statusOf(r *admissionv1.AdmissionRequest, err error, plain plainStatus) *metav1.Status {
	if deny, ok := errs.Find[*denyError](err); ok {
		if api, ok := errs.Find[apierrors.APIStatus](deny); ok {
			return completed(new(api.Status()))
		}
		plain = forbidden
	}
	// Other statuses tend to report on a request of the handler's own.
	for e := range errs.Tree(err) {
		if api, ok := e.(apierrors.APIStatus); ok && (apierrors.IsInvalid(e) || apierrors.IsForbidden(e) || apierrors.IsBadRequest(e)) {
			return completed(new(api.Status()))
		}
	}
	return completed(plain(r, err))
}
