package cli_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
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
	Schema  string `json:"$schema"`
	Version string
	Runs    []struct {
		Tool struct {
			Driver struct {
				Rules []struct {
					ID                    string
					FullDescription, Help struct{ Text string }
				}
			}
		}
		Results []struct {
			RuleID, Level       string
			Message             struct{ Text string }
			PartialFingerprints struct{ PrimaryLocationLineHash string }
			Locations           []struct {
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
	wantEqual(t, got, []string{"warning names a%20b%23.yaml:6", "error /check a%20b%23.yaml:10", "error names a%20b%23.yaml:16"})
	wantEqual(t, only.Results[2].Message.Text,
		"ConfigMap default/bad: metadata.name: Forbidden: pick another </failure>\\]\\]>&\"\x1b\\[2J\x00 {{0}} \\[a\\](b)")
	var rules []string
	for _, rule := range only.Tool.Driver.Rules {
		rules = append(rules, fmt.Sprint(rule.ID, " ", strings.Contains(rule.FullDescription.Text, rule.ID), " ", rule.Help.Text != ""))
	}
	wantEqual(t, rules, []string{"/check true true", "names true true"})
	wantEqual(t, log.Schema, "https://json.schemastore.org/sarif-2.1.0.json")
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
		wantEqual(t, []any{bad.Line, bad.Failure}, []any{14, `./a b#.yaml:16: names: metadata.name: Forbidden: pick another </failure>]]>&"\u001b[2J\u0000 {0} [a](b)` + "\n"})
	}
}

func TestFailOnWarnings(t *testing.T) {
	run(configMaps("odd"), "check", "-").want(t, 0, "1 with warnings")
	run(configMaps("odd"), "check", "-", "--fail-on-warnings").want(t, 1, "1 with warnings")
	run(configMaps("good"), "check", "-", "--fail-on-warnings").want(t, 0)
	run(configMaps("odd", "boom"), "check", "-", "--fail-on-warnings").want(t, 2)
}

func sarifOf(t *testing.T, got outcome) (log sarifLog) {
	if err := json.Unmarshal([]byte(got.Stdout), &log); err != nil {
		t.Fatal(err)
	}
	return log
}

const twoImages = `apiVersion: v1
kind: Pod
metadata: {name: a}
spec:
  containers:
  - name: a
    image: a
  - name: b
    image: b
`

// refusingImages denies each image, and injects a container ahead of the others.
func refusingImages() *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	webhooks.Mutate(wh, onCreate("/m", "pods"), func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		r.New.Spec.Containers = slices.Insert(r.New.Spec.Containers, 0, corev1.Container{Name: "proxy"})
		return nil
	})
	webhooks.Validate(wh, onCreate("/v", "pods"), func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		var errs field.ErrorList
		for i := range r.New.Spec.Containers {
			errs = append(errs, field.Forbidden(field.NewPath("spec", "containers").Index(i).Child("image"), "no"))
		}
		return errs.ToAggregate()
	})
	return wh
}

func TestAViolationIsAtItsFieldsLine(t *testing.T) {
	check := func(format string) outcome { return runWith(refusingImages(), twoImages, "check", "-", "-o", format) }
	check("").want(t, 1, `stdin:1: Pod default/a: denied
  stdin:5: /v: spec.containers[0].image: Forbidden: no
  stdin:7: /v: spec.containers[1].image: Forbidden: no
  stdin:9: /v: spec.containers[2].image: Forbidden: no
`)
	check("json").want(t, 1, `"file":"stdin","line":1,`, `"field":"spec.containers[2].image","message":"Forbidden: no","line":9}`)
	var lines []int
	for _, r := range sarifOf(t, check("sarif")).Runs[0].Results {
		lines = append(lines, r.Locations[0].PhysicalLocation.Region.StartLine)
	}
	wantEqual(t, lines, []int{5, 7, 9})
}

func TestAFingerprintSurvivesAMovedLineAndIsUnique(t *testing.T) {
	fingerprints := func(stdin string) (all []string) {
		for _, r := range sarifOf(t, runWith(refusingImages(), stdin, "check", "-", "-o", "sarif")).Runs[0].Results {
			all = append(all, r.PartialFingerprints.PrimaryLocationLineHash)
		}
		return all
	}
	other := strings.Replace(twoImages, "name: a", "name: other", 1) + "---\n"
	moved := fingerprints(other + twoImages + "---\n" + twoImages)
	wantEqual(t, moved[3:6], fingerprints(twoImages))
	slices.Sort(moved)
	wantEqual(t, len(slices.Compact(moved)), 9)
}

func TestAFailuresFingerprintSurvivesTheLinesInItsMessage(t *testing.T) {
	fingerprints := func(above string) (all []string) {
		got := checkWith(t, denyingAll("configmaps"), configMaps("a"), above+configMaps("a", "a"), "-o", "sarif")
		for _, r := range sarifOf(t, got.want(t, 2, "are manifests of one object")).Runs[0].Results {
			all = append(all, r.PartialFingerprints.PrimaryLocationLineHash)
		}
		return all
	}
	moved := fingerprints("# a comment\n")
	wantEqual(t, moved, fingerprints(""))
	wantEqual(t, len(slices.Compact(moved)), 2)
}

// GitHub drops every result of an execution that was not successful.
func TestAnObjectThatFailsLeavesTheExecutionSuccessful(t *testing.T) {
	only := sarifOf(t, run(configMaps("bad", "lookup"), "check", "-", "-o", "sarif").want(t, 2)).Runs[0]
	wantEqual(t, []any{len(only.Results), only.Invocations[0].ExecutionSuccessful}, []any{2, true})
}

func TestAnAuditsResultHasAPhysicalLocation(t *testing.T) {
	at := sarifOf(t, new(fakeCluster).audit(t, "-o", "sarif")).Runs[0].Results[0].Locations[0].PhysicalLocation
	wantEqual(t, fmt.Sprint(at.ArtifactLocation.URI, ":", at.Region.StartLine), "v1/ConfigMap/shop/bad-0:1")
}

func TestJUnitCasesDifferInNameAndKeepTheirClass(t *testing.T) {
	const generated = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-}}\n"
	inFolderWith(t, map[string]string{"app/v1.2/jobs.yaml": generated + generated + configMaps("a- (2)") + generated})
	var report struct {
		Cases []struct {
			Name  string `xml:"name,attr"`
			Class string `xml:"classname,attr"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(run("", "check", "app", "-o", "junit").Stdout), &report); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, c := range report.Cases {
		names = append(names, strings.TrimPrefix(c.Name, "ConfigMap default/"))
		wantEqual(t, c.Class, "app/v1_2/jobs_yaml")
	}
	wantEqual(t, names, []string{"a-", "a- (2)", "a- (2) (2)", "a- (3)"})
}
