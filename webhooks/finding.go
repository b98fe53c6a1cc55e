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
	"github.com/hookmux/hookmux/webhooks/internal/scope"
)

// A handler's error goes one way: this file takes it apart into findings, and
// denial.go makes one status of those.

// A finding is one thing that is wrong with a request: a field, or else anything
// with a status of its own. It is an error too, so that a wrapper can return it.
type finding struct {
	scope.Label
	cause  metav1.StatusCause // its Field is relative to Root
	status *metav1.Status     // only to be read
	// listed says that it came in a field.ErrorList, so the function went on after it.
	listed bool
}

// Error names the real field, the rule and the fault.
func (f *finding) Error() string {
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

// judge turns an error from user code into a verdict.
func (x *exchange) judge(ctx context.Context, err error, plain plainStatus) verdict {
	switch {
	case err == nil:
		return verdict{}
	case isFailure(ctx, err):
		// A nil pointer panics here, where that is recovered.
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
	scope.Label
	plain          plainStatus
	denied, listed bool
}

// divide appends the findings of err, or nothing if err is all of one piece.
func (r reading) divide(found []*finding, err error) []*finding {
	before, labelled := len(found), false
	switch e := err.(type) { //nolint:errorlint // this is the unwrapping
	case *field.Error:
		cause := metav1.StatusCause{Type: metav1.CauseType(e.Type), Message: diag.Clip(e.ErrorBody(), diag.MaxText), Field: e.Field}
		return append(found, &finding{Label: r.Label, cause: cause, listed: r.listed})
	case *finding:
		found = append(found, new(*e))
		found[before].Label = e.Within(r.Label)
		return found
	case apierrors.APIStatus:
		return found
	case *scope.LabelledError:
		r.Label, labelled = e.Within(r.Label), true
	case *denyError:
		r.denied = true
	case utilerrors.Aggregate:
		r.listed = true
	}
	var pieces []error
	for _, inner := range diag.Wrapped(err) {
		n := len(found)
		if found = r.divide(found, inner); len(found) == n && inner != nil {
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
		found = (&finding{Label: r.Label, status: statusOf(piece, r.plain)}).appendByField(found)
	}
	return found
}

// appendByField appends f, or if it is an Invalid status, a finding for each of its causes.
func (f *finding) appendByField(found []*finding) []*finding {
	if f.status == nil || f.status.Reason != metav1.StatusReasonInvalid || f.status.Details == nil || len(f.status.Details.Causes) == 0 {
		return append(found, f)
	}
	for _, cause := range f.status.Details.Causes {
		found = append(found, &finding{Label: f.Label, cause: cause, listed: true})
	}
	return found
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
		if f.Rule != "" && !slices.Contains(names, f.Rule) {
			names = append(names, f.Rule)
		}
	}
	return names
}

func (v verdict) violations() (list []scope.Violation) {
	if v.denial == nil {
		return nil
	}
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
