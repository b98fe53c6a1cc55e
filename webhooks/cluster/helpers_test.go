package cluster_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// These tests prove the library's side, on a fake client and a fake clock. What
// depends on the API server is tested in internal/e2e.

var config = manifest.Config{Name: "guard", Service: v1.ServiceReference{Namespace: "system", Name: "guard"}}

// newClient returns a fake with as much of the API server as the Reconciler counts
// on: resource versions, dry runs, and creating a Lease by PUT or a Secret by apply.
func newClient(objects ...runtime.Object) *fake.Clientset {
	client := fake.NewSimpleClientset(objects...)
	var mu sync.Mutex
	client.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		mu.Lock()
		defer mu.Unlock()
		resource, namespace := action.GetResource(), action.GetNamespace()
		switch action := action.(type) {
		case clienttesting.CreateActionImpl:
			return isDryRun(action), action.Object, nil
		case clienttesting.PatchActionImpl:
			_ = client.Tracker().Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: action.Name}}) // it may be there
			return true, &corev1.Secret{}, nil
		case clienttesting.UpdateActionImpl:
			object := action.Object.(metav1.Object)
			stored, err := client.Tracker().Get(resource, namespace, object.GetName())
			switch {
			case err != nil && (resource.Resource != "leases" || object.GetResourceVersion() != ""):
				return true, nil, err
			case err == nil && stored.(metav1.Object).GetResourceVersion() != object.GetResourceVersion():
				return true, nil, apierrors.NewConflict(resource.GroupResource(), object.GetName(), errors.New("it has changed"))
			case isDryRun(action):
				return true, action.Object, nil
			}
			object.SetResourceVersion(rand.Text())
			if err != nil {
				return true, action.Object, client.Tracker().Add(action.Object)
			}
			return true, action.Object, client.Tracker().Update(resource, action.Object, namespace)
		}
		return false, nil, nil
	})
	return client
}

func isDryRun(action clienttesting.Action) bool {
	switch action := action.(type) {
	case clienttesting.CreateActionImpl:
		return action.CreateOptions.DryRun != nil
	case clienttesting.UpdateActionImpl:
		return action.UpdateOptions.DryRun != nil
	}
	return false
}

func mutate(wh *webhooks.WebHook, path string) (remove func()) {
	route := webhooks.On(path, schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, admissionv1.Create)
	return webhooks.Mutate(wh, route, func(context.Context, *webhooks.Request[struct{}]) error { return nil })
}

func serving(paths ...string) *webhooks.WebHook {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	for _, path := range paths {
		mutate(wh, path)
	}
	return wh
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one containing %q", err, text)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func live(t *testing.T, client *fake.Clientset) *v1.MutatingWebhookConfiguration {
	t.Helper()
	object, err := client.Tracker().Get(v1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), "", "guard")
	check(t, err)
	c := object.(*v1.MutatingWebhookConfiguration)
	c.ResourceVersion = ""
	return c
}

func edit(t *testing.T, client *fake.Clientset, change func(*v1.MutatingWebhookConfiguration)) {
	t.Helper()
	c := live(t, client)
	change(c)
	c.ResourceVersion = rand.Text()
	check(t, client.Tracker().Update(v1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), c, ""))
}

func names(t *testing.T, client *fake.Clientset) string {
	t.Helper()
	var first []string
	for _, w := range live(t, client).Webhooks {
		first = append(first, strings.Split(w.Name, ".")[0])
	}
	return strings.Join(first, " ")
}

// writes returns the writes since the last call, but for Leases and dry runs.
func writes(client *fake.Clientset) (calls []string) {
	for _, a := range client.Actions() {
		if verb, resource := a.GetVerb(), a.GetResource().Resource; verb != "get" && verb != "watch" && resource != "leases" && !isDryRun(a) {
			calls = append(calls, verb+" "+strings.TrimSuffix(resource, "webhookconfigurations"))
		}
	}
	client.ClearActions()
	return calls
}

// calling returns how an entry calls path on config's Service.
func calling(path string) v1.WebhookClientConfig {
	return v1.WebhookClientConfig{Service: &v1.ServiceReference{Namespace: "system", Name: "guard", Path: &path, Port: new(int32(443))}}
}

// chart returns a configuration with an entry for each letter, at that path.
func chart(letters string) *v1.MutatingWebhookConfiguration {
	c := &v1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "guard", Labels: map[string]string{"helm.sh/chart": "guard-1"}}}
	for letter := range strings.FieldsSeq(letters) {
		c.Webhooks = append(c.Webhooks, v1.MutatingWebhook{Name: letter + ".example.com", ClientConfig: calling("/" + letter)})
	}
	return c
}

func stored[T any](t *testing.T, name string) *T {
	t.Helper()
	text, err := os.ReadFile("testdata/format-1/" + name + ".yaml")
	check(t, err)
	object := new(T)
	check(t, yaml.UnmarshalStrict(text, object))
	return object
}

func start(t *testing.T, r *cluster.Reconciler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := r.Start(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
