package metrics_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/metrics"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func call(h http.Handler, target, body string) string {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, target, strings.NewReader(body)))
	return w.Body.String()
}

func scrape(registry *prometheus.Registry) string {
	return call(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "/", "")
}

func namedPod(name string) *corev1.Pod { return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func TestMetricsMatchTheRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, quiet := prometheus.NewPedanticRegistry(), &logrus.Logger{Out: io.Discard}
		m, err := metrics.New(registry)
		if _, again := metrics.New(registry); err != nil || again == nil {
			t.Fatalf("got %v, and then %v", err, again)
		}
		wh, converter := &webhooks.WebHook{Logger: quiet}, &conversion.Handler{Logger: quiet}
		m.ObserveWebHook(wh)
		m.ObserveConversions(converter)
		m.ObserveCertificate(func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return nil, errors.New("none yet") })
		if text := scrape(registry); strings.Contains(text, "expiry") || strings.Contains(text, "in_force") {
			t.Errorf("a gauge that has no source:\n%s", text)
		}
		m.ObserveCertificate(func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Leaf: &x509.Certificate{NotAfter: time.Unix(1234, 0)}}, nil
		})
		m.CountReconcileError(io.EOF)
		m.ObserveRules(func() bool { return false })
		m.ObserveRules(func() bool { return true })
		lookup.For[corev1.Namespace](wh, corev1.SchemeGroupVersion.WithResource("namespaces"), "")

		var during string
		refuse := func(context.Context, *webhooks.Request[corev1.Pod]) error { return io.EOF }
		route := webhooks.On("/m", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create, admissionv1.Update)
		webhooks.Mutate(wh, route, func(ctx context.Context, r *webhooks.Request[corev1.Pod]) error {
			switch r.Name {
			case "patch":
				r.New.Spec.NodeName, during = "n", scrape(registry)
			case "deny":
				return webhooks.Named("named", refuse)(ctx, r)
			case "old":
				r.Old = r.New.DeepCopy()
				return webhooks.Named("named", webhooks.OnlyNewViolations(refuse))(ctx, r)
			case "panic":
				panic("x")
			case "slow":
				time.Sleep(8 * time.Second)
			case "waive":
				return webhooks.WarnOnly("rule", refuse)(ctx, r)
			}
			return nil
		})
		for _, name := range []string{"patch", "deny", "deny", "panic", "slow", "waive", "old"} {
			body, _ := webhooktest.Create(namedPod(name)).Body()
			call(wh, "/m?timeout=10s", string(body))
		}
		for _, name := range []string{"deny", "waive", "old"} {
			body, _ := webhooktest.Update(namedPod(name), namedPod(name)).DryRun().Body()
			call(wh, "/m", string(body))
		}
		call(wh, "/m", `{"request":{"operation":"DELETE","namespace":"planted","kind":{"kind":"planted"}}}`)
		call(wh, "/m", `{"request":{"operation":"planted"}}`)
		call(wh, "/planted", `{}`)
		same := func(context.Context, *struct{}, *struct{}) error { return nil }
		conversion.Add(converter, schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Gadget"}, "v1", same, same)
		call(converter, "/", string(fixture.Review("conversionreview")))
		call(converter, "/", `{"request":{"desiredAPIVersion":"planted/planted","objects":[{"apiVersion":"planted/v1","kind":"planted"}]}}`)

		text := scrape(registry)
		for line := range strings.Lines(`hookmux_reviews_total{operation="CREATE",outcome="allowed",path="/m"} 3
hookmux_reviews_total{operation="CREATE",outcome="patched",path="/m"} 1
hookmux_reviews_total{operation="CREATE",outcome="denied",path="/m"} 2
hookmux_reviews_total{operation="CREATE",outcome="failed",path="/m"} 1
hookmux_reviews_total{operation="DELETE",outcome="unmatched",path="/m"} 1
hookmux_reviews_total{operation="DELETE",outcome="failed",path="/m"} 0
hookmux_review_duration_seconds_sum{operation="CREATE",outcome="allowed",path="/m"} 8
hookmux_reviews_in_flight{path="/m"} 0
hookmux_reviews_near_timeout_total{path="/m"} 1
hookmux_unmatched_reviews_total{path="/m"} 1
hookmux_panics_total{path="/m"} 1
hookmux_malformed_requests_total{code="400",path="/m"} 1
hookmux_reviews_total{operation="UPDATE",outcome="denied",path="/m"} 1
hookmux_dry_run_reviews_total{operation="UPDATE",outcome="denied",path="/m"} 1
hookmux_dry_run_reviews_total{operation="CREATE",outcome="denied",path="/m"} 0
hookmux_warn_only_total{dry_run="false",path="/m",rule="rule"} 1
hookmux_warn_only_total{dry_run="true",path="/m",rule="rule"} 1
hookmux_ratcheted_total{dry_run="false",path="/m",rule="named"} 1
hookmux_ratcheted_total{dry_run="true",path="/m",rule="named"} 1
hookmux_rule_denials_total{dry_run="false",path="/m",rule="named"} 2
hookmux_rule_denials_total{dry_run="true",path="/m",rule="named"} 1
hookmux_rules_in_force 0
hookmux_conversions_total{from="v1",kind="Gadget.example.com",outcome="converted",to="v2"} 1
hookmux_conversions_total{from="",kind="",outcome="failed",to=""} 1
hookmux_certificate_expiry_timestamp_seconds 1234
hookmux_reconcile_errors_total 1
`) {
			if !strings.Contains(text, line) {
				t.Errorf("missing: %s", line)
			}
		}
		if strings.Contains(text, "planted") || !strings.Contains(during, `hookmux_reviews_in_flight{path="/m"} 1`) {
			t.Errorf("got\n%s\nand during a review\n%s", text, during)
		}

		alerts, err := os.ReadFile("alerts.yaml")
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range regexp.MustCompile(`hookmux_\w+`).FindAllString(string(alerts), -1) {
			if !strings.Contains(text, "# TYPE "+name+" ") {
				t.Errorf("an alert uses %s, which does not exist", name)
			}
		}
	})
}

func TestWhatMiddlewareDecidesIsCounted(t *testing.T) {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	wh.AddHandler("/v", schema.GroupKind{Kind: "Pod"}, admissionv1.Create,
		func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
	wh.Use(func(ctx context.Context, call *webhooks.Call, next func(context.Context) webhooks.Result) error {
		switch call.Name {
		case "deny":
			return io.EOF
		case "panic":
			panic("x")
		}
		next(ctx)
		return webhooks.Failure(io.EOF)
	})
	registry := prometheus.NewRegistry()
	m, err := metrics.New(registry)
	if err != nil {
		t.Fatal(err)
	}
	m.ObserveWebHook(wh) // last, as standalone.Run does
	for _, name := range []string{"deny", "panic", "fail"} {
		call(wh, "/v", `{"request":{"operation":"CREATE","kind":{"kind":"Pod"},"name":"`+name+`"}}`)
	}
	text := scrape(registry)
	for _, line := range []string{`"allowed",path="/v"} 0`, `"denied",path="/v"} 1`, `"failed",path="/v"} 2`, `panics_total{path="/v"} 1`} {
		if !strings.Contains(text, line) {
			t.Errorf("missing %s in\n%s", line, text)
		}
	}
}

func Example() {
	registry := prometheus.NewRegistry()
	m, err := metrics.New(registry)
	if err != nil {
		log.Fatal(err)
	}
	wh := webhooks.NewWebHook(nil)
	m.ObserveWebHook(wh)
	wh.AddHandler("/v", schema.GroupKind{Kind: "Pod"}, admissionv1.Create,
		func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })

	call(wh, "/v", `{"request":{"operation":"CREATE","kind":{"kind":"Pod"}}}`)
	fmt.Println(regexp.MustCompile(`hookmux_reviews_total.*"allowed".*`).FindString(scrape(registry)))
	// Output: hookmux_reviews_total{operation="CREATE",outcome="allowed",path="/v"} 1
}
