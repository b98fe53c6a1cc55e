package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/clionly"
)

// junit is the format for a CI system's view of tests: one test case for each object.
// The counts come first in the file, so it is written at the end.
type junit struct {
	out            io.Writer
	failOnWarnings bool
	suite          junitSuite
	names          map[string]int // how many cases have asked for each
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string      `xml:"name,attr"`
	Class   string      `xml:"classname,attr"`
	File    string      `xml:"file,attr,omitempty"`
	Line    int         `xml:"line,attr,omitempty"`
	Error   *junitFault `xml:"error"`
	Failure *junitFault `xml:"failure"`
	Skipped *junitFault `xml:"skipped"`
	Output  string      `xml:"system-out,omitempty"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (j *junit) add(r *Record) {
	c := junitCase{
		Name:   Inert(nameOf(r.Subject), ""),
		Class:  classOf(r.Subject),
		File:   Inert(r.File, ""),
		Line:   r.Line,
		Output: linesOfFindings(r.Warnings, r.File) + linesOfFindings(r.Excepted, r.File),
	}
	// A test case has one verdict, and as in the exit status, a check that did not run comes first.
	switch {
	case r.Failures != nil:
		c.Error = faultOf(linesOfFindings(r.Failures, r.File) + linesOfFindings(r.Violations, r.File))
	case r.Violations != nil:
		c.Failure = faultOf(linesOfFindings(r.Violations, r.File))
	case r.Warnings != nil && j.failOnWarnings:
		c.Failure = faultOf(linesOfFindings(r.Warnings, r.File))
	case r.Outcome == clionly.OutcomeUnchanged:
		c.Skipped = &junitFault{Message: string(r.Outcome)}
		j.suite.Skipped++
	}
	j.addCase(c)
}

// classOf has no dots, since Jenkins takes only what follows the last one for the class.
func classOf(s Subject) string {
	return strings.ReplaceAll(Inert(cmp.Or(s.File, s.APIVersion), ""), ".", "_")
}

// unique numbers a name that is taken, since GitLab drops all cases of a name but one.
func (j *junit) unique(name string) string {
	j.names[name]++
	if times := j.names[name]; times > 1 {
		return j.unique(fmt.Sprintf("%s (%d)", name, times))
	}
	return name
}

func (j *junit) addProblem(problem error) {
	text := Inert(problem.Error(), "")
	j.addCase(junitCase{Name: text, Class: "errors", Error: faultOf(text)})
}

func (j *junit) addCase(c junitCase) {
	c.Name = j.unique(c.Name)
	j.suite.Cases = append(j.suite.Cases, c)
	j.suite.Tests++
	if c.Error != nil {
		j.suite.Errors++
	}
	if c.Failure != nil {
		j.suite.Failures++
	}
}

func faultOf(lines string) *junitFault {
	first, _, _ := strings.Cut(lines, "\n")
	return &junitFault{Message: first, Text: lines}
}

func linesOfFindings(findings []Finding, file string) string {
	var lines strings.Builder
	for _, f := range findings {
		lines.WriteString(describe(f, file) + "\n")
	}
	return lines.String()
}

func (j *junit) close(*totals) {
	document := struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: j.suite}
	_, _ = io.WriteString(j.out, xml.Header)
	encoder := xml.NewEncoder(j.out)
	encoder.Indent("", "  ")
	_ = encoder.Encode(document) // Report.Close finds an error of the writer
	_, _ = io.WriteString(j.out, "\n")
}
