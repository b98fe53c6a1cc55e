package cli_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"
)

// hostile is a ConfigMap whose text the rule quotes.
const hostile = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: bad}\ndata: {echo: \" </failure>]]>&\\\"\\e[2J\\0 {0} [a](b)\"}\n"

func reportOn(t *testing.T, format string, args ...string) outcome {
	t.Chdir(t.TempDir())
	manifests := configMaps("good", "odd", "lookup") + hostile + "---\na: [\n"
	if err := os.WriteFile("a b#.yaml", []byte(manifests), 0o600); err != nil {
		t.Fatal(err)
	}
	got := run("", append([]string{"check", "./a b#.yaml", "-o", format}, args...)...).want(t, 2)
	if strings.ContainsAny(got.Stdout, "\x1b\x00") {
		t.Errorf("got control characters in %q", got.Stdout)
	}
	return got
}

type sarifLog struct {
	Version string
	Runs    []struct {
		Tool struct {
			Driver struct{ Rules []struct{ ID string } }
		}
		Results []struct {
			RuleID, Level string
			Message       struct{ Text string }
			Locations     []struct {
				PhysicalLocation struct {
					ArtifactLocation struct{ URI string }
					Region           struct{ StartLine int }
				}
			}
		}
		Invocations []struct {
			ExecutionSuccessful        bool
			ToolExecutionNotifications []any
		}
	}
}

func TestSARIFHasEachFindingAtItsFileAndLine(t *testing.T) {
	var log sarifLog
	if err := json.Unmarshal([]byte(reportOn(t, "sarif").Stdout), &log); err != nil {
		t.Fatal(err)
	}
	only := log.Runs[0]
	var got []string
	for _, r := range only.Results {
		at := r.Locations[0].PhysicalLocation
		got = append(got, fmt.Sprint(r.Level, " ", r.RuleID, " ", at.ArtifactLocation.URI, ":", at.Region.StartLine))
	}
	wantEqual(t, got, []string{"warning names a%20b%23.yaml:6", "error /check a%20b%23.yaml:10", "error names a%20b%23.yaml:14"})
	wantEqual(t, only.Results[2].Message.Text,
		"ConfigMap default/bad: metadata.name: Forbidden: pick another </failure>\\]\\]>&\"\x1b\\[2J\x00 {{0}} \\[a\\](b)")
	wantEqual(t, fmt.Sprint(only.Tool.Driver.Rules), "[{/check} {names}]")
	wantEqual(t, []any{only.Invocations[0].ExecutionSuccessful, len(only.Invocations[0].ToolExecutionNotifications)}, []any{false, 1})

	var clean sarifLog
	if err := json.Unmarshal([]byte(run(configMaps("good"), "check", "-", "-o", "sarif").want(t, 0).Stdout), &clean); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, []any{clean.Version, clean.Runs[0].Results != nil, clean.Runs[0].Invocations[0].ExecutionSuccessful}, []any{"2.1.0", true, true})
}

func TestJUnitHasACaseForEachObject(t *testing.T) {
	for _, failOnWarnings := range []bool{false, true} {
		var report struct {
			Suite struct {
				Tests    int `xml:"tests,attr"`
				Failures int `xml:"failures,attr"`
				Errors   int `xml:"errors,attr"`
				Cases    []struct {
					Name    string `xml:"name,attr"`
					Line    int    `xml:"line,attr"`
					Failure string `xml:"failure"`
					Error   string `xml:"error"`
					Output  string `xml:"system-out"`
				} `xml:"testcase"`
			} `xml:"testsuite"`
		}
		text := reportOn(t, "junit", fmt.Sprint("--fail-on-warnings=", failOnWarnings)).Stdout
		if err := xml.Unmarshal([]byte(text), &report); err != nil {
			t.Fatal(err)
		}
		suite := report.Suite
		wantEqual(t, [3]int{suite.Tests, suite.Failures, suite.Errors}, [3]int{5, map[bool]int{false: 1, true: 2}[failOnWarnings], 2})
		good, odd, lookup, bad := suite.Cases[0], suite.Cases[1], suite.Cases[2], suite.Cases[3]
		wantEqual(t, good.Name+good.Failure+good.Error+good.Output, "ConfigMap default/good")
		wantEqual(t, []bool{odd.Output != "", odd.Failure != "", lookup.Error != ""}, []bool{true, failOnWarnings, true})
		wantEqual(t, []any{bad.Line, bad.Failure}, []any{14, `names: metadata.name: Forbidden: pick another </failure>]]>&"\u001b[2J\u0000 {0} [a](b)` + "\n"})
	}
}

func TestFailOnWarnings(t *testing.T) {
	run(configMaps("odd"), "check", "-").want(t, 0, "1 with warnings")
	run(configMaps("odd"), "check", "-", "--fail-on-warnings").want(t, 1, "1 with warnings")
	run(configMaps("good"), "check", "-", "--fail-on-warnings").want(t, 0)
	run(configMaps("odd", "boom"), "check", "-", "--fail-on-warnings").want(t, 2)
}
