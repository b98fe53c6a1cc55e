package exceptions_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/exceptions"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
)

// BenchmarkNoneOf200Applies judges a captured Pod by one rule, where a fixed cost shows most.
func BenchmarkNoneOf200Applies(b *testing.B) {
	body := fixture.Review("pod-create-generatename-validating")
	for _, tc := range []struct{ name, key, format string }{
		{name: "not enabled"},
		{"other namespaces", "namespaces", "team-%d"},
		{"other patterns", "namespaces", "team-%d-*"},
		{"other rules", "rules", "rule-%d"},
		{"other names", "names", "app-%d"},
	} {
		b.Run(tc.name, func(b *testing.B) {
			wh := webhooks.NewWebHook(nil)
			route := webhooks.On("/v", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
			webhooks.Validate(wh, route, webhooks.Named("r", func(context.Context, *webhooks.Request[corev1.Pod]) error { return nil }))
			var stored []any
			if tc.key != "" {
				exceptions.Enable(wh, "guard")
				for i := range 200 {
					changes := keys{"namespaces": "*"}
					changes[tc.key] = fmt.Sprintf(tc.format, i)
					stored = append(stored, exception(fmt.Sprint("except-", i), changes))
				}
			}
			ctx := snapshot.With(b.Context(), snapshotOf(stored...))
			b.ReportAllocs()
			for b.Loop() {
				w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/v?timeout=10s", bytes.NewReader(body))
				r.Header.Set("Content-Type", "application/json")
				wh.ServeHTTP(w, r)
				if !bytes.Contains(w.Body.Bytes(), []byte(`"allowed":true`)) {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
