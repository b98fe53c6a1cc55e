package lookup_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	logtest "github.com/sirupsen/logrus/hooks/test"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

// holding returns a context whose look-ups find objects, and counts how often they are listed.
func holding(t *testing.T, objects ...string) (ctx context.Context, listed *int) {
	listed = new(int)
	list := func(_ context.Context, _ schema.GroupVersionResource, _ string, add func([]byte) error) error {
		*listed++
		for _, object := range objects {
			if err := add([]byte(object)); err != nil {
				return err
			}
		}
		return nil
	}
	return snapshot.With(t.Context(), &snapshot.Snapshot{List: list}), listed
}

func configMap(namespace, name string) string {
	return fmt.Sprintf(`{"kind":"ConfigMap","metadata":{"namespace":%q,"name":%q}}`, namespace, name)
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one containing %q", err, text)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestObjectsAreListedOnceAndInOrder(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	all := lookup.For[corev1.ConfigMap](wh, configMaps, "")
	again := lookup.For[corev1.ConfigMap](wh, configMaps, "")
	ctx, listed := holding(t, configMap("b", "y"), configMap("ab", "z"), configMap("b", "x"), configMap("a", "z"))
	names := func(o *lookup.Objects[corev1.ConfigMap], namespace string) (names []string) {
		objects, err := o.List(ctx, namespace)
		if err != nil {
			t.Fatal(err)
		}
		for _, object := range objects {
			names = append(names, object.Namespace+"/"+object.Name)
		}
		clear(objects) // the slice is the caller's
		return names
	}
	wantEqual(t, names(all, ""), []string{"a/z", "ab/z", "b/x", "b/y"})
	wantEqual(t, names(again, "b"), []string{"b/x", "b/y"})
	wantEqual(t, names(all, "a"), []string{"a/z"})
	wantEqual(t, names(all, "c"), nil)

	first, _ := all.Get(ctx, "b", "x")
	second, _ := again.Get(ctx, "b", "x")
	missing, err := all.Get(ctx, "a", "x")
	if first == nil || first != second || missing != nil || err != nil {
		t.Errorf("got %p, %p, and for a missing object %v and %v", first, second, missing, err)
	}
	wantEqual(t, [2]int{*listed, len(mounts.Of(wh).Dependencies())}, [2]int{1, 1})

	inB := lookup.For[corev1.ConfigMap](wh, configMaps, "b")
	wantEqual(t, names(inB, ""), []string{"b/x", "b/y"})
}

func TestWhatCannotBeKnownIsNeverAnEmptyAnswer(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	inA := lookup.For[corev1.ConfigMap](wh, configMaps, "a")
	ctx, _ := holding(t, configMap("a", "x"), configMap("b", "x"))
	wantError(t, errOf(inA.List(ctx, "b")), `the namespace "b" is not declared`)
	wantError(t, errOf(inA.Get(ctx, "b", "x")), `the namespace "b" is not declared`)
	wantError(t, errOf(inA.Get(ctx, "", "x")), "pass that namespace")
	wantError(t, errOf(lookup.For[corev1.Secret](wh, configMaps, "").List(ctx, "")), "would pass as an empty v1.Secret")

	ctx, _ = holding(t, `{"kind":"Namespace","metadata":{"name":"shop"}}`)
	namespaces := lookup.For[corev1.Namespace](wh, corev1.SchemeGroupVersion.WithResource("namespaces"), "")
	wantError(t, errOf(namespaces.Get(ctx, "shop", "shop")), "has no namespaces")

	broken := snapshot.With(t.Context(), &snapshot.Snapshot{
		List: func(context.Context, schema.GroupVersionResource, string, func([]byte) error) error {
			return errors.New("down")
		},
	})
	wantError(t, errOf(inA.List(broken, "")), "look up configmaps in the namespace a: down")
}

func TestALookUpWithNoCacheFailsTheReview(t *testing.T) {
	logger, _ := logtest.NewNullLogger()
	wh := &webhooks.WebHook{Logger: logger}
	others := lookup.For[corev1.ConfigMap](wh, configMaps, "")
	route := webhooks.On("/validate", configMaps, admissionv1.Create)
	webhooks.Validate(wh, route, func(ctx context.Context, _ *webhooks.Request[corev1.ConfigMap]) error {
		return errOf(others.List(ctx, ""))
	})
	webhooktest.WantFailure(t, wh, "/validate", webhooktest.Create(&corev1.ConfigMap{}), "start a lookup.Cache")
	wantError(t, (&lookup.Cache{WebHook: wh}).Ready(nil), "look up configmaps")
}

func TestAStoredObjectThatDoesNotFitFailsNobodysReview(t *testing.T) {
	type job struct {
		Host string          `json:"host"`
		Wait metav1.Duration `json:"wait"`
	}
	logger, log := logtest.NewNullLogger()
	jobs := lookup.For[job](&webhooks.WebHook{Logger: logger}, schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "jobs"}, "")
	ctx, _ := holding(t, `{"metadata":{"name":"a"},"wait":"2d","host":"shop"}`)
	got, err := jobs.List(ctx, "")
	wantEqual(t, err, nil)
	wantEqual(t, got, []*job{{Host: "shop"}})
	wantEqual(t, log.LastEntry().Data["cause"], "wait: the string does not fit v1.Duration, such as 1h30m")
}

func TestMistakesInForPanic(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	named := func(group, version, resource string) func() {
		return func() {
			lookup.For[struct{}](wh, schema.GroupVersionResource{Group: group, Version: version, Resource: resource}, "")
		}
	}
	for want, declare := range map[string]func(){
		"lower-case plural":  named("", "v1", "ConfigMap"),
		"name one resource":  named("", "v1", "pods/status"),
		"name one version":   named("", "*", "pods"),
		"name one group":     named("core", "v1", "pods"),
		"name one namespace": func() { lookup.For[struct{}](wh, configMaps, "*") },
		"use a struct":       func() { lookup.For[*corev1.ConfigMap](wh, configMaps, "") },
		"use their type":     func() { lookup.For[appsv1.Deployment](wh, configMaps, "") },
		"Data would stay":    func() { lookup.For[struct{ Data map[string]string }](wh, configMaps, "") },
		"the WebHook is nil": func() { lookup.For[struct{}](nil, configMaps, "") },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), want) }()
			declare()
		})
	}
	wantEqual(t, len(mounts.Of(wh).Dependencies()), 0)
}
