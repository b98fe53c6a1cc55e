package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"strings"

	"github.com/hookmux/hookmux/webhooks/simulate"
)

// junit is the format for a CI system's view of tests: one test case for each object.
// The counts come first in the file, so it is written at the end.
type junit struct {
	out            io.Writer
	failOnWarnings bool
	suite          junitSuite
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string      `xml:"name,attr"`
	Class   string      `xml:"classname,attr"`
	File    string      `xml:"file,attr,omitempty"`
	Line    int         `xml:"line,attr,omitempty"`
	Error   *junitFault `xml:"error"`
	Failure *junitFault `xml:"failure"`
	Output  string      `xml:"system-out,omitempty"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func (j *junit) add(r *Record) {
	c := junitCase{
		Name:   Inert(nameOf(r.Subject), ""),
		Class:  Inert(cmp.Or(r.File, r.APIVersion), ""),
		File:   Inert(r.File, ""),
		Line:   r.Line,
		Output: linesOfFindings(r.Warnings),
	}
	// A test case has one verdict, and as in the exit status, a check that did not run comes first.
	switch {
	case r.Failures != nil:
		c.Error = faultOf(linesOfFindings(r.Failures) + linesOfFindings(r.Violations))
	case r.Violations != nil:
		c.Failure = faultOf(linesOfFindings(r.Violations))
	case r.Warnings != nil && j.failOnWarnings:
		c.Failure = faultOf(c.Output)
	}
	j.addCase(c)
}

func (j *junit) addProblem(problem error) {
	text := Inert(problem.Error(), "")
	j.addCase(junitCase{Name: text, Class: "errors", Error: faultOf(text)})
}

func (j *junit) addCase(c junitCase) {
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

func linesOfFindings(findings []simulate.Finding) string {
	var lines strings.Builder
	for _, f := range findings {
		lines.WriteString(Inert(joinSet(": ", ruleOf(f), f.Field, f.Message), "\n") + "\n")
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
