package webhooks_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type (
	review     = admissionv1.AdmissionReview
	podRequest = webhooks.Request[corev1.Pod]
	untyped    = map[string]any
)

const (
	path   = "/hook"
	create = admissionv1.Create
	update = admissionv1.Update
)

var (
	podKind     = schema.GroupKind{Kind: "Pod"}
	anyKind     = schema.GroupKind{Group: webhooks.Any, Kind: webhooks.Any}
	pods        = corev1.SchemeGroupVersion.WithResource("pods")
	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
	everything  = schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: "*/*"}
	onAnything  = webhooks.On(path, everything, webhooks.Any)
	onPods      = webhooks.On(path, pods, webhooks.Any)
)

func newLoggedWebHook() (*webhooks.WebHook, *logtest.Hook) {
	logger, log := logtest.NewNullLogger()
	logger.SetLevel(logrus.DebugLevel)
	return &webhooks.WebHook{Logger: logger}, log
}

// newWebHook has handlers for every request at path.
func newWebHook(handlers ...webhooks.Handler) *webhooks.WebHook {
	wh, _ := newLoggedWebHook()
	for _, h := range handlers {
		wh.AddHandler(path, anyKind, webhooks.Any, h)
	}
	return wh
}

func newPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
	}
}

func createPod() webhooktest.Review { return webhooktest.Create(newPod()) }

// widget returns a custom resource with these members in its metadata and its spec.
func widget(metadata, spec string) string {
	return `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{` + metadata + `},"spec":{` + spec + `}}`
}

// allocated returns how many bytes the process allocates while work runs.
func allocated(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func captured(name string) webhooktest.Review { return webhooktest.Replay(fixture.Review(name)) }

func allow(r review) (review, error) { return r, nil }

func returning(err error) webhooks.Handler {
	return func(review) (review, error) { return review{}, err }
}

func responding(change func(*admissionv1.AdmissionResponse)) webhooks.Handler {
	return func(r review) (review, error) {
		change(r.Response)
		return r, nil
	}
}

func patching(patch string) webhooks.Handler {
	return responding(func(r *admissionv1.AdmissionResponse) { r.Patch = []byte(patch) })
}

func neverCalled(t *testing.T) webhooks.Handler {
	return func(r review) (review, error) {
		t.Error("a handler ran that should not have")
		return r, nil
	}
}

func typed[T any](err error) func(context.Context, *webhooks.Request[T]) error {
	return func(context.Context, *webhooks.Request[T]) error { return err }
}

func labelling(key string) func(context.Context, *podRequest) error {
	return func(_ context.Context, r *podRequest) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, key, "1")
		return nil
	}
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func postFrom(h http.Handler, target string, body io.Reader) *httptest.ResponseRecorder {
	return serve(h, httptest.NewRequest(http.MethodPost, target, body))
}

func post(h http.Handler, body []byte) *httptest.ResponseRecorder {
	return postFrom(h, path, bytes.NewReader(body))
}

func bodyOf(t testing.TB, r webhooktest.Review) []byte {
	t.Helper()
	body, err := r.Body()
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func parse[T any](t testing.TB, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("parse %.200s: %v", data, err)
	}
	return v
}

func responseOf(t testing.TB, w *httptest.ResponseRecorder) *admissionv1.AdmissionResponse {
	t.Helper()
	if w.Code != http.StatusOK {
		t.Fatalf("got HTTP %d: %s", w.Code, w.Body)
	}
	return parse[review](t, w.Body.Bytes()).Response
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantContains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to contain %q", got, want)
	}
}

func logText(t *testing.T, log *logtest.Hook) string {
	t.Helper()
	var text strings.Builder
	for _, entry := range log.AllEntries() {
		line, err := entry.String()
		if err != nil {
			t.Fatal(err)
		}
		text.WriteString(line)
	}
	return text.String()
}
