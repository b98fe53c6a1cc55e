package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/internal/e2e/example"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func TestTheGuideNamesTheGoVersion(t *testing.T) {
	version := regexp.MustCompile(`(?m)^go (1\.\d+)`).FindSubmatch(must(os.ReadFile("../../go.mod")))[1]
	named := regexp.MustCompile(`Go 1\.\d+`).FindAllString(string(must(os.ReadFile("../../docs/migrating.md"))), -1)
	wantEqual(t, named, []string{"Go " + string(version), "Go " + string(version)}) // for an operator, and for Agones
}

func TestAVendoredOperatorNeedsNoClone(t *testing.T) {
	root := t.TempDir()
	dir, clone := filepath.Join(root, "operator"), filepath.Join(root, "hookmux")
	check(t, os.CopyFS(dir, os.DirFS(example.Dir)))
	check(t, os.Symlink(must(filepath.Abs("../..")), clone))
	goMod := filepath.Join(dir, "go.mod")
	check(t, os.WriteFile(goMod, []byte(strings.ReplaceAll(string(must(os.ReadFile(goMod))), "=> ../..", "=> ../hookmux")), 0o600))
	run := func(args ...string) {
		cmd := exec.Command("go", args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v: %s", args, err, out)
		}
	}
	run("mod", "vendor")
	check(t, os.Remove(clone))
	run("list", "-mod=vendor", "-deps", "./cmd")
}

// addLabeller has wh give the ConfigMaps of namespace the label key, at a path of that name.
func addLabeller(wh *webhooks.WebHook, namespace, key string) {
	wh.SetPolicy("/"+key, webhooks.Policy{NamespaceSelector: only(namespace)})
	webhooks.Mutate(wh, webhooks.On("/"+key, configMaps, admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, key, "yes")
		return nil
	})
}

func labelsGiven(t *testing.T, namespace string) map[string]string {
	check(t, settleConfigurations())
	return must(admin.CoreV1().ConfigMaps(namespace).Create(ctx, configMap("a"), dryRun)).Labels
}

func TestTwoWebHooksOnOneMuxKeepAConfigurationEach(t *testing.T) {
	mux, namespace := http.NewServeMux(), newNamespace()
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	hooks := map[string]*webhooks.WebHook{"offline": webhooks.NewWebHook(mux), "upgrades": webhooks.NewWebHook(mux)}
	for key, wh := range hooks {
		addLabeller(wh, namespace, key)
		t.Cleanup(func() { deleteConfigurations(namespace + key) })
	}
	for range 2 { // as after a restart
		for key, wh := range hooks {
			config := manifest.Config{Name: namespace + key, URL: server.URL, CABundle: caOf(server)}
			check(t, cluster.Apply(ctx, admin, must(manifest.Build(wh, config))))
		}
	}
	for key := range hooks {
		wantEqual(t, must(kubectl("", "get", "mutatingwebhookconfiguration", namespace+key, "-o", "jsonpath={.webhooks[*].clientConfig.url}")), server.URL+"/"+key)
	}
	wantEqual(t, labelsGiven(t, namespace), map[string]string{"offline": "yes", "upgrades": "yes"})
}

func TestAnEntryThatOtherCodePrunedComesBackWithTheChart(t *testing.T) {
	wh, namespace := webhooks.NewWebHook(nil), newNamespace()
	addLabeller(wh, namespace, "kept")
	addLabeller(wh, namespace, "pruned")
	server := httptest.NewTLSServer(wh)
	t.Cleanup(server.Close)
	var chart strings.Builder
	check(t, manifest.WriteYAML(&chart, &must(manifest.Build(wh, manifest.Config{Name: namespace, URL: server.URL})).Mutating))
	applyChart := func() { check(t, errOf(kubectl(chart.String(), "apply", "-f", "-"))) }
	adopt := func() (found []cluster.Mismatch) {
		options := cluster.AdoptOptions{Prune: true, Report: func(m cluster.Mismatch) { found = append(found, m) }}
		check(t, cluster.Adopt(ctx, admin, wh, manifest.Config{Name: namespace, CABundle: caOf(server)}, options))
		return found
	}
	applyChart()
	t.Cleanup(func() { deleteConfigurations(namespace) })
	check(t, errOf(kubectl("", "patch", "mutatingwebhookconfiguration", namespace, "--type=json", "-p", `[{"op":"remove","path":"/webhooks/1"}]`)))

	wantEqual(t, adopt(), []cluster.Mismatch{{Problem: cluster.NoEntry, Path: "/pruned"}})
	wantEqual(t, labelsGiven(t, namespace), map[string]string{"kept": "yes"})

	applyChart()
	wantEqual(t, adopt(), nil)
	wantEqual(t, labelsGiven(t, namespace), map[string]string{"kept": "yes", "pruned": "yes"})
}
