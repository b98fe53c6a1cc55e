package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

const aboutExitStatus = "The exit status is 0 if nothing is denied, 1 if something is, and 2 if a review failed or the job could not be done."

// A report prints records as they come, and a summary.
type report struct {
	format        string
	explain, diff bool
	listsAll      bool // JSON has a line also for an object with no finding

	out      *bufio.Writer
	errOut   io.Writer
	colour   palette
	progress func(what string)

	objects, warned, problems int
	failed                    bool
	outcomes                  map[webhooks.Outcome]int
	denials, warnings         map[string]int // objects, by rule
}

func (p *report) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&p.format, "output", "o", "", "json, for one JSON object a line")
}

// open also keeps wh from logging what the report says.
func (p *report) open(cmd *cobra.Command, wh *webhooks.WebHook) error {
	if p.format != "" && p.format != "json" {
		return errors.Errorf("the output %q is unknown: use json, or leave -o out", p.format)
	}
	p.out, p.errOut, p.colour = bufio.NewWriter(cmd.OutOrStdout()), cmd.ErrOrStderr(), paletteFor(cmd.OutOrStdout())
	p.outcomes, p.denials, p.warnings = map[webhooks.Outcome]int{}, map[string]int{}, map[string]int{}
	p.progress = func(string) {}
	if isTerminal(p.errOut) {
		p.progress = func(what string) {
			_, _ = fmt.Fprintf(p.errOut, "%s%d checked: %s", clearLine, p.objects, inert(what, ""))
		}
	}
	wh.Logger = &logrus.Logger{Out: p.errOut, Level: logrus.ErrorLevel, Formatter: &firstPanic{}}
	return nil
}

func (p *report) add(records ...record) {
	if isTerminal(p.errOut) {
		_, _ = io.WriteString(p.errOut, clearLine)
	}
	for i := range records {
		r := &records[i]
		if r.problem != nil {
			p.problems++
			_ = p.out.Flush() // close reports an error
			_, _ = fmt.Fprintln(p.errOut, "error:", inert(r.problem.Error(), ""))
			continue
		}
		p.count(r)
		if p.format == "json" && (p.listsAll || r.hasFindings()) {
			line, _ := json.Marshal(r) // strings and numbers
			p.printf("%s\n", inert(string(line), ""))
		} else if p.format == "" && (r.hasFindings() || p.explain || r.Outcome == webhooks.OutcomePatched) {
			p.print(r)
		}
	}
	_ = p.out.Flush()
}

func (p *report) printf(format string, args ...any) { _, _ = fmt.Fprintf(p.out, format, args...) }

func ruleOf(f simulate.Finding) string { return cmp.Or(f.Rule, f.Path) }

func (p *report) count(r *record) {
	p.objects++
	p.outcomes[r.Outcome]++
	p.warned += min(len(r.Warnings), 1)
	p.failed = p.failed || r.Failures != nil
	countRules := func(counts map[string]int, findings []simulate.Finding) {
		rules := map[string]bool{}
		for _, f := range findings {
			rules[ruleOf(f)] = true
		}
		for rule := range rules {
			counts[rule]++
		}
	}
	countRules(p.denials, r.Violations)
	countRules(p.warnings, r.Warnings)
}

func (p *report) print(r *record) {
	if r.File != "" {
		p.printf("%s:%d: ", inert(r.File, ""), r.Line)
	}
	p.printf("%s: %s\n", inert(r.Kind+" "+path.Join(r.Namespace, r.Name), ""), p.colour.of(string(r.Outcome)))
	for _, group := range []struct {
		label    string
		findings []simulate.Finding
	}{{"", r.Violations}, {"failure", r.Failures}, {"warning", r.Warnings}} {
		for _, f := range group.findings {
			parts := slices.DeleteFunc([]string{p.colour.of(group.label), inert(ruleOf(f), ""), inert(f.Field, ""), inert(f.Message, "\n")}, func(s string) bool { return s == "" })
			p.printf("  %s\n", strings.ReplaceAll(strings.Join(parts, ": "), "\n", "\n    "))
		}
	}
	for _, part := range r.Paths {
		p.printf("  path %s: %s\n", inert(part.Path, ""), explain(part))
	}
	for line := range strings.Lines(r.Diff) {
		p.printf("  %s\n", p.colour.paint(line[:1], inert(strings.TrimSuffix(line, "\n"), "")))
	}
}

func explain(p simulate.Path) string {
	switch {
	case p.Reinvoked:
		return "called again, " + string(p.Outcome)
	case p.SkippedBy == "" && p.Outcome == webhooks.OutcomeUnmatched:
		return "called, but no handler matches"
	case p.SkippedBy == "":
		return "called, " + string(p.Outcome)
	case p.Condition != "":
		return fmt.Sprintf("not called: the match condition %q is false", p.Condition)
	}
	return "not called: " + map[simulate.Filter]string{
		simulate.ByEarlierPath:       "an earlier path had stopped the request",
		simulate.ByRules:             "its rules do not cover the request",
		simulate.ByNamespaceSelector: "its namespaceSelector does not match",
		simulate.ByObjectSelector:    "its objectSelector does not match",
		simulate.ByMatchCondition:    "a match condition failed",
	}[p.SkippedBy]
}

// close prints the summary, and returns the exit status as an error.
func (p *report) close() error {
	p.add()
	if p.format == "" {
		p.summarize()
	}
	switch err := p.out.Flush(); {
	case err != nil:
		return err
	case p.failed || p.problems > 0:
		return trouble
	case p.outcomes[webhooks.OutcomeDenied] > 0:
		return somethingDenied
	}
	return nil
}

func (p *report) summarize() {
	tally := func(parts []string, n int, what string) []string {
		if n == 0 {
			return parts
		}
		return append(parts, fmt.Sprint(n, " ", what))
	}
	if p.objects > p.outcomes[webhooks.OutcomeAllowed]+p.outcomes[webhooks.OutcomeUnmatched] || p.warned > 0 || p.explain {
		p.printf("\n")
	}
	rules := slices.AppendSeq(slices.Collect(maps.Keys(p.denials)), maps.Keys(p.warnings))
	slices.Sort(rules)
	for _, rule := range slices.Compact(rules) {
		p.printf("%s: %s\n", inert(rule, ""), strings.Join(tally(tally(nil, p.denials[rule], "denied"), p.warnings[rule], "warned"), ", "))
	}
	var parts []string
	for _, outcome := range []webhooks.Outcome{
		webhooks.OutcomeDenied, webhooks.OutcomeFailed, webhooks.OutcomePatched, webhooks.OutcomeAllowed, webhooks.OutcomeUnmatched,
	} {
		parts = tally(parts, p.outcomes[outcome], string(outcome))
	}
	p.printf("%s", plural(p.objects, "object"))
	if parts != nil {
		p.printf(": %s", strings.Join(parts, ", "))
	}
	if p.warned > 0 {
		p.printf("; %d with warnings", p.warned)
	}
	if p.problems > 0 {
		p.printf("; %s", plural(p.problems, "error"))
	}
	p.printf("\n")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// firstPanic is a log format that shows only what the report cannot: the first
// panic's value and stack.
type firstPanic struct{ shown atomic.Bool }

func (f *firstPanic) Format(e *logrus.Entry) ([]byte, error) {
	if e.Data["panic"] == nil || f.shown.Swap(true) {
		return nil, nil
	}
	return []byte(inert(fmt.Sprintf("panic: %v\n%v\n", e.Data["panic"], e.Data["stack"]), "\n\t")), nil
}
