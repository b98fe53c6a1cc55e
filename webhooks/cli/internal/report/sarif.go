package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hookmux/hookmux/webhooks/simulate"
)

// sarif is the format for code scanning, SARIF 2.1.0. It writes each result as it comes,
// and last the rules and the problems.
type sarif struct {
	out      io.Writer
	tool     string
	results  int
	rules    map[string]bool
	problems []sarifResult
}

// A sarifResult with no rule and no location is a notification.
type sarifResult struct {
	RuleID    string          `json:"ruleId,omitempty"`
	Level     string          `json:"level"`
	Message   sarifMessage    `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifMessage struct {
	Text string `json:"text"`
}

type sarifLocation struct {
	Physical *sarifPlace `json:"physicalLocation,omitempty"`
	Logical  []sarifName `json:"logicalLocations"`
}

type sarifPlace struct {
	Artifact struct {
		URI string `json:"uri"`
	} `json:"artifactLocation"`
	Region struct {
		StartLine int `json:"startLine"`
	} `json:"region"`
}

type sarifName struct {
	Name string `json:"fullyQualifiedName"`
	Kind string `json:"kind"`
}

const sarifOpening = `{"version":"2.1.0","runs":[{"results":[`

func (s *sarif) add(r *Record) {
	s.addFindings(r.Subject, "error", "", r.Violations)
	s.addFindings(r.Subject, "error", "could not be checked", r.Failures)
	s.addFindings(r.Subject, "warning", "", r.Warnings)
}

func (s *sarif) addFindings(subject Subject, level, label string, findings []simulate.Finding) {
	for _, f := range findings {
		rule := cmp.Or(ruleOf(f), "invalid-object")
		s.rules[rule] = true
		lead := ","
		if s.results == 0 {
			lead = sarifOpening
		}
		s.results++
		_, _ = fmt.Fprintf(s.out, "%s\n%s", lead, inertJSON(sarifResult{
			RuleID:    rule,
			Level:     level,
			Message:   plainMessage(joinSet(": ", nameOf(subject), label, f.Field, f.Message)),
			Locations: []sarifLocation{locationOf(subject)},
		}))
	}
}

func (s *sarif) addProblem(problem error) {
	s.problems = append(s.problems, sarifResult{Level: "error", Message: plainMessage(problem.Error())})
}

func (s *sarif) close(sum *totals) {
	if s.results == 0 {
		_, _ = io.WriteString(s.out, sarifOpening)
	}
	type object = map[string]any
	rules := []object{}
	for _, rule := range slices.Sorted(maps.Keys(s.rules)) {
		rules = append(rules, object{"id": rule, "shortDescription": plainMessage(rule)})
	}
	tool := object{"driver": object{"name": s.tool, "rules": rules}}
	invocation := object{"executionSuccessful": sum.failed+sum.problems == 0}
	if s.problems != nil {
		invocation["toolExecutionNotifications"] = s.problems
	}
	_, _ = fmt.Fprintf(s.out, "\n],\"tool\":%s,\"invocations\":[%s]}]}\n", inertJSON(tool), inertJSON(invocation))
}

func locationOf(subject Subject) sarifLocation {
	name := path.Join(subject.APIVersion, subject.Kind, subject.Namespace, subject.Name)
	location := sarifLocation{Logical: []sarifName{{Name: name, Kind: "resource"}}}
	if subject.File == "" {
		return location
	}
	address := url.URL{Path: filepath.ToSlash(filepath.Clean(subject.File))}
	if filepath.IsAbs(subject.File) {
		address.Scheme = "file"
	}
	location.Physical = &sarifPlace{}
	location.Physical.Artifact.URI = address.String()
	location.Physical.Region.StartLine = max(subject.Line, 1)
	return location
}

var sarifPlaceholder = regexp.MustCompile(`\{(\d+)\}`)

// plainMessage escapes what a viewer would take for a placeholder, as in {0}, or for a link, as in [a](b).
func plainMessage(text string) sarifMessage {
	text = sarifPlaceholder.ReplaceAllString(text, "{{$1}}")
	if strings.Contains(text, "](") {
		text = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`).Replace(text)
	}
	return sarifMessage{text}
}
