// Package report prints what check and audit find, and works out their exit status.
package report

import (
	"bufio"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/hookmux/hookmux/webhooks"
)

// An ExitStatus is the error of a command that has reported everything itself.
type ExitStatus int

// The statuses other than zero.
const (
	SomethingDenied ExitStatus = 1
	Trouble         ExitStatus = 2
)

// AboutExitStatus is for a command's help.
const AboutExitStatus = "The exit status is 2 if a review failed or the job could not be done, " +
	"else 1 if something is denied, and else 0."

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Options say what a report shows.
type Options struct {
	Format        string
	Explain, Diff bool
	// ListsAll has a format for programs also list the objects with no finding.
	ListsAll bool
	// FailOnWarnings has a warning count as a denial does.
	FailOnWarnings bool
}

// AddFlags adds the flags that check and audit share.
func (o *Options) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.Format, "output", "o", "", "json, for one JSON object a line; sarif; or junit")
	cmd.Flags().BoolVar(&o.FailOnWarnings, "fail-on-warnings", false,
		"end with status 1 also if an object gets a warning")
}

// A format writes a report to standard output. Close reports any error of that.
type format interface {
	add(*Record)
	// addProblem gets what has been printed on standard error already.
	addProblem(error)
	close(*totals)
}

func newFormat(cmd *cobra.Command, out io.Writer, o Options) (format, error) {
	switch o.Format {
	case "":
		return &text{out: out, colour: paletteFor(cmd.OutOrStdout()), explain: o.Explain}, nil
	case "json":
		return jsonLines{out: out, listsAll: o.ListsAll}, nil
	case "sarif":
		return &sarif{out: out, tool: cmd.Root().Name(), rules: map[string]bool{}, hashes: map[[8]byte]int{}}, nil
	case "junit":
		suite := junitSuite{Name: cmd.CommandPath()}
		return &junit{out: out, failOnWarnings: o.FailOnWarnings, suite: suite, names: map[string]int{}}, nil
	}
	return nil, errors.Errorf("the output %q is unknown: use json, sarif or junit, or leave -o out", o.Format)
}

// A Report prints records as they come, and then a summary.
type Report struct {
	options Options
	format  format
	out     *bufio.Writer
	errOut  io.Writer
	totals  totals

	showsProgress, progressShown bool
}

type totals struct {
	objects, warned, failed, excepted int
	problems, skippedFiles            int
	outcomes                          map[webhooks.Outcome]int
	denials, warnings                 map[string]int // objects, by rule
	exceptions                        map[string]int // objects that passed, by exception
	notes                             []string
}

// Open also keeps wh from logging what the report says.
func Open(cmd *cobra.Command, wh *webhooks.WebHook, o Options) (*Report, error) {
	out, errOut := bufio.NewWriter(cmd.OutOrStdout()), cmd.ErrOrStderr()
	format, err := newFormat(cmd, out, o)
	if err != nil {
		return nil, err
	}
	wh.Logger = &logrus.Logger{Out: errOut, Level: logrus.ErrorLevel, Formatter: &firstPanic{}}
	counts := totals{
		outcomes:   map[webhooks.Outcome]int{},
		denials:    map[string]int{},
		warnings:   map[string]int{},
		exceptions: map[string]int{},
	}
	return &Report{
		options:       o,
		format:        format,
		out:           out,
		errOut:        errOut,
		totals:        counts,
		showsProgress: isTerminal(errOut),
	}, nil
}

// Add reports on one object.
func (p *Report) Add(r *Record) {
	p.clearProgress()
	t := &p.totals
	t.objects++
	t.outcomes[r.Outcome]++
	t.warned += min(len(r.Warnings), 1)
	t.failed += min(len(r.Failures), 1)
	countOnce(t.denials, r.Violations, ruleOf)
	countOnce(t.warnings, r.Warnings, ruleOf)
	if r.passedByException() {
		t.excepted++
		countOnce(t.exceptions, r.Excepted, exceptionOf)
	}
	p.format.add(r)
}

// countOnce counts each name once, however many findings have it.
func countOnce(counts map[string]int, findings []Finding, nameOf func(Finding) string) {
	counted := map[string]bool{}
	for _, f := range findings {
		if name := nameOf(f); !counted[name] {
			counted[name] = true
			counts[name]++
		}
	}
}

// AddProblem reports a file or a resource that cannot be read, on standard error.
func (p *Report) AddProblem(problem error) {
	p.clearProgress()
	p.totals.problems++
	p.format.addProblem(problem)
	_ = p.out.Flush() // Close reports an error
	_, _ = fmt.Fprintln(p.errOut, "error:", Inert(problem.Error(), ""))
}

// AddNote has the summary say something that does not change the exit status. A format for
// programs has no summary, so the note then goes to standard error.
func (p *Report) AddNote(note string) {
	p.totals.notes = append(p.totals.notes, note)
	if p.options.Format != "" {
		p.clearProgress()
		_, _ = fmt.Fprintln(p.errOut, "note:", Inert(note, ""))
	}
}

// AddSkippedFiles counts files that are no manifests.
func (p *Report) AddSkippedFiles(n int) { p.totals.skippedFiles += n }

// Progress prints the records so far and, on a terminal, says what is being checked.
func (p *Report) Progress(what string) {
	_ = p.out.Flush() // Close reports an error
	if p.showsProgress {
		p.progressShown = true
		_, _ = fmt.Fprintf(p.errOut, "%s%d checked: %s", clearLine, p.totals.objects, Inert(what, ""))
	}
}

func (p *Report) clearProgress() {
	if p.progressShown {
		p.progressShown = false
		_, _ = io.WriteString(p.errOut, clearLine)
	}
}

// Close prints the summary, and returns an [ExitStatus] unless that would be zero.
func (p *Report) Close() error {
	p.clearProgress()
	p.format.close(&p.totals)
	switch err := p.out.Flush(); {
	case err != nil:
		return err
	case p.totals.failed+p.totals.problems > 0:
		return Trouble
	case p.totals.outcomes[webhooks.OutcomeDenied] > 0, p.options.FailOnWarnings && p.totals.warned > 0:
		return SomethingDenied
	}
	return nil
}

// firstPanic is a log format that shows only what the report cannot: the first
// panic's value and stack.
type firstPanic struct{ shown atomic.Bool }

func (f *firstPanic) Format(e *logrus.Entry) ([]byte, error) {
	if e.Data["panic"] == nil || f.shown.Swap(true) {
		return nil, nil
	}
	return []byte(Inert(fmt.Sprintf("panic: %v\n%v\n", e.Data["panic"], e.Data["stack"]), "\n\t")), nil
}
