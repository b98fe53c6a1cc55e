package controllerruntime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap/zapcore"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// metric returns the value of one series in the manager's metrics.
func metric(series string) (value float64) {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(ctrlmetrics.Registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	_, rest, _ := strings.Cut(w.Body.String(), "\n"+series+" ")
	_, _ = fmt.Sscan(rest, &value) // zero if there is none
	return value
}

func TestLogsKeepTheirLevels(t *testing.T) {
	for _, level := range []zapcore.Level{zapcore.DebugLevel, zapcore.InfoLevel} {
		o, logs := newOperator(t), &journal{}
		mgr := o.newManager(manager.Options{Logger: zap.New(zap.WriteTo(logs), zap.Level(level))})
		check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(handler[*hub](func(ctx context.Context, _ string, jobs ...*hub) (admission.Warnings, error) {
			log.FromContext(ctx).Info("from the handler")
			return nil, map[string]error{"denied": errors.New("no"), "failed": webhooks.Failure(errors.New("an outage"))}[jobs[0].Name]
		})).Complete())
		start(t, mgr)
		eventually(t, "the pod is ready", o.isReady)
		for _, name := range []string{"allowed", "denied", "failed"} {
			o.post(validatePath, create(job("v1", `"name":"`+name+`",`, "")))
		}
		o.post(validatePath, []byte("{"))

		for _, line := range [][]string{
			{`"level":"info"`, `"logger":"admission"`, "from the handler", `"Job":{"name":"denied","namespace":"shop"}`, `"user":"test-user"`},
			{`"level":"info"`, `"logger":"webhooks"`, `"outcome":"denied"`},
			{`"level":"warn"`, "cannot read the review"},
			{`"level":"error"`, `"error":"an outage"`},
		} {
			if !logs.has(line...) {
				t.Errorf("no line has %s:\n%s", line, logs)
			}
		}
		if got, want := logs.has(`"level":"debug"`, `"outcome":"allowed"`), level == zapcore.DebugLevel; got != want {
			t.Errorf("at the level %s, an allowed review is logged: %t\n%s", level, got, logs)
		}
	}
}

func TestEveryManagerOfAProcessCountsInItsRegistry(t *testing.T) {
	const (
		reviews     = `hookmux_reviews_total{operation="CREATE",outcome="denied",path="` + validatePath + `"}`
		conversions = `hookmux_conversions_total{from="v1",kind="Job.batch.example.com",outcome="converted",to="v2"}`
	)
	byHand, converter := &controllerruntime.Server{}, &conversion.Handler{}
	check(controllerruntime.Convert(converter, newScheme()))
	byHand.Register("/convert", converter)

	for name, o := range map[string]manager.Options{
		"controller-runtime's server": {}, "a Server": {WebhookServer: &controllerruntime.Server{}}, "a Handler from before the manager": {WebhookServer: byHand},
	} {
		mgr, before := newManager(o), [2]float64{metric(reviews), metric(conversions)}
		check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(naming[*hub]()).Complete())
		webhooktest.Send(t, mgr.GetWebhookServer().WebhookMux(), validatePath, webhooktest.Create(hubWith(""))).WantDenied("ValidateCreate")
		wantConversion(t, mgr.GetWebhookServer().WebhookMux())
		if got := [2]float64{metric(reviews) - before[0], metric(conversions) - before[1]}; got != [2]float64{1, 1} {
			t.Errorf("%s: counted %v reviews and conversions, want one of each", name, got)
		}
	}
}

func TestAMovedWebhookKeepsControllerRuntimesSeries(t *testing.T) {
	const label = `webhook="` + validatePath + `"}`
	read := func() [3]float64 {
		return [...]float64{
			metric(`controller_runtime_webhook_requests_total{code="200",` + label),
			metric(`controller_runtime_webhook_latency_seconds_count{` + label),
			metric(`controller_runtime_webhook_requests_in_flight{` + label),
		}
	}
	for name, o := range map[string]manager.Options{"controller-runtime's server": {}, "a Server": {WebhookServer: &controllerruntime.Server{}}} {
		mgr, before := newManager(o), read()
		var during [3]float64
		check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(handler[*hub](func(context.Context, string, ...*hub) (admission.Warnings, error) {
			during = read()
			return nil, errors.New("no")
		})).Complete())
		webhooktest.Send(t, mgr.GetWebhookServer().WebhookMux(), validatePath, webhooktest.Create(hubWith(""))).WantDenied("no")

		if want := [...]float64{before[0], before[1], 1}; during != want {
			t.Errorf("%s: during the review, the requests, latencies and requests in flight are %v, want %v", name, during, want)
		}
		if got, want := read(), [...]float64{before[0] + 1, before[1] + 1, 0}; got != want {
			t.Errorf("%s: after the review they are %v, want %v", name, got, want)
		}
	}
}
