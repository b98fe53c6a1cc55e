package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sarif is the format for code scanning, SARIF 2.1.0. It writes each result as it comes,
// and last the rules and the problems.
type sarif struct {
	out           io.Writer
	tool          string
	results       int
	rules         map[string]bool
	hashes        map[[8]byte]int // how many results have each
	notifications []sarifResult
}

// A sarifResult with no rule and no location is a notification.
type sarifResult struct {
	RuleID       string             `json:"ruleId,omitempty"`
	Level        string             `json:"level"`
	Message      sarifMessage       `json:"message"`
	Locations    []sarifLocation    `json:"locations,omitempty"`
	Fingerprints *sarifFingerprints `json:"partialFingerprints,omitempty"`
}

// sarifFingerprints has the only key that GitHub reads.
type sarifFingerprints struct {
	Hash string `json:"primaryLocationLineHash"`
}

type sarifMessage struct {
	Text string `json:"text"`
}

type sarifLocation struct {
	Physical sarifPlace  `json:"physicalLocation"`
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

const sarifOpening = `{"$schema":"https://json.schemastore.org/sarif-2.1.0.json","version":"2.1.0","runs":[{"results":[`

const sarifHelp = "The message says what to change in the object. To see what each path does with it, " +
	"run %s check --explain on its manifest."

func (s *sarif) add(r *Record) {
	s.addFindings(r.Subject, "error", "", r.Violations)
	s.addFindings(r.Subject, "error", "could not be checked", r.Failures)
	s.addFindings(r.Subject, "warning", "", r.Warnings)
	s.addFindings(r.Subject, "note", "", r.Excepted)
}

func (s *sarif) addFindings(subject Subject, level, label string, findings []Finding) {
	for _, f := range findings {
		rule := cmp.Or(ruleOf(f), "invalid-object")
		s.rules[rule] = true
		lead := ","
		if s.results == 0 {
			lead = sarifOpening
		}
		s.results++
		_, _ = fmt.Fprintf(s.out, "%s\n%s", lead, inertJSON(sarifResult{
			RuleID:       rule,
			Level:        level,
			Message:      plainMessage(joinSet(": ", nameOf(subject), label, f.Field, f.Message)),
			Locations:    []sarifLocation{locationOf(subject, cmp.Or(f.Line, subject.Line))},
			Fingerprints: s.fingerprintsOf(subject, level, label, f),
		}))
	}
}

// fingerprintsOf takes no account of lines. It numbers the findings that are alike in all else.
func (s *sarif) fingerprintsOf(subject Subject, level, label string, f Finding) *sarifFingerprints {
	what := cmp.Or(label, f.Exception, f.Message) // a failure's message may have lines in it, and an exception's its end
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{uriOf(subject), identityOf(subject), level, ruleOf(f), f.Field, what}))
	hash := [8]byte(sum[:8])
	s.hashes[hash]++
	return &sarifFingerprints{Hash: fmt.Sprintf("%x:%d", hash, s.hashes[hash])}
}

func (s *sarif) addProblem(problem error) {
	s.notifications = append(s.notifications, sarifResult{Level: "error", Message: plainMessage(problem.Error())})
}

func (s *sarif) close(sum *totals) {
	if s.results == 0 {
		_, _ = io.WriteString(s.out, sarifOpening)
	}
	type object = map[string]any
	rules := []object{}
	for _, rule := range slices.Sorted(maps.Keys(s.rules)) {
		rules = append(rules, object{
			"id":               rule,
			"shortDescription": plainMessage(rule),
			"fullDescription":  plainMessage(fmt.Sprintf("What the admission webhook %s reports under %s.", s.tool, rule)),
			"help":             plainMessage(fmt.Sprintf(sarifHelp, s.tool)),
		})
	}
	tool := object{"driver": object{"name": s.tool, "rules": rules}}
	// GitHub drops all results of an execution that was not successful. An object that failed has a result of its own.
	invocation := object{"executionSuccessful": sum.problems == 0}
	for _, note := range sum.notes {
		s.notifications = append(s.notifications, sarifResult{Level: "warning", Message: plainMessage(note)})
	}
	if s.notifications != nil {
		invocation["toolExecutionNotifications"] = s.notifications
	}
	_, _ = fmt.Fprintf(s.out, "\n],\"tool\":%s,\"invocations\":[%s]}]}\n", inertJSON(tool), inertJSON(invocation))
}

func locationOf(subject Subject, line int) sarifLocation {
	location := sarifLocation{Logical: []sarifName{{Name: identityOf(subject), Kind: "resource"}}}
	location.Physical.Artifact.URI = uriOf(subject)
	location.Physical.Region.StartLine = max(line, 1)
	return location
}

func identityOf(s Subject) string { return path.Join(s.APIVersion, s.Kind, s.Namespace, s.Name) }

// uriOf makes a file up for an object of a cluster, since GitHub refuses a result that has none.
func uriOf(s Subject) string {
	address := url.URL{Path: filepath.ToSlash(filepath.Clean(cmp.Or(s.File, identityOf(s))))}
	if filepath.IsAbs(s.File) {
		address.Scheme = "file"
	}
	return address.String()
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
