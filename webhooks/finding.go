package webhooks

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A handler's error goes one way: this file takes it apart into findings, and
// denial.go makes one status of those.

// A finding is one thing that is wrong with a request: a field, or else anything
// with a status of its own. It is an error too, so that a wrapper can return it.
type finding struct {
	label
	cause  metav1.StatusCause // its Field is relative to the label's root
	status *metav1.Status     // only to be read
	// listed says that the finding came in a field.ErrorList, so the function went on after it.
	listed bool
}

// Error names the real field, the rule and the fault.
func (f *finding) Error() string {
	if f.status != nil {
		return f.quote(f.status.Message)
	}
	cause := f.realCause()
	return strings.TrimPrefix(cause.Field+": "+cause.Message, ": ")
}

// realCause returns the finding as the requester sees it.
func (f *finding) realCause() metav1.StatusCause {
	if f.status != nil {
		return metav1.StatusCause{Message: f.quote(f.status.Message), Field: f.root}
	}
	return metav1.StatusCause{Type: f.cause.Type, Message: f.quote(f.cause.Message), Field: f.pathOf(f.cause.Field)}
}

// judge turns an error from user code into a verdict.
func (x *exchange) judge(ctx context.Context, err error, plain plainStatus) verdict {
	if err == nil {
		return verdict{}
	}
	if isFailure(ctx, err) {
		// An err that is a nil pointer panics here, where that is recovered.
		return verdict{failure: diag.Bounded(err), findings: findingsOf(err, plain)}
	}
	return x.deny(findingsOf(err, plain))
}

// findingsOf takes err apart as far as it holds field errors or labels.
func findingsOf(err error, plain plainStatus) []*finding {
	if found := (reading{plain: plain}).divide(nil, err); found != nil {
		return found
	}
	return []*finding{{status: statusOf(err, plain)}}
}

// A reading is what the errors around an error say about it.
type reading struct {
	label
	plain          plainStatus
	denied, listed bool
}

// divide appends the findings of err, or nothing if err is all of one piece.
func (r reading) divide(found []*finding, err error) []*finding {
	labelled := false
	switch e := err.(type) { //nolint:errorlint // this is the unwrapping
	case *field.Error:
		message := diag.Clip(e.ErrorBody(), diag.MaxText)
		cause := metav1.StatusCause{Type: metav1.CauseType(e.Type), Message: message, Field: e.Field}
		return append(found, &finding{label: r.label, cause: cause, listed: r.listed})
	case *finding:
		relabelled := *e
		relabelled.label = e.within(r.label)
		return append(found, &relabelled)
	case apierrors.APIStatus:
		return found
	case *labelledError:
		r.label = e.within(r.label)
		labelled = true
	case *denyError:
		r.denied = true
	case utilerrors.Aggregate:
		r.listed = true
	}

	before := len(found)
	var pieces []error
	for _, inner := range diag.Wrapped(err) {
		beforeInner := len(found)
		found = r.divide(found, inner)
		if len(found) == beforeInner && inner != nil {
			pieces = append(pieces, inner)
		}
	}
	if !labelled && len(found) == before {
		return found
	}
	for _, piece := range pieces {
		if r.denied {
			piece = Deny(piece)
		}
		whole := &finding{label: r.label, status: statusOf(piece, r.plain)}
		found = whole.appendByField(found)
	}
	return found
}

// appendByField appends f, or if it is an Invalid status, a finding for each of its causes.
func (f *finding) appendByField(found []*finding) []*finding {
	isInvalid := f.status != nil && f.status.Reason == metav1.StatusReasonInvalid
	if !isInvalid || f.status.Details == nil || len(f.status.Details.Causes) == 0 {
		return append(found, f)
	}
	for _, cause := range f.status.Details.Causes {
		found = append(found, &finding{label: f.label, cause: cause, listed: true})
	}
	return found
}

func byField(found []*finding) (all []*finding) {
	for _, f := range found {
		all = f.appendByField(all)
	}
	return all
}

// distinct drops repeats, as when no handler can read the object.
func distinct(found []*finding) []*finding {
	seen := make(map[string]bool, len(found))
	return slices.DeleteFunc(found, func(f *finding) bool {
		text := f.Error()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// rules names the rules that denied or failed.
func (v verdict) rules() (names []string) {
	for _, f := range v.findings {
		if f.rule != "" && !slices.Contains(names, f.rule) {
			names = append(names, f.rule)
		}
	}
	return names
}
