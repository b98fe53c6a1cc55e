package cluster_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

func readinessAfterUpgrade(t *testing.T, old, next *webhooks.WebHook) error {
	client := newClient()
	client.Resources = []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "pods", Kind: "Pod"}}}}
	start(t, elected(client, old))
	pass(10 * time.Second)
	r := elected(client, next)
	start(t, r)
	pass(10 * time.Minute)
	return r.Ready(nil)
}

func checkingPods(raw bool, rules int, all bool) *webhooks.WebHook {
	wh := serving()
	wh.SetPolicy("/a", webhooks.Policy{Type: webhooks.Validating, ReportAll: all, NamespaceSelector: manifest.ExceptNamespaces("system")})
	if raw {
		wh.AddHandler("/a", schema.GroupKind{Kind: "Pod"}, admissionv1.Create, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
	}
	for range rules {
		workload.Validate(wh, "/a", func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error { return nil })
	}
	return wh
}

func TestAHarmlessChangeOfRulesTurnsReady(t *testing.T) {
	for name, p := range map[string]func() (a, b *webhooks.WebHook){
		"second rule":      func() (a, b *webhooks.WebHook) { return checkingPods(false, 1, false), checkingPods(false, 2, false) },
		"rollback of it":   func() (a, b *webhooks.WebHook) { return checkingPods(false, 2, false), checkingPods(false, 1, false) },
		"ReportAll":        func() (a, b *webhooks.WebHook) { return checkingPods(false, 2, false), checkingPods(false, 2, true) },
		"typed beside raw": func() (a, b *webhooks.WebHook) { return checkingPods(true, 0, false), checkingPods(true, 1, false) },
		"raw to typed":     func() (a, b *webhooks.WebHook) { return checkingPods(true, 0, false), checkingPods(false, 1, false) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { a, b := p(); check(t, readinessAfterUpgrade(t, a, b)) })
		})
	}
}

func TestARenameWithTheSameRoutesTurnsReady(t *testing.T) {
	for name, change := range map[string]func(*manifest.Config){
		"configuration": func(c *manifest.Config) { c.MutatingName = "zz-guard" },
		"service":       func(c *manifest.Config) { c.Service.Name = "guard2" }, // the old Service is gone
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient()
				start(t, elected(client, serving("/a")))
				r := elected(client, serving("/a"))
				change(&r.Config)
				start(t, r)
				pass(10 * time.Minute)
				check(t, r.Ready(nil))
			})
		})
	}
}

func TestAnAdoptingUpgradeWaitsForEntriesOfANewType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(chart(""), &v1.ValidatingWebhookConfiguration{
			ObjectMeta: chart("").ObjectMeta, Webhooks: []v1.ValidatingWebhook{{Name: "a", ClientConfig: calling("/a")}},
		})
		adopting := func(routes string) (*cluster.Reconciler, func()) {
			r := elected(client, version(routes, nil))
			r.Adopt = &cluster.AdoptOptions{}
			stop := start(t, r)
			pass(time.Minute)
			return r, stop
		}
		_, stop := adopting("/a:secrets:c")
		next, _ := adopting("/a:secrets:c /m:secrets:c")
		during := next.Ready(nil)
		stop()
		pass(time.Minute)
		later, _ := adopting("/a:secrets:c /m:secrets:c")
		if during == nil || later.Ready(nil) == nil {
			t.Errorf("want neither ready; in the rollout: %v; a later pod of that version: %v", during, later.Ready(nil))
		}
	})
}

func TestAVersionWithNoHandlerYetWaitsAndThenAnswersTheOldRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []string
		client, wh := newClient(), serving()
		start(t, elected(client, version("/open:secrets:c", nil)))
		r := elected(client, wh)
		start(t, r)
		pass(time.Minute)
		if r.Ready(nil) == nil {
			t.Error("it is ready with no handler")
		}
		// The policy comes first, since the reconciler may act between the two calls.
		wh.SetPolicy("/open2", webhooks.Policy{FailurePolicy: v1.Ignore, NamespaceSelector: manifest.ExceptNamespaces("system")})
		synctest.Wait()
		webhooks.Validate(wh, webhooks.On("/open2", corev1.SchemeGroupVersion.WithResource("secrets"), admissionv1.Create),
			func(context.Context, *webhooks.Request[struct{}]) error { return nil })
		pass(time.Minute)
		check(t, r.Ready(nil))
		if got := createSecret(t, wh, "/open", &ran); got != "" {
			t.Errorf("renamed, registered late: ready, and answers %q", got)
		}
	})
}

func besideLegacyHandler() *webhooks.WebHook {
	mux := http.NewServeMux()
	mux.HandleFunc("/legacy", func(http.ResponseWriter, *http.Request) {})
	wh := webhooks.NewWebHook(mux)
	wh.Logger = &logrus.Logger{Out: io.Discard}
	mutate(wh, "/a")
	return wh
}

func optingIn(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}}
}

func legacyChart() *v1.MutatingWebhookConfiguration {
	c := chart("legacy")
	c.Webhooks[0].NamespaceSelector = optingIn("old")
	c.Webhooks[0].Rules = []v1.RuleWithOperations{{Operations: []v1.OperationType{v1.Create}, Rule: v1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}}}}
	return c
}

func TestTakingOverAKeptEntryDropsItsOptIn(t *testing.T) {
	client := newClient(legacyChart())
	check(t, cluster.Apply(t.Context(), client, build(t, besideLegacyHandler())))
	wh := serving("/a", "/legacy")
	wh.SetPolicy("/legacy", webhooks.Policy{Name: "legacy.example.com", NamespaceSelector: optingIn("new")})
	check(t, cluster.Apply(t.Context(), client, build(t, wh)))
	wantEqual(t, metav1.FormatLabelSelector(live(t, client).Webhooks[1].NamespaceSelector), "new")
}

func TestAKeptEntryCanMoveToANewPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(legacyChart())
		start(t, elected(client, besideLegacyHandler()))
		pass(time.Minute)
		wh := serving("/a", "/b")
		wh.SetPolicy("/b", webhooks.Policy{NamespaceSelector: optingIn("old")})
		r := elected(client, wh)
		start(t, r)
		pass(time.Minute)
		check(t, r.Ready(nil))
	})
}

func TestARestartWaitsForItsLateHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), serving("/first")
		start(t, elected(client, wh))
		mutate(wh, "/late")
		pass(time.Second)
		again := serving("/first")
		r := elected(client, again)
		start(t, r)
		pass(time.Minute)
		if r.Ready(nil) == nil {
			t.Error("it is ready without the handler that the live rules call")
		}
		mutate(again, "/late")
		pass(time.Minute)
		check(t, r.Ready(nil))
	})
}
