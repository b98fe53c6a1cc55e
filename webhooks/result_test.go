package webhooks_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestMiddlewareCanHaveEveryFindingOfAReview(t *testing.T) {
	wh := newWebHook()
	var result webhooks.Result
	wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error {
		result = next(webhooks.WithReportAll(ctx))
		return nil
	})
	webhooks.Validate(wh, onPods, webhooks.Named("pinned", pinned))
	webhooks.Validate(wh, onPods, webhooks.Named("look-up", typed[corev1.Pod](webhooks.Failure(errors.New("down")))))
	webhooks.Validate(wh, onPods, webhooks.WarnOnly("trial", typed[corev1.Pod](errors.New("soon"))))
	webhooks.Validate(wh, onPods, typed[corev1.Pod](errors.New("no")))
	webhooktest.Send(t, wh, path, createPod()).WantDenied("pin it")

	wantEqual(t, result.Violations, []webhooks.Violation{
		{Rule: "pinned", Field: "spec.containers[0].image", Message: "Forbidden: pin it"},
		{Message: "no"},
	})
	wantEqual(t, result.Warnings, []webhooks.Warning{{Rule: "trial", Message: "soon", Text: "Pod shop/web: trial: soon"}})
	wantEqual(t, errors.Join(result.Overruled...).Error(), "look-up: down")

	webhooks.Mutate(wh, webhooks.On("/mutate", pods, create), typed[corev1.Pod](errors.New("first")))
	wh.AddHandler("/mutate", podKind, create, neverCalled(t))
	webhooktest.Send(t, wh, "/mutate", createPod()).WantDenied("first")
}

func TestACallToAPathWithNoHandlerNamesThePath(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(http.ResponseWriter, *http.Request) {})
	wh := webhooks.NewWebHook(mux)
	got := postFrom(wh, "/validate-pods", nil)
	wantEqual(t, got.Code, http.StatusNotFound)
	wantContains(t, parse[metav1.Status](t, got.Body.Bytes()).Message, `no handler is registered at the path "/validate-pods"`)

	wantEqual(t, postFrom(wh, "/status", nil).Code, http.StatusMethodNotAllowed)
	wantEqual(t, serve(wh, httptest.NewRequest(http.MethodGet, "/status", nil)).Code, http.StatusOK)
}
