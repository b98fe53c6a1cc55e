package exceptions_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/exceptions"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type (
	request = webhooks.Request[metav1.PartialObjectMetadata]
	rule    = func(context.Context, *request) error
	keys    = map[string]string
)

// absent takes a key out of an exception.
const absent = "\x00"

// exception is for the rule "r" in the namespace "shop", but for changes.
func exception(name string, changes keys) *corev1.ConfigMap {
	data := keys{"rules": "r", "namespaces": "shop", "until": "2h", "reason": "ticket 7"}
	maps.Copy(data, changes)
	maps.DeleteFunc(data, func(_, value string) bool { return value == absent })
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "guard", Name: name, CreationTimestamp: metav1.NewTime(time.Now())},
		Data:       data,
	}
}

// A guard is a WebHook that obeys some stored exceptions.
type guard struct {
	*webhooks.WebHook
	t        testing.TB
	snapshot *snapshot.Snapshot
	logs     *logtest.Hook
	last     webhooks.Result
}

func newGuard(t testing.TB, stored ...any) *guard {
	logger, logs := logtest.NewNullLogger()
	g := &guard{WebHook: &webhooks.WebHook{Logger: logger}, t: t, logs: logs}
	exceptions.Enable(g.WebHook, "guard")
	g.Use(func(ctx context.Context, _ *webhooks.Call, next func(context.Context) webhooks.Result) error {
		g.last = next(ctx)
		return nil
	})
	g.store(stored...)
	return g
}

func snapshotOf(stored ...any) *snapshot.Snapshot {
	return &snapshot.Snapshot{List: func(_ context.Context, _ schema.GroupVersionResource, _ string, add func([]byte) error) error {
		for _, object := range stored {
			raw, err := json.Marshal(object)
			if err := errors.Join(err, add(raw)); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (g *guard) store(stored ...any) { g.snapshot = snapshotOf(stored...) }

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.URL.RawQuery = "timeout=10s"
	g.WebHook.ServeHTTP(w, r.WithContext(snapshot.With(r.Context(), g.snapshot)))
}

func (g *guard) send(path string, review webhooktest.Review) *webhooktest.Result {
	g.t.Helper()
	return webhooktest.Send(g.t, g, path, review)
}

func (g *guard) validate(path string, fn rule) *guard {
	webhooks.Validate(g.WebHook, everything(path), fn)
	return g
}

func (g *guard) logged(message string) (entries []*logrus.Entry) {
	for _, entry := range g.logs.AllEntries() {
		if entry.Message == message {
			entries = append(entries, entry)
		}
	}
	return entries
}

func everything(path string) webhooks.Route {
	all := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}
	return webhooks.On(path, all, admissionv1.Operation(webhooks.Any))
}

func refuse(context.Context, *request) error { return errors.New("no") }

func pod(namespace, name string) webhooktest.Review {
	return webhooktest.Create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
}
