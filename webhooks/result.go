package webhooks

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// An Outcome is how a review ended.
type Outcome string

// The outcomes.
const (
	OutcomeAllowed   Outcome = "allowed"
	OutcomePatched   Outcome = "patched"
	OutcomeDenied    Outcome = "denied"
	OutcomeUnmatched Outcome = "unmatched" // allowed with no handler run
	OutcomeFailed    Outcome = "failed"
)

// A Result is what the rest of a chain came to, as [Middleware] sees it.
type Result struct {
	Outcome Outcome
	// Denial is a copy of the status, for OutcomeDenied.
	Denial *metav1.Status
	// Violations are all that the denial is made of, also where its message has no room for them.
	Violations []Violation
	// Warnings are those that have been noted so far, whatever the outcome.
	Warnings []Warning

	// Err is the cause of OutcomeFailed, marked as a [Failure].
	Err error
	// Panicked says that the cause was a panic.
	Panicked bool
	// Overruled are the failures that are not the outcome, because a denial or
	// another failure stands in their place. The requester does not hear of them.
	Overruled []error

	// Unmatched says that no handler ran, whichever outcome that led to.
	Unmatched bool
	// Rules names the [Named] rules that denied or failed.
	Rules []string
	// Waived names the [WarnOnly] rules that would have denied.
	Waived []string
	// Ratcheted names the rules whose old violations [OnlyNewViolations] let
	// through, with "" for a rule that has no name.
	Ratcheted []string
	// Excepted are the exceptions that kept handlers from being called, or a rule from denying, failing or editing.
	Excepted []Exception
}

// A Violation is one thing that is wrong with a request.
type Violation struct {
	// Rule is empty for a handler that is not [Named].
	Rule string
	// Field is a path in the review's object, or empty if the error names no field.
	Field   string
	Message string
}

// A Warning is one warning for the requester.
type Warning struct {
	// Rule is empty for a handler that is not [Named].
	Rule    string
	Message string
	// Text is what is sent: Message, and in front of it the object and the rule, if a wrapper named those.
	Text string
	// Exception is the name of the exception whose use the warning reports, if any.
	Exception string
}

func (x *exchange) resultOf(v verdict) Result {
	taken := x.notes.snapshot()
	return Result{
		Outcome:    x.outcome(v),
		Denial:     v.denial.DeepCopy(),
		Violations: v.violations(),
		Warnings:   taken.warnings,
		Err:        Failure(v.failure),
		Panicked:   diag.IsPanic(v.failure),
		Overruled:  taken.overruled,
		Unmatched:  v.unmatched,
		Rules:      v.rules(),
		Waived:     taken.waived,
		Ratcheted:  taken.ratcheted,
		Excepted:   taken.excepted,
	}
}

func (x *exchange) outcome(v verdict) Outcome {
	switch {
	case v.failure != nil:
		return OutcomeFailed
	case v.denial != nil:
		return OutcomeDenied
	case v.unmatched:
		return OutcomeUnmatched
	case x.object.Changed():
		return OutcomePatched
	default:
		return OutcomeAllowed
	}
}

func (v verdict) violations() (list []Violation) {
	if v.denial == nil {
		return nil
	}
	for _, f := range byField(v.findings) {
		if f.status != nil {
			list = append(list, Violation{Rule: f.rule, Message: f.status.Message})
		} else {
			list = append(list, Violation{Rule: f.rule, Field: f.pathOf(f.cause.Field), Message: f.cause.Message})
		}
	}
	return list
}
