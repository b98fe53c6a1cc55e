package tracing_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/tracing"
)

func TestOneSpanUnderTheAPIServersTrace(t *testing.T) {
	const traceID, parentID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for outcome, tc := range map[string]struct {
		err  error
		code codes.Code
	}{
		"allowed": {nil, codes.Unset}, "denied": {errors.New("private"), codes.Unset}, "failed": {webhooks.Failure(io.EOF), codes.Error},
	} {
		spans := tracetest.NewSpanRecorder()
		wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
		wh.Use(tracing.Middleware(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
		var inHandler trace.SpanContext
		webhooks.Validate(wh, webhooks.On("/v", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create),
			webhooks.Named("rule", func(ctx context.Context, _ *webhooks.Request[corev1.Pod]) error {
				inHandler = trace.SpanContextFromContext(ctx)
				return tc.err
			}))
		r := httptest.NewRequest(http.MethodPost, "/v", bytes.NewReader(fixture.Review("pod-create-small")))
		r.Header.Set("Traceparent", "00-"+traceID+"-"+parentID+"-01")
		wh.ServeHTTP(httptest.NewRecorder(), r)

		if len(spans.Ended()) != 1 {
			t.Fatalf("%s: got %d spans", outcome, len(spans.Ended()))
		}
		span := spans.Ended()[0]
		text := span.Status().Description
		for _, a := range span.Attributes() {
			text += fmt.Sprint(" ", a.Key, "=", a.Value.AsInterface())
		}
		if span.Name() != "admission /v" || span.Parent().SpanID().String() != parentID || inHandler.TraceID().String() != traceID ||
			!inHandler.Equal(span.SpanContext()) || span.Status().Code != tc.code || strings.Contains(text, "admission.rules=[rule]") != (tc.err != nil) ||
			!strings.Contains(text, "admission.outcome="+outcome) || !strings.Contains(text, "admission.name=small") || strings.Contains(text, "private") {
			t.Errorf("%s: got %s under %v with %v:%s", outcome, span.Name(), span.Parent().SpanID(), span.Status(), text)
		}
	}
}
