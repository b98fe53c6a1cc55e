package report

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

// text is the format for people.
type text struct {
	out     io.Writer
	colour  palette
	explain bool
	printed bool // some record
}

func (t *text) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format, args...) }

func (t *text) add(r *Record) {
	if !r.hasFindings() && !t.explain && r.Outcome != webhooks.OutcomePatched {
		return
	}
	t.printed = true
	t.printf("%s: %s\n", Inert(title(r.Subject), ""), t.colour.of(string(r.Outcome)))
	t.printFindings(r.File, "", r.Violations)
	t.printFindings(r.File, "failure", r.Failures)
	t.printFindings(r.File, "warning", r.Warnings)
	t.printFindings(r.File, "exception", r.Excepted)
	if r.Operation == admissionv1.Update {
		t.printf("  sent as an UPDATE, so a rule may pass what has not changed\n")
	}
	for _, p := range r.Paths {
		t.printf("  path %s: %s\n", Inert(p.Path, ""), explain(p))
	}
	for line := range strings.Lines(r.Diff) {
		sign := line[:1]
		t.printf("  %s\n", t.colour.paint(sign, Inert(strings.TrimSuffix(line, "\n"), "")))
	}
}

func (*text) addProblem(error) {}

func title(s Subject) string {
	if s.File == "" {
		return nameOf(s)
	}
	return fmt.Sprintf("%s:%d: %s", s.File, s.Line, nameOf(s))
}

func nameOf(s Subject) string {
	name := s.Kind + " " + path.Join(s.Namespace, s.Name)
	if s.Controller != nil {
		name += " (of " + s.Controller.Kind + " " + s.Controller.Name + ")"
	}
	return name
}

func (t *text) printFindings(file, label string, findings []Finding) {
	for _, f := range findings {
		line := joinSet(": ", t.colour.of(label), describe(f, file))
		t.printf("  %s\n", strings.ReplaceAll(line, "\n", "\n    "))
	}
}

// describe keeps the line breaks of a message.
func describe(f Finding, file string) string {
	return joinSet(": ", Inert(joinSet(": ", f.placeIn(file), ruleOf(f), f.Field), ""), Inert(f.Message, "\n"))
}

// joinSet joins the parts that are not empty.
func joinSet(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

var whySkipped = map[simulate.Filter]string{
	simulate.ByEarlierPath:       "an earlier path had stopped the request",
	simulate.ByRules:             "its rules do not cover the request",
	simulate.ByNamespaceSelector: "its namespaceSelector does not match",
	simulate.ByObjectSelector:    "its objectSelector does not match",
	simulate.ByMatchCondition:    "a match condition failed",
}

func explain(p simulate.Path) string {
	switch {
	case p.Condition != "":
		return fmt.Sprintf("not called: the match condition %q is false", p.Condition)
	case p.SkippedBy != "":
		return "not called: " + whySkipped[p.SkippedBy]
	case p.Reinvoked:
		return "called again, " + string(p.Outcome)
	case p.Outcome == webhooks.OutcomeUnmatched:
		return "called, but no handler matches"
	default:
		return "called, " + string(p.Outcome)
	}
}

var outcomesInOrder = []webhooks.Outcome{
	webhooks.OutcomeDenied,
	webhooks.OutcomeFailed,
	webhooks.OutcomePatched,
	webhooks.OutcomeAllowed,
	webhooks.OutcomeUnmatched,
	clionly.OutcomeUnchanged,
}

func (t *text) close(sum *totals) {
	if t.printed {
		t.printf("\n")
	}
	rules := slices.AppendSeq(slices.Collect(maps.Keys(sum.denials)), maps.Keys(sum.warnings))
	slices.Sort(rules)
	for _, rule := range slices.Compact(rules) {
		counts := joinSet(", ", tally(sum.denials[rule], "denied"), tally(sum.warnings[rule], "warned"))
		t.printf("%s: %s\n", Inert(rule, ""), counts)
	}
	for _, name := range slices.Sorted(maps.Keys(sum.exceptions)) {
		t.printf("%s: %d let through\n", Inert(name, ""), sum.exceptions[name])
	}
	var outcomes []string
	for _, outcome := range outcomesInOrder {
		outcomes = append(outcomes, tally(sum.outcomes[outcome], string(outcome)))
	}
	objects := fmt.Sprint(sum.objects, " ", plural(sum.objects, "object"))
	t.printf("%s\n", joinSet("; ",
		joinSet(": ", objects, joinSet(", ", outcomes...)),
		tally(sum.warned, "with warnings"),
		tally(sum.excepted, "passed only by an exception"),
		tally(sum.problems, plural(sum.problems, "error")),
		tally(sum.skippedFiles, plural(sum.skippedFiles, "file")+" skipped"),
	))
	if sum.outcomes[clionly.OutcomeUnchanged] > 0 {
		t.printf("note: what is unchanged is not judged: check without --with lists the old violations\n")
	}
	for _, note := range sum.notes {
		t.printf("note: %s\n", Inert(note, ""))
	}
}

// tally returns "" for none.
func tally(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n, " ", what)
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}
