package e2e

import (
	"bytes"
	"context"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
)

func TestHandlersThatNeverReturnLeaveTheReplicaServing(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	wh := webhooks.NewWebHook(nil)
	wh.AddHandler(path, schema.GroupKind{Kind: "Secret"}, admissionv1.Update, func(r review) (review, error) {
		if r.Request.Name == "stuck" {
			<-release
		}
		return r, nil
	})
	namespace := attach(t, wh, path, func(w *registrationv1.MutatingWebhook) { w.TimeoutSeconds = new(int32(4)) })
	api := admin.CoreV1().Secrets(namespace)
	create := func(name string) *corev1.Secret {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"a": bytes.Repeat([]byte("a"), 1<<20)}}
		return must(api.Create(ctx, secret, metav1.CreateOptions{}))
	}
	stuck, other := create("stuck"), create("other")
	options := metav1.UpdateOptions{DryRun: dryRun.DryRun}

	var all sync.WaitGroup
	for range 5 {
		all.Go(func() { wantError(t, errOf(api.Update(ctx, stuck.DeepCopy(), options)), "") })
	}
	all.Wait()
	check(t, errOf(api.Update(ctx, other, options)))
}

func TestTheRequesterHearsWhichPathHasNoHandler(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, webhooks.On(path, configMaps, admissionv1.Create), func(context.Context, *webhooks.Request[corev1.ConfigMap]) error { return nil })
	wh.SetPolicy(path, webhooks.Policy{Unmatched: webhooks.AllowUnmatched})
	namespace := attach(t, wh, path)
	api := admin.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration := must(api.Get(ctx, namespace, metav1.GetOptions{}))
	*configuration.Webhooks[0].ClientConfig.URL += "-misspelt"
	must(api.Update(ctx, configuration, metav1.UpdateOptions{}))
	eventually(t, "the error names the path", func() bool {
		return says(tryConfigMap(namespace, "a"), `no handler is registered at the path "/hook-misspelt"`)
	})
}
