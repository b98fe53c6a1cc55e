package webhooks

import (
	"context"
	"path"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Named returns fn as a rule with a name. The name goes in front of what fn denies
// or fails with, and into the log, the span and the metrics. A denial keeps its
// code and its causes. Package exceptions can excuse objects from a rule by its name.
//
// Named, [WarnOnly], [OnlyNewViolations] and [Within] nest in any order. Of two
// names, the inner one is shown.
func Named[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	checkRule("Named", rule, fn == nil)
	return func(ctx context.Context, r *Request[T]) error {
		// fn gets a copy, since a goroutine that it leaves behind may still read the name.
		named := new(*r)
		named.scope.rule = rule
		if exception := r.exceptionFor(rule); exception != nil {
			named.runExcepted(ctx, fn, exception)
			return nil
		}
		err := contained(ctx, fn, named)
		r.New = named.New
		return label{rule: rule}.mark(err)
	}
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

// warnAs sends a warning that begins with the object and the rule. Without the
// object's name, kubectl would show the warnings of several objects as one.
func (r *Request[T]) warnAs(rule, message string) {
	lead := subjectOf(r.AdmissionRequest) + label{rule: rule}.quote("")
	r.scope.notes.warn(rule, lead, message)
}

func subjectOf(r *admissionv1.AdmissionRequest) string {
	if r == nil {
		return ""
	}
	name := diag.Clip(path.Join(r.Namespace, objectName(r)), 512)
	return strings.TrimSpace(r.Kind.Kind+" "+name) + ": "
}

// describeWithout lists findings for a warning that has the rule's name in front already.
func describeWithout(rule string, found []*finding) string {
	unnamed := make([]*finding, len(found))
	for i, f := range found {
		unnamed[i] = new(*f)
		if f.rule == rule {
			unnamed[i].rule = ""
		}
	}
	return describe(unnamed, "; ")
}
