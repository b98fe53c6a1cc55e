package e2e

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"

	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/tracing"
)

// A collector receives the API server's spans.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	spans sync.Map // "trace ID-span ID" to the span's name
}

var apiServerTraces collector

func (c *collector) Export(_ context.Context, r *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	for _, resource := range r.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans.Store(hex.EncodeToString(span.GetTraceId())+"-"+hex.EncodeToString(span.GetSpanId()), span.GetName())
			}
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

// serve writes a configuration with which the API server traces the requests that ask for it.
func (c *collector) serve(configFile string) (stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer()
	otlp.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }()
	config := fmt.Appendf(nil, "apiVersion: apiserver.config.k8s.io/v1\nkind: TracingConfiguration\nendpoint: %q\n", listener.Addr())
	return server.Stop, os.WriteFile(configFile, config, 0o600)
}

func TestAReviewIsASpanUnderTheAPIServers(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	recorder := tracetest.NewSpanRecorder()
	wh := webhooks.NewWebHook(nil)
	wh.Use(tracing.Middleware(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))))
	webhooks.Validate(wh, webhooks.On("/traced", corev1.SchemeGroupVersion.WithResource("configmaps"), webhooks.Any),
		func(context.Context, *webhooks.Request[corev1.ConfigMap]) error { return errors.New("not today") })
	namespace := attach(t, wh, "/traced")

	config := rest.CopyConfig(env.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.Header.Set("Traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
			return next.RoundTrip(r)
		})
	})
	wantError(t, tryConfigMap(namespace, "unsampled"), "not today")
	wantError(t, errOf(kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(namespace).Create(ctx, configMap("sampled"), dryRun)), "not today")

	spans := recorder.Ended()
	if len(spans) != 1 {
		t.Fatalf("got %d spans, want one: the API server sampled one request", len(spans))
	}
	wantEqual(t, spans[0].Name(), "admission /traced")
	wantEqual(t, spans[0].Status().Code, codes.Unset)
	eventually(t, "the API server exports the span's parent", func() bool {
		_, ok := apiServerTraces.spans.Load(traceID + "-" + spans[0].Parent().SpanID().String())
		return ok
	})
}
