package webhooks

import (
	"context"
	"path"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Named returns fn as a rule with a name. The name goes in front of what fn denies
// or fails with, and into the log, the span and the metrics. A denial keeps its
// code and its causes.
//
// Named, [WarnOnly] and [OnlyNewViolations] nest in any order. Of two names, the
// inner one is shown.
func Named[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	checkRule("Named", rule, fn == nil)
	return func(ctx context.Context, r *Request[T]) error {
		// A copy, since a goroutine that fn leaves behind may still read the name.
		named := new(*r)
		scope.Of(named).Rule = rule
		err := contained(ctx, fn, named)
		r.New, scope.Of(r).Waived = named.New, scope.Of(named).Waived
		return scope.Label{Rule: rule}.Mark(err)
	}
}

// WarnOnly returns a [Named] rule that never blocks a request, to try it out. What
// fn denies is allowed, with a warning, a log line and the audit annotation
// "warn-only.<rule>". If fn fails or panics, that is a warning and a log line.
// Around a mutator, it drops the edits of a call that did not succeed.
//
// The context of fn ends halfway through the review's time, so that a trial that
// hangs leaves the other half to the rules that are enforced.
func WarnOnly[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	checkRule("WarnOnly", rule, fn == nil)
	return Named(rule, func(ctx context.Context, r *Request[T]) error {
		s, hadNew := scope.Of(r), r.New != nil
		if s.Notes != nil {
			trial, cancel := wire.WithDeadline(ctx, s.Notes.TrialsEnd)
			defer cancel()
			ctx = trial
		}
		err := contained(ctx, fn, r)
		if err == nil {
			s.Waived = s.Waived || hadNew && r.New == nil
			return nil
		}
		if s.Waived = true; isFailure(ctx, err) {
			s.Notes.Warn(rule, subjectOf(r.AdmissionRequest)+s.Quote(""), "could not be checked: "+err.Error())
			diag.WithFailure(r.Logger().WithFields(nil), err).Error("a warn-only rule failed")
			return nil
		}
		// The rule's name goes in front, once.
		found := findingsOf(s.Mark(err), forbidden)
		text := describe(withoutRule(rule, found), "; ")
		s.Notes.Warn(rule, subjectOf(r.AdmissionRequest)+s.Quote(""), text)
		s.Notes.Audit("warn-only."+rule, text)
		s.Notes.Edit(func(t *scope.Taken) { t.Waived = append(t.Waived, rule) })
		r.Logger().Info("a warn-only rule would have denied")
		return nil
	})
}

func withoutRule(rule string, found []*finding) []*finding {
	for _, f := range found {
		if f.Rule == rule {
			f.Rule = ""
		}
	}
	return found
}

func checkRule(wrapper, rule string, noFunction bool) {
	if rule == "" || strings.TrimSpace(rule) != wire.OneLine(rule) || noFunction {
		panic(mistake("%s needs a function, and a name for the rule on one line; pass both", wrapper))
	}
}

// contained calls fn, and returns an error whose text is safe to ask for. A
// panic becomes a failure.
func contained[T any](ctx context.Context, fn func(context.Context, *Request[T]) error, r *Request[T]) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Failure(diag.NewPanic(value))
		}
	}()
	return diag.Bounded(fn(ctx, r))
}

// subjectOf begins a warning. Without the object's name, kubectl would show the
// warnings of several objects as one.
func subjectOf(r *admissionv1.AdmissionRequest) string {
	if r == nil {
		return ""
	}
	return strings.TrimSpace(r.Kind.Kind+" "+diag.Clip(path.Join(r.Namespace, objectName(r)), 512)) + ": "
}
