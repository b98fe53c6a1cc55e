// Package tracing gives each review an OpenTelemetry span:
//
//	wh.Use(tracing.Middleware(otel.GetTracerProvider()))
package tracing

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/hookmux/hookmux/webhooks"
)

// Middleware returns middleware that starts a span from provider for each review,
// under the API server's trace if the request carries one. Handlers find the span
// in their context.
//
// A failure is a span error; a denial is the webhook at work, and is not. A span
// holds no object, no patch and no denial's text. Its attribute admission.rules names
// the rules that decided. A request that cannot be read as a review gets no span.
func Middleware(provider trace.TracerProvider) webhooks.Middleware {
	tracer := provider.Tracer("github.com/hookmux/hookmux/webhooks/tracing")
	return func(ctx context.Context, call *webhooks.Call, next func(context.Context) webhooks.Result) error {
		if !trace.SpanContextFromContext(ctx).IsValid() { // a valid one means that an HTTP wrapper has joined the trace
			ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(call.Header))
		}
		ctx, span := tracer.Start(ctx, "admission "+call.Path,
			trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(call.Received))
		defer span.End()
		if span.IsRecording() {
			span.SetAttributes(
				attribute.String("admission.uid", string(call.UID)),
				attribute.String("admission.operation", string(call.Operation)),
				attribute.String("admission.group", call.Resource.Group),
				attribute.String("admission.resource", call.Resource.Resource),
				attribute.String("admission.subresource", call.SubResource),
				attribute.String("admission.name", call.Name),
				attribute.String("k8s.namespace.name", call.Namespace),
			)
		}

		result := next(ctx)
		span.SetAttributes(attribute.String("admission.outcome", string(result.Outcome)))
		if result.Denial != nil {
			span.SetAttributes(attribute.Int("admission.code", int(result.Denial.Code)))
		}
		setRules(span, "admission.rules", result.Rules)
		setRules(span, "admission.waived", result.Waived)
		setRules(span, "admission.ratcheted", result.Ratcheted)
		if result.Err != nil {
			span.SetStatus(codes.Error, result.Err.Error())
		}
		return nil
	}
}

func setRules(span trace.Span, key string, rules []string) {
	if len(rules) > 0 {
		span.SetAttributes(attribute.StringSlice(key, rules))
	}
}
