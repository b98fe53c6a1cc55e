package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// newWebHook judges ConfigMaps by their names, outside namespaces with the label exempt.
func newWebHook() *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	on := func(path, resource string) webhooks.Route {
		return webhooks.On(path, corev1.SchemeGroupVersion.WithResource(resource), admissionv1.Create)
	}
	wh.SetPolicy("/check", webhooks.Policy{FailurePolicy: registrationv1.Ignore, NamespaceSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "exempt", Operator: metav1.LabelSelectorOpDoesNotExist}},
	}})
	webhooks.Validate(wh, on("/check", "configmaps"), webhooks.Named("names", func(ctx context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		switch name, _, _ := strings.Cut(r.Name, "-"); name {
		case "bad":
			return field.Forbidden(field.NewPath("metadata", "name"), "pick another"+r.New.Data["echo"])
		case "odd":
			r.Warnf("%s %s, dry: %v", r.UserInfo.Username, r.UserInfo.Groups, r.IsDryRun())
		case "boom":
			panic("private")
		case "lookup":
			return webhooks.Failure(kubernetes.NewForConfigOrDie(cli.RESTConfig(ctx)).RESTClient().Get().Do(ctx).Error())
		}
		return nil
	}))
	wh.SetPolicy("/change", webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	webhooks.Mutate(wh, on("/change", "secrets"), func(_ context.Context, r *webhooks.Request[corev1.Secret]) error {
		r.New.Data["b"], r.New.Data["c"] = []byte("hunter3"), []byte("hunter4")
		return nil
	})
	return wh
}

type outcome struct {
	Status         int
	Stdout, Stderr string
}

func execute(root *cobra.Command, stdin string, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	root.SetArgs(append([]string{}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	return outcome{cli.Execute(root), stdout.String(), stderr.String()}
}

func run(stdin string, args ...string) outcome {
	return execute(cli.Command(newWebHook(), &standalone.Options{Name: "guard", Namespace: "guard"}, &standalone.Workload{}), stdin, args...)
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func (o outcome) want(t *testing.T, status int, texts ...string) outcome {
	t.Helper()
	for _, text := range append(texts, "") { // the status counts with no text too
		if o.Status != status || !strings.Contains(o.Stdout+o.Stderr, text) {
			t.Fatalf("want status %d and %q, got %+v", status, text, o)
		}
	}
	return o
}

func configMaps(metadata ...string) (text string) {
	for _, m := range metadata {
		text += "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + m + "}\n"
	}
	return text
}

const exempt = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: free, labels: {exempt: 'yes'}}\n"

func TestCheckReportsForPeople(t *testing.T) {
	wantEqual(t, run(configMaps("good", "bad", "odd, namespace: shop", "bad, namespace: free")+exempt, "check", "-"), outcome{Status: 1, Stdout: `stdin:6: ConfigMap default/bad: denied
  stdin:8: names: metadata.name: Forbidden: pick another
stdin:10: ConfigMap shop/odd: allowed
  warning: names: test-user [system:authenticated], dry: true

names: 1 denied, 1 warned
5 objects: 1 denied, 2 allowed, 2 unmatched; 1 with warnings
`})
	wantEqual(t, run(configMaps("good"), "check", "-f", "-"), outcome{Stdout: "1 object: 1 allowed\n"})
	wantEqual(t, run(configMaps("bad")+exempt, "check", "-", "-n", "free", "--explain").Stdout, `stdin:2: ConfigMap free/bad: unmatched
  path /change: not called: its rules do not cover the request
  path /check: not called: its namespaceSelector does not match
stdin:6: Namespace free: unmatched
  path /change: not called: its rules do not cover the request
  path /check: not called: its rules do not cover the request

2 objects: 2 unmatched
`)
	run("{apiVersion: v1, kind: Secret, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}]}", "check", "-").want(t, 1, "1 denied")
	run(configMaps("odd"), "check", "-", "--as=alice", "--as-group=a", "--as-group=b").want(t, 0, "alice [a b system:authenticated]")
	run(configMaps("odd"), "check", "-", "--as=system:serviceaccount:shop:ci").want(t, 0, "[system:serviceaccounts system:serviceaccounts:shop system:authenticated]")
}

func TestCheckSkipsNoPathOverLabelsThatItDoesNotKnow(t *testing.T) {
	optIn := manifest.ExceptNamespaces("kube-system")
	optIn.MatchLabels = map[string]string{"guarded": "yes"}
	check := func(stdin string) outcome {
		wh := newWebHook()
		wh.SetPolicy("/check", webhooks.Policy{NamespaceSelector: optIn})
		return execute(cli.Command(wh, &standalone.Options{}, &standalone.Workload{}), stdin, "check", "-")
	}
	const shop = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {guarded: '%s'}}\n"
	bad := configMaps("bad, namespace: shop")
	check(bad).want(t, 2, "failure: /check: its namespaceSelector needs the labels of the namespace shop", "1 failed")
	check(bad+fmt.Sprintf(shop, "yes")).want(t, 1, "1 denied")
	check(bad+fmt.Sprintf(shop, "no")).want(t, 0, "2 unmatched")
	check(configMaps("bad, namespace: kube-system")).want(t, 0, "1 unmatched")
	check("{apiVersion: v1, kind: Pod}").want(t, 0, "1 unmatched")
}

func verdicts(t *testing.T, stdout string) (all []string) {
	t.Helper()
	for line := range strings.Lines(stdout) {
		var r struct{ Kind, Namespace, Name, Outcome string }
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		all = append(all, r.Kind+" "+r.Namespace+"/"+r.Name+" "+r.Outcome)
	}
	return all
}

func TestCheckPrintsOneJSONObjectALine(t *testing.T) {
	got := run(configMaps("good", "bad", "boom")+exempt+"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}\n---\n[", "check", "-", "-o", "json").want(t, 2)
	wantEqual(t, verdicts(t, got.Stdout), []string{
		"ConfigMap default/good allowed", "ConfigMap default/bad denied", "ConfigMap default/boom failed", "Namespace /free unmatched", "Secret default/s patched",
	})
}

func TestCheckGoesOnPastTroubleAndEndsWithTwo(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml": configMaps("good") + "---\nkind: ConfigMap\n\tname: a\n" + configMaps("bad-1"), "b/c.YML": configMaps("bad-2"),
		"d.json":     `{"apiVersion":"v1","kind":"ConfigMapList","items":[` + "\n{\"metadata\":{\"name\":\"a\"}},\n" + `{"metadata":{"name":"bad-3"}}]}` + "\n{\n,",
		"empty.yaml": "# nothing\n", "notes.txt": "[", ".git/a.yml": "[", ".hidden/a.yml": configMaps("good"),
	} {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	run("", "check", ".", "missing.yaml").want(t, 2, "error: a.yaml:7: not valid YAML", "a.yaml:9: ConfigMap default/bad-1: denied", "b/c.YML:2: ConfigMap default/bad-2",
		"d.json:3: ConfigMap default/bad-3", "error: d.json:5: not valid JSON", "error: missing.yaml: ", "6 objects: 3 denied, 3 allowed; 3 errors")
	run("", "check", ".", "-R=false").want(t, 2, "4 objects")
	run("", "check", "empty.yaml").want(t, 2, "found no objects in empty.yaml")

	for stdin, text := range map[string]string{
		"":                                      "found no objects",
		"{apiVersion: v1, kind: List, items: }": "found no objects",
		configMaps("boom", "bad"):               "the webhook panicked: see its log (a cluster would go on, with failurePolicy Ignore)",
		"a: 1\nb:\n  c: 1\n d: 2\n":             "stdin:4: not valid YAML or JSON: did not find expected key",
		"---\na: *hunter2\n":                    "stdin:2: not valid YAML or JSON: unknown anchor\n",
		"a: {{hunter2}}\n":                      "stdin:1: not valid YAML or JSON: invalid map key\n",
		configMaps("boom"):                      "panic: private",
		configMaps("lookup"):                    "this command has no cluster",
		configMaps("a, labels: {b: 1}"):         "metadata.labels.b: the number does not fit string",
		"{apiVersion: v1, kind: Configmap}":     "the built-in kind is ConfigMap",
		configMaps("good") + "--- a\n":          `stdin:5: only a comment may follow "---"`,
	} {
		run(stdin, "check", "-", "-n", "shop").want(t, 2, text)
	}
}

func TestAnObjectCannotWriteToTheTerminal(t *testing.T) {
	const hostile = `\u001b[2J\u009b31m\r\u202e\u007f`
	stdin := `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"bad-` + hostile + `\n"},"data":{"echo":"` + hostile + `"}}
		{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","annotations":{"a":"` + hostile + `"}},"data":{"` + hostile + `":""}} {"apiVersion":"` + hostile + `","kind":"` + hostile + `"}`
	for _, format := range []string{"", "json"} {
		got := run(stdin, "check", "-", "--diff", "--explain", "-o", format)
		if text := got.Stdout + got.Stderr; strings.ContainsAny(text, "\x1b\u009b\r\u202e\x7f") || !strings.Contains(text, `\u009b31m`) {
			t.Errorf("got %q", text)
		}
	}
}

func TestADiffHidesASecretsValues(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter0, copy: hunter5}}, stringData: {a: hunter1, b: hunter2}}"
	got := run(secret, "check", "-", "--diff").want(t, 0, "  -  b: (hidden)\n  +  b: (hidden, and changed)\n  +  c: (hidden)\n")
	if text := got.Stdout + run(secret, "check", "-", "--diff", "--explain", "-ojson").Stdout; strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
		t.Errorf("got %s", text)
	}
}

func TestInstallAndMistakesOnTheCommandLine(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if got := run("", "install", "--image", "guard:1").want(t, 0, "image: guard:1", "namespace: guard"); strings.Contains(got.Stdout, "null") {
		t.Errorf("want no null in the install, got %s", got.Stdout)
	}
	run("", "install", "--image", "guard:1", "-n", "other").want(t, 0, "namespace: other", "- --namespace=other")
	for args, text := range map[string]string{
		"install": "pass --image", "": "not in a cluster: pass --kubeconfig and --url", "serve --kubeconfig=missing": "read the kubeconfig",
		"serve --context=a --kubeconfig=" + new(fakeCluster).kubeconfig(t): "pass --kubeconfig and --url",
		"chek": "check", "check": "name the files", "check - -o yaml": "use json", "audit --all": "audit --help",
	} {
		run("", strings.Fields(args)...).want(t, 2, text)
	}
}

func TestAProgramAddsFlagsAndCommands(t *testing.T) {
	var w standalone.Workload
	root := cli.Command(newWebHook(), &standalone.Options{Name: "guard", Namespace: "guard"}, &w)
	root.PersistentFlags().Int32Var(&w.Replicas, "replicas", 2, "")
	root.AddCommand(&cobra.Command{Use: "version", Run: func(cmd *cobra.Command, _ []string) { cmd.Println("1.2") }})
	execute(root, "", "install", "--image=a", "--replicas=7").want(t, 0, "replicas: 7")
	execute(root, "", "version").want(t, 0, "1.2")
}

func TestOnlySimulateAndCLILinkTheAPIServer(t *testing.T) {
	if testing.Short() {
		t.Skip("runs go list")
	}
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	var linking []string
	for line := range strings.Lines(string(out)) {
		pkg, _, _ := strings.Cut(line, " ")
		if strings.Contains(line, "k8s.io/apiserver/") {
			owner, _, _ := strings.Cut(pkg, "/internal/")
			linking = append(linking, filepath.Base(owner))
		}
	}
	wantEqual(t, slices.Compact(linking), []string{"cli", "simulate"})
}
