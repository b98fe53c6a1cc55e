// Package scope passes an answer's findings to package simulate.
package scope

import "context"

// A Report is what an answer says, by rule.
type Report struct {
	Violations []Violation
	Warnings   []Warning
}

// A Violation is one finding of a denial.
type Violation struct{ Rule, Field, Message string }

// A Warning is Sent to the requester.
type Warning struct{ Rule, Message, Sent string }

type reportKey struct{}

// WithReport has the WebHook pass a Report to take before it answers a request with ctx.
func WithReport(ctx context.Context, take func(Report)) context.Context {
	return context.WithValue(ctx, reportKey{}, take)
}

// ReportTaker returns the function from WithReport, or nil.
func ReportTaker(ctx context.Context) func(Report) {
	take, _ := ctx.Value(reportKey{}).(func(Report))
	return take
}
