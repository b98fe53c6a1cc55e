package webhooktest_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type fatal string

type fakeT struct{}

func (fakeT) Helper()                           {}
func (fakeT) Fatalf(format string, args ...any) { panic(fatal(fmt.Sprintf(format, args...))) }

// wantFatal wants test to end with a message that contains text.
func wantFatal(t *testing.T, text string, test func(webhooktest.TB)) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := recover(); got == nil || !strings.Contains(string(got.(fatal)), text) {
			t.Errorf("got %v, want the test to end with %q", got, text)
		}
	}()
	test(fakeT{})
}

func requestOf(t *testing.T, r webhooktest.Review) *admissionv1.AdmissionRequest {
	t.Helper()
	var review admissionv1.AdmissionReview
	body, err := r.Body()
	if err == nil {
		err = json.Unmarshal(body, &review)
	}
	if err != nil {
		t.Fatal(err)
	}
	return review.Request
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, Namespace: "shop"} }

func TestBuiltReviewsLookLikeTheAPIServers(t *testing.T) {
	pod, scale := &corev1.Pod{ObjectMeta: named("checkout")}, autoscalingv1.Scale{}
	namespace := requestOf(t, webhooktest.Replay(fixture.Review("namespace-create"))).Name
	for name, built := range map[string]webhooktest.Review{
		"pod-create-realistic": webhooktest.Create(pod),
		"pod-update":           webhooktest.Update(pod, pod),
		"pod-delete":           webhooktest.Delete(*pod),
		"pod-status":           webhooktest.Update(pod, pod).Subresource(&corev1.Pod{ObjectMeta: named("small")}, "status"),
		"pod-exec-connect":     webhooktest.Connect(pod, "exec", &corev1.PodExecOptions{}),
		"deployment-scale":     webhooktest.Update(scale, scale).Subresource(&appsv1.Deployment{ObjectMeta: named("checkout")}, "scale"),
		"namespace-create":     webhooktest.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}),
	} {
		kindOnly := cmp.Transformer("kind", func(e runtime.RawExtension) (meta metav1.TypeMeta) {
			_ = json.Unmarshal(e.Raw, &meta)
			return meta
		})
		want := requestOf(t, webhooktest.Replay(fixture.Review(name)))
		if diff := cmp.Diff(want, requestOf(t, built), kindOnly, cmpopts.IgnoreFields(*want, "UID", "UserInfo")); diff != "" {
			t.Errorf("%s (-real +built):\n%s", name, diff)
		}
	}
}

func TestMethodsReturnChangedCopies(t *testing.T) {
	base := webhooktest.Create(&corev1.Pod{})
	got := requestOf(t, base.As("alice", "dev").DryRun().Resource("octopi"))
	if !cmp.Equal(got.UserInfo, authenticationv1.UserInfo{Username: "alice", Groups: []string{"dev"}}) ||
		!*got.DryRun || !strings.Contains(string(got.Options.Raw), `"dryRun":["All"]`) || got.Resource.Resource != "octopi" {
		t.Errorf("got %v", got)
	}
	if got := requestOf(t, base); *got.DryRun || got.UserInfo.Username != "test-user" {
		t.Errorf("the base became %v", got)
	}
	if got := requestOf(t, webhooktest.Replay(fixture.Review("pod-delete")).As("bob")); got.UserInfo.Username != "bob" {
		t.Errorf("a replayed review has the user %v", got.UserInfo)
	}
}

func TestPlurals(t *testing.T) {
	for want, object := range map[string]any{
		"ingresses": &networkingv1.Ingress{}, "networkpolicies": &networkingv1.NetworkPolicy{},
		"endpoints": `{"apiVersion":"v1","kind":"Endpoints"}`, "gateways": `{"apiVersion":"a/v1","kind":"Gateway"}`,
		"sandboxes": map[string]any{"apiVersion": "a/v1", "kind": "Sandbox"},
	} {
		if got := requestOf(t, webhooktest.Create(object)).Resource.Resource; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMistakesInAReviewEndTheTest(t *testing.T) {
	for text, review := range map[string]webhooktest.Review{
		"set its TypeMeta": webhooktest.Create(struct{}{}).DryRun(),
		"it is nil":        webhooktest.Delete((*corev1.Pod)(nil)),
		"the parent":       webhooktest.Create(&corev1.Pod{}).Subresource(nil, "status"),
		"has no request":   webhooktest.Replay([]byte(`{}`)),
		"as JSON":          webhooktest.Replay([]byte(`kind: AdmissionReview`)),
	} {
		wantFatal(t, text, func(t webhooktest.TB) { webhooktest.Send(t, http.NotFoundHandler(), "/", review) })
	}
}

func TestAnswersThatTheAPIServerWouldRefuseEndTheTest(t *testing.T) {
	review := webhooktest.Create(&corev1.Pod{}).Edit(func(r *admissionv1.AdmissionRequest) { r.UID = "1" })
	answer := func(response string) string {
		return `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":` + response + `}`
	}
	patched := func(patch string) string {
		return answer(`{"uid":"1","allowed":true,"patchType":"JSONPatch","patch":"` + base64.StdEncoding.EncodeToString([]byte(patch)) + `"}`)
	}
	for body, text := range map[string]string{
		``:                         "want an AdmissionReview",
		`{"response":{"uid":"1"}}`: "want an AdmissionReview of admission.k8s.io/v1",
		answer(`null`):             "want a response",
		answer(`{"uid":"2"}`):      `want uid "1", got "2"`,
		patched(``):                "both patch and patchType",
		patched(`[{"op":"add","path":"/spec/hostPID","value":"yes"}]`): "want a patch that leaves a v1.Pod",
		patched(`{}`): "want a JSON patch",
		patched(`[{"op":"remove","path":"/nothing"}]`):         "want a patch that applies",
		answer(`{"uid":"1","patch":"W10=","patchType":"Own"}`): "want patchType JSONPatch",
	} {
		h := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
		wantFatal(t, text, func(t webhooktest.TB) { webhooktest.Send(t, h, "/", review) })
	}
	wantFatal(t, "got HTTP 404", func(t webhooktest.TB) { webhooktest.Send(t, http.NotFoundHandler(), "/", review) })
}

func TestFailureMessagesShowWhatWasWantedAndWhatCame(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On("/grow", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		if r.IsDryRun() {
			return fmt.Errorf("not today")
		}
		r.New.Name += "x"
		return nil
	})
	review := webhooktest.Create(&corev1.Pod{ObjectMeta: named("a")})
	patched := func(t webhooktest.TB) *webhooktest.Result { return webhooktest.Send(t, wh, "/grow/", review) }
	denied := func(t webhooktest.TB) *webhooktest.Result { return webhooktest.Send(t, wh, "/grow", review.DryRun()) }
	for text, test := range map[string]func(webhooktest.TB){
		`want allowed, got denied (403 Forbidden): not today`: func(t webhooktest.TB) { denied(t).WantAllowed() },
		`want a denial containing "never", got denied`:        func(t webhooktest.TB) { denied(t).WantDenied("never") },
		`want an admitted object, got denied`:                 func(t webhooktest.TB) { webhooktest.Admitted[corev1.Pod](denied(t)) },
		`want a denial containing "", got patched`:            func(t webhooktest.TB) { patched(t).WantDenied("") },
		`want allowed with no patch, got patched: [{"op"`:     func(t webhooktest.TB) { patched(t).WantUnchanged() },
		`want a warning containing "w"`:                       func(t webhooktest.TB) { patched(t).WantWarning("w") },
		`fits []int`:                                          func(t webhooktest.TB) { webhooktest.Admitted[[]int](patched(t)) },
		`want a failure (HTTP 500)`:                           func(t webhooktest.TB) { webhooktest.WantFailure(t, wh, "/grow", review, "") },
		`second pass, got [{"op":"replace","path":"/metadata/name","value":"axx"}]`: func(t webhooktest.TB) {
			webhooktest.WantIdempotent(t, wh, "/grow", review)
		},
	} {
		wantFatal(t, text, test)
	}
}

func TestNoExpectationIsMetWhereNoHandlerRan(t *testing.T) {
	mux := http.NewServeMux()
	route := webhooks.On("/mutate", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Mutate(webhooks.NewWebHook(mux), route, func(context.Context, *webhooks.Request[corev1.Pod]) error { return nil })
	pod := &corev1.Pod{ObjectMeta: named("a")}
	matched, missed := webhooktest.Create(pod), webhooktest.Update(pod, pod)
	for _, test := range []func(webhooktest.TB, webhooktest.Review){
		func(t webhooktest.TB, r webhooktest.Review) { webhooktest.Send(t, mux, "/mutate", r).WantAllowed() },
		func(t webhooktest.TB, r webhooktest.Review) { webhooktest.Send(t, mux, "/mutate", r).WantUnchanged() },
		func(t webhooktest.TB, r webhooktest.Review) { webhooktest.WantIdempotent(t, mux, "/mutate", r) },
	} {
		test(t, matched)
		wantFatal(t, "no handler ran", func(t webhooktest.TB) { test(t, missed) })
	}
	webhooktest.Send(t, mux, "/mutate", missed).WantUnmatched()
	wantFatal(t, "want allowed with no handler run", func(t webhooktest.TB) { webhooktest.Send(t, mux, "/mutate", matched).WantUnmatched() })
}

func TestAPatchMustFitABuiltInKindHoweverTheObjectIsGiven(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	anything := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}
	webhooks.Mutate(wh, webhooks.On("/", anything, admissionv1.Create), func(_ context.Context, r *webhooks.Request[map[string]any]) error {
		(*r.New)["spec"] = map[string]any{"replicas": "3"}
		return nil
	})
	const text = `{"apiVersion":"apps/v1","kind":"Deployment"}`
	body, _ := webhooktest.Create(text).Body()
	for _, review := range []webhooktest.Review{webhooktest.Create(text), webhooktest.Create(webhooktest.Load(t, save(t, text))[0]), webhooktest.Replay(body)} {
		wantFatal(t, "spec.replicas: the string does not fit int32", func(t webhooktest.TB) { webhooktest.Send(t, wh, "/", review) })
	}
	webhooktest.Send(t, wh, "/", webhooktest.Create(`{"apiVersion":"example.com/v1","kind":"Deployment"}`)).WantAllowed()
}
