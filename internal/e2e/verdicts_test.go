package e2e

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

const (
	policyCluster   = "../../examples/policy/rules/testdata/cluster.yaml"
	policyManifests = "../../examples/policy/rules/testdata/manifests.yaml"
)

var standardError = regexp.MustCompile("(?m)^(error|note): .*\n")

// verdictsIn returns those of -o json, in the form of the manifests' label verdict.
func verdictsIn(t *testing.T, report string) map[string]string {
	verdicts := map[string]string{}
	for line := range strings.Lines(standardError.ReplaceAllString(report, "")) {
		var record struct {
			Name, Outcome string
			Violations    []struct{ Rule string }
		}
		check(t, json.Unmarshal([]byte(line), &record))
		verdicts[record.Name] = record.Outcome
		for _, violation := range record.Violations {
			verdicts[record.Name] += "." + violation.Rule
		}
	}
	return verdicts
}

// The example's own unit test expects the same verdicts.
func TestCheckAuditAndTheAPIServerGiveTheExamplesVerdicts(t *testing.T) {
	program, manifests := buildPolicy(t), webhooktest.Load(t, policyManifests)
	want, denied := map[string]string{}, map[string]string{}
	for _, object := range manifests {
		verdict := object.GetLabels()["verdict"]
		want[object.GetName()] = verdict
		if strings.HasPrefix(verdict, "denied") {
			denied[object.GetName()] = verdict
		}
	}
	wantEqual(t, verdictsIn(t, runProgram(t, program, "check", "-o", "json", "--with", policyCluster, policyManifests).out), want)

	must(kubectl("", "create", "-f", policyCluster, "-f", policyManifests))
	audit := func(args ...string) string {
		return runProgram(t, program, append([]string{"audit", "--kubeconfig", kubeconfig}, args...)...).out
	}
	audited := verdictsIn(t, audit("-o", "json", "-n", "store")+audit("-o", "json", "-n", "edge"))
	denied["front"] = "denied.unique-host" // an audit cannot tell which of two Ingresses came first
	denied["excepted"] = "allowed"         // and listed for its exception
	wantEqual(t, audited, denied)
	wantValidSARIF(t, audit("-o", "sarif", "-n", "store"), 4)
	wantValidSARIF(t, runProgram(t, program, "check", "-o", "sarif", "--with", policyCluster, policyManifests).out, 5)
	wantValidSARIF(t, runProgram(t, program, "check", "-o", "sarif", policyCluster).out, 0)
	wantValidSARIF(t, runProgram(t, program, "check", "-o", "sarif", policyCluster, "no such file").out, 0)

	// Applied again, no manifest changes its template, and the shared host is an old violation.
	stored := must(kubectl("", "get", "namespaces,configmaps,ingresses,deployments,pods", "-A", "-o", "yaml"))
	storedFile := t.TempDir() + "/stored.yaml"
	check(t, os.WriteFile(storedFile, []byte(stored), 0o600))
	report := runProgram(t, program, "check", "-o", "json", "--with", storedFile, policyManifests).out
	reapplied := verdictsIn(t, report)
	for name, verdict := range reapplied {
		wantEqual(t, name+" "+verdict, name+" allowed")
	}
	wantEqual(t, regexp.MustCompile(`"name":"taken-host".*"unique-host".*not new`).MatchString(report), true)
	wantEqual(t, len(reapplied), len(want))
	must(kubectl("", "delete", "-f", policyManifests))

	wh := startPolicy(t, "enforce")
	server := httptest.NewTLSServer(wh)
	t.Cleanup(server.Close)
	set := must(manifest.Build(wh, manifest.Config{Name: "verdicts", URL: server.URL, CABundle: caOf(server)}))
	api := admin.AdmissionregistrationV1()
	must(api.ValidatingWebhookConfigurations().Create(ctx, &set.Validating, metav1.CreateOptions{}))
	must(api.MutatingWebhookConfigurations().Create(ctx, &set.Mutating, metav1.CreateOptions{}))
	t.Cleanup(func() { deleteConfigurations("verdicts") })
	ruleInDenial := regexp.MustCompile(`(pinned-images|owner|host-network|unique-host): `)
	live := func() map[string]string {
		verdicts := map[string]string{}
		for _, object := range manifests {
			sent := string(must(object.MarshalJSON()))
			out, err := kubectl(sent, "create", "--dry-run=server", "-o", "json", "-f", "-")
			switch name := object.GetName(); {
			case err != nil:
				verdicts[name] = "denied." + strings.TrimSuffix(ruleInDenial.FindString(out), ": ")
			case strings.Contains(out, "seccompProfile") && !strings.Contains(sent, "seccompProfile"):
				verdicts[name] = "patched"
			default:
				verdicts[name] = "allowed"
			}
		}
		return verdicts
	}
	eventually(t, "the configurations take effect", func() bool {
		got := live()
		return got["unconfined"] == "patched" && got["tagged"] != "allowed"
	})
	wantEqual(t, live(), want)
}

// The schema is that of the OASIS SARIF Technical Committee, unchanged.
func wantValidSARIF(t *testing.T, report string, results int) {
	t.Helper()
	report = standardError.ReplaceAllString(report, "")
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema := must(compiler.Compile("testdata/sarif-schema-2.1.0.json"))
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(report))
	check(t, err)
	check(t, schema.Validate(document))
	wantEqual(t, strings.Count(report, `"ruleId"`), results)
}
