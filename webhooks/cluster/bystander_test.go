package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// answerAtB returns what a new replica answers at /b, in a rollout that adds the
// path /a for the same requests.
func answerAtB(t *testing.T, timeoutOfA time.Duration, a func(context.Context) error, b error) (answer string) {
	synctest.Test(t, func(t *testing.T) {
		add := func(wh *webhooks.WebHook, path string, timeout time.Duration, check func(context.Context) error) *webhooks.WebHook {
			wh.SetPolicy(path, webhooks.Policy{FailurePolicy: v1.Ignore, Timeout: timeout, NamespaceSelector: manifest.ExceptNamespaces("system")})
			route := webhooks.On(path, corev1.SchemeGroupVersion.WithResource("secrets"), admissionv1.Create)
			webhooks.Validate(wh, route, func(ctx context.Context, _ *webhooks.Request[struct{}]) error { return check(ctx) })
			return wh
		}
		withB := func() *webhooks.WebHook {
			return add(serving(), "/b", 2*time.Second, func(context.Context) error { return b })
		}
		client, next := newClient(), add(withB(), "/a", timeoutOfA, a)
		for _, wh := range []*webhooks.WebHook{withB(), next} {
			start(t, elected(client, wh))
			pass(20 * time.Second)
		}
		body, _ := webhooktest.Create(&corev1.Secret{}).Body()
		w := httptest.NewRecorder()
		next.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/b?timeout=2s", bytes.NewReader(body)))
		answer = w.Body.String()
	})
	return answer
}

func TestInARolloutAFailureOfAnotherPathHidesNoDenial(t *testing.T) {
	fail := func(context.Context) error { return webhooks.Failure(errors.New("the scanner is down")) }
	if got := answerAtB(t, 2*time.Second, fail, errors.New("no secrets")); !strings.Contains(got, "no secrets") {
		t.Errorf("got %s, want the denial", got)
	}
	if got := answerAtB(t, 2*time.Second, fail, nil); !strings.Contains(got, "the scanner is down") {
		t.Errorf("with no denial got %s, want the failure", got)
	}
}

func TestInARolloutAPathWithALongerTimeoutFailsNoOther(t *testing.T) {
	slow := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	if got := answerAtB(t, 10*time.Second, slow, nil); !strings.Contains(got, `"allowed":true`) {
		t.Errorf("got %s, want it allowed", got)
	}
}

func TestARuleForAMissingResourceCausesNoFurtherDiscovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), serving()
		cats := webhooks.On("/a", schema.GroupVersionResource{Group: "zoo", Version: "v1", Resource: "cats"}, admissionv1.Create)
		webhooks.Mutate(wh, cats, func(context.Context, *webhooks.Request[struct{}]) error { return nil })
		start(t, elected(client, wh))
		pass(time.Minute)
		client.ClearActions()
		pass(10 * time.Minute)
		for _, action := range client.Actions() {
			if action.GetResource().Resource == "resource" { // as the fake client records discovery
				t.Fatal("it asked discovery again")
			}
		}
	})
}
