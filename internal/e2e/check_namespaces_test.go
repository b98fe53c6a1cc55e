package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// A namespaceLog has the reviews of Namespaces, and then the labels that a ConfigMap's rule finds.
type namespaceLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *namespaceLog) add(what string, labels ...map[string]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, fmt.Sprint(what, labels))
}

func (l *namespaceLog) take() (lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines, l.lines = l.lines, nil
	return lines
}

func (l *namespaceLog) register(wh *webhooks.WebHook) {
	core := corev1.SchemeGroupVersion.WithResource
	type request = webhooks.Request[corev1.Namespace]
	webhooks.Mutate(wh, webhooks.On("/born", core("namespaces"), admissionv1.Create), func(_ context.Context, r *request) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "born", "here")
		return nil
	})
	writes := webhooks.On("/log", core("namespaces"), admissionv1.Create, admissionv1.Update)
	webhooks.Validate(wh, writes, func(_ context.Context, r *request) error {
		switch {
		case r.Old != nil:
			l.add("UPDATE", r.Old.Labels, r.New.Labels)
		case r.New.Labels["theirs"] == "": // or else it is the stored one, which check is given too
			l.add("CREATE", r.New.Labels)
		}
		return nil
	})
	namespaces := lookup.For[corev1.Namespace](wh, core("namespaces"), "")
	inside := webhooks.On("/log", core("configmaps"), admissionv1.Create)
	webhooks.Validate(wh, inside, func(ctx context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		if r.Name != "inside" {
			return nil
		}
		namespace, err := namespaces.Get(ctx, "", r.Namespace)
		if err == nil {
			l.add("found", namespace.Labels)
		}
		return err
	})
}

// testNamespaces has kubectl apply several manifests of one Namespace, for real.
func (c *defaultCluster) testNamespaces(t *testing.T) {
	wh, n := newWatchedHook()
	var log namespaceLog
	log.register(wh)
	c.serve(t, wh, n)
	write := func(text string) string {
		file := filepath.Join(t.TempDir(), "a.yaml")
		check(t, os.WriteFile(file, []byte(text), 0o600))
		return file
	}
	const bare, a, b, noA = "", "labels: {a: x}", "labels: {b: x}", "labels: {a: null, b: x}"
	for i, tc := range []struct {
		// verb makes the Namespace beforehand, with the label a. With "apply" and "create", someone then adds a label.
		verb      string
		manifests []string
	}{
		{"", []string{a, bare}}, {"", []string{a, b}}, {"", []string{bare, a, b}},
		{"create", []string{bare}}, {"create", []string{noA}}, {"create", []string{b, bare}},
		{"apply", []string{bare}}, {"apply", []string{b, a}},
		{"base", []string{bare}}, {"base", []string{b, a}},
	} {
		name := fmt.Sprint("applied-", i)
		fileOf := func(metadata ...string) string {
			var text strings.Builder
			for _, m := range metadata {
				fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, %s}}\n", name, m)
			}
			return write(text.String())
		}
		ways := [][]string{nil}
		switch tc.verb {
		case "base":
			must(c.kubectl("apply", "-f", fileOf(a)))
			ways = [][]string{{"--with", fileOf(a)}}
		case "apply", "create":
			must(c.kubectl(tc.verb, "-f", fileOf(a)))
			must(c.kubectl("label", "namespace", name, "theirs=x"))
			stored := write(must(c.kubectl("get", "namespace", name, "-o", "yaml")))
			ways = [][]string{{"--with", stored}, {stored}}
		}
		log.take()
		var had []map[string]string
		for _, m := range tc.manifests {
			must(c.kubectl("apply", "-f", fileOf(m)))
			had = append(had, must(c.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})).Labels)
		}
		// The last of several manifests always takes a label away here, so the rule also finds the labels before it.
		last := len(had) - 1
		log.add("found", had[last])
		if last > 0 {
			log.add("found", had[last-1])
		}
		want := log.take()
		wantEqual(t, len(want), len(had)+min(len(had), 2))

		manifests := fileOf(tc.manifests...)
		inside := write("{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: " + name + "}}")
		for _, way := range ways {
			var out bytes.Buffer
			root := cli.Command(wh, &standalone.Options{}, &standalone.Workload{})
			root.SetArgs(slices.Concat([]string{"check", inside, manifests}, way))
			root.SetOut(&out)
			if status := cli.Execute(root); status != 0 {
				t.Errorf("%v: got the status %d and %s", tc, status, &out)
			}
			if got := log.take(); !slices.Equal(got, want) {
				t.Errorf("%v with %v:\n  kubectl: %q\n  check:   %q", tc, way, want, got)
			}
		}
	}
}
