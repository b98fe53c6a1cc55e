package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/metrics"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

const unreachable = "unreachable"

// An alertRule is as Prometheus reports it.
type alertRule struct {
	Name, State, Health string
	LastEvaluation      time.Time
	Alerts              []struct{}
}

// startPrometheus runs the shipped rules on registry, four times a second, and on
// what the API server says of the webhook called unreachable.
func startPrometheus(t *testing.T, registry *prometheus.Registry) (rules func() []alertRule) {
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/apiserver", func(w http.ResponseWriter, r *http.Request) {
		text, _ := admin.RESTClient().Get().AbsPath("/metrics").DoRaw(r.Context()) // a scrape that is cut short has none
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for line := range bytes.Lines(text) {
			if bytes.HasPrefix(line, []byte("apiserver_admission_webhook_")) && bytes.Contains(line, []byte(unreachable)) {
				_, _ = w.Write(line)
			}
		}
	})
	target := httptest.NewServer(mux)
	t.Cleanup(target.Close)
	dir, addr := t.TempDir(), nextIP()+":9090"
	check(t, os.WriteFile(dir+"/config", fmt.Appendf(nil, `
global: {scrape_interval: 250ms, scrape_timeout: 250ms, evaluation_interval: 250ms}
rule_files: [%q]
scrape_configs:
  - {job_name: webhook, static_configs: [{targets: [%[2]q]}]}
  - {job_name: apiserver, static_configs: [{targets: [%[2]q]}], metrics_path: /apiserver, scrape_interval: 2s, scrape_timeout: 2s}
`, must(filepath.Abs("../../webhooks/metrics/alerts.yaml")), target.Listener.Addr()), 0o600))

	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "prometheus"),
		"--config.file", dir+"/config", "--storage.tsdb.path", dir+"/data", "--web.listen-address", addr)
	cmd.Stderr = &output
	if err := cmd.Start(); errors.Is(err, os.ErrNotExist) {
		t.Skip("KUBEBUILDER_ASSETS has no prometheus; ./run installs it if that is unset")
	} else {
		check(t, err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Log(&output)
		}
	})
	eventually(t, "Prometheus has scraped twice", func() bool {
		return strings.Contains(fetch("http://"+addr+"/api/v1/query?query=count_over_time(hookmux_reviews_total[1m])>1"), `"value"`)
	})
	return func() []alertRule {
		var answer struct {
			Data struct{ Groups []struct{ Rules []alertRule } }
		}
		check(t, json.Unmarshal([]byte(fetch("http://"+addr+"/api/v1/rules")), &answer))
		return answer.Data.Groups[0].Rules
	}
}

// An alert is pending once its expression holds, and fires minutes later.
func TestEachAlertAnswersToItsOwnTrouble(t *testing.T) {
	registry, wh, converter := prometheus.NewRegistry(), webhooks.NewWebHook(nil), &conversion.Handler{}
	m := must(metrics.New(registry))
	m.ObserveWebHook(wh)
	m.ObserveConversions(converter)
	var emptied atomic.Bool
	m.ObserveRules(func() bool { return !emptied.Load() })
	var daysLeft atomic.Int64
	daysLeft.Store(8)
	m.ObserveCertificate(func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &tls.Certificate{Leaf: &x509.Certificate{NotAfter: time.Now().AddDate(0, 0, int(daysLeft.Load()))}}, nil
	})
	webhooks.Validate(wh, webhooks.On("/v", corev1.SchemeGroupVersion.WithResource("configmaps"), webhooks.Any),
		func(ctx context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
			if r.Name == "slow" {
				<-ctx.Done()
			}
			return map[string]error{"denied": errors.New("no"), "failed": webhooks.Failure(errors.New("down"))}[r.Name]
		})
	same := func(context.Context, *struct{}, *struct{}) error { return nil }
	conversion.Add(converter, schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Widget"}, "v1", same, same)

	send := func(review webhooktest.Review, timeout string, times int) {
		for range times {
			wh.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/v?timeout="+timeout, bytes.NewReader(must(review.Body()))))
		}
	}
	admit := func(name, timeout string) { send(webhooktest.Create(configMap(name)), timeout, 1) }
	denied := webhooktest.Create(configMap("denied"))
	convert := func(version string) {
		converter.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/", strings.NewReader(
			`{"request":{"desiredAPIVersion":"example.com/`+version+`","objects":[{"apiVersion":"example.com/v1","kind":"Widget"}]}}`)))
	}
	healthy := func() {
		send(webhooktest.Create(configMap("allowed")), "30s", 20)
		send(denied, "30s", 10)
		send(denied.DryRun(), "30s", 40) // most of all reviews
		convert("v2")
	}
	healthy()
	rules := startPrometheus(t, registry)
	pending := func() (names []string) {
		for _, rule := range rules() {
			if rule.State != "inactive" {
				names = append(names, rule.Name)
			}
		}
		return names
	}

	healthy()
	settled := time.Now().Add(time.Second)
	eventually(t, "every rule is evaluated", func() bool {
		return !slices.ContainsFunc(rules(), func(r alertRule) bool { return r.Health != "ok" || r.LastEvaluation.Before(settled) })
	})
	var want []string
	// One entry fails closed, and one open.
	cutOff, namespaces := webhooks.NewWebHook(nil), [...]string{newNamespace(), newNamespace()}
	refuse(cutOff, "/closed", namespaces[0], configMaps)
	refuse(cutOff, "/open", namespaces[1], configMaps)
	cutOff.SetPolicy("/open", webhooks.Policy{NamespaceSelector: only(namespaces[1]), FailurePolicy: "Ignore"})
	check(t, cluster.Apply(ctx, admin, must(manifest.Build(cutOff, manifest.Config{Name: unreachable, URL: "https://" + nextIP() + ":9443"}))))
	t.Cleanup(func() { deleteConfigurations(unreachable) })
	wantEqual(t, pending(), want)
	var causes []func()
	for _, trouble := range []struct {
		alert string
		cause func()
	}{
		{"HookmuxReviewsFailing", func() { admit("failed", "30s") }},
		{"HookmuxCallsNotArriving", func() { _, _ = tryConfigMap(namespaces[0], "a"), tryConfigMap(namespaces[1], "a") }},
		{"HookmuxRulesNotInForce", func() { emptied.Store(true) }},
		{"HookmuxMostReviewsDenied", func() { send(denied, "30s", 10) }},
		{"HookmuxLookupFailing", sync.OnceFunc(func() { lookup.For[corev1.Secret](wh, corev1.SchemeGroupVersion.WithResource("secrets"), "") })},
		{"HookmuxConversionsFailing", func() { convert("v9") }},
		{"HookmuxReviewsNearTimeout", func() { admit("slow", "20ms") }},
		{"HookmuxCertificateExpiring", func() { daysLeft.Store(6) }},
		{"HookmuxReconcileFailing", func() { m.CountReconcileError(nil) }},
	} {
		want = append(want, trouble.alert)
		causes = append(causes, trouble.cause)
		eventually(t, fmt.Sprint("the pending alerts are ", want), func() bool {
			for _, cause := range causes { // or one trouble would lower the share of another
				cause()
			}
			return slices.Equal(pending(), want)
		})
	}
	wantEqual(t, len(rules()), len(want))
	eventually(t, "the alert names both entries", func() bool { return len(rules()[1].Alerts) == 2 })
}
