package cluster_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// version takes routes as "/path:resource:operation", with "c" or "u" for that.
// A path that starts with "/m" mutates, one with "other" in it has another
// selector, and one with "strict" denies what is unmatched. Handlers log their path in ran.
func version(routes string, ran *[]string) *webhooks.WebHook {
	wh := serving()
	for route := range strings.FieldsSeq(routes) {
		f := strings.Split(route, ":")
		register, policy := webhooks.Validate[struct{}], webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")}
		if strings.HasPrefix(f[0], "/m") {
			register = webhooks.Mutate[struct{}]
		}
		if strings.Contains(f[0], "other") {
			policy.NamespaceSelector = manifest.ExceptNamespaces("system", "more")
		}
		if strings.Contains(f[0], "strict") {
			policy.Unmatched = webhooks.DenyUnmatched
		}
		wh.SetPolicy(f[0], policy)
		op := map[string]admissionv1.Operation{"c": admissionv1.Create, "u": admissionv1.Update}[f[2]]
		register(wh, webhooks.On(f[0], corev1.SchemeGroupVersion.WithResource(f[1]), op), func(context.Context, *webhooks.Request[struct{}]) error {
			*ran = append(*ran, f[0])
			return nil
		})
	}
	return wh
}

// createSecret calls paths, and returns the handlers that ran and what went wrong.
func createSecret(t *testing.T, wh *webhooks.WebHook, paths string, ran *[]string) string {
	body, err := webhooktest.Create(&corev1.Secret{}).Body()
	check(t, err)
	*ran = nil
	for path := range strings.FieldsSeq(paths) {
		w := httptest.NewRecorder()
		wh.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
		if !strings.Contains(w.Body.String(), `"allowed":true`) {
			*ran = append(*ran, http.StatusText(w.Code))
		}
	}
	return strings.Join(*ran, " ")
}

func elected(client *fake.Clientset, wh *webhooks.WebHook) *cluster.Reconciler {
	return &cluster.Reconciler{Client: client, WebHook: wh, Config: config, Lease: types.NamespacedName{Namespace: "system", Name: "guard"}}
}

func TestANewVersionAnswersTheOldOnesRules(t *testing.T) {
	const failed = "Internal Server Error"
	for name, tc := range map[string]struct{ old, new, called, want string }{
		"nothing changes":              {"/a:secrets:c", "/a:secrets:c /b:services:c", "/a", "/a"},
		"a path is dropped":            {"/a:secrets:c", "/b:services:c", "/a", ""},
		"no handler is there yet":      {"/a:secrets:c", "", "/a", "Not Found"},
		"a resource is dropped":        {"/strict:secrets:c /strict:services:c", "/strict:services:c", "/strict", ""},
		"a path is renamed":            {"/a:secrets:c", "/b:secrets:c", "/a", "/b"},
		"a resource moves":             {"/a:secrets:c /a:services:c", "/a:services:c /b:secrets:c", "/a", "/b"},
		"an operation moves":           {"/a:secrets:c /a:secrets:u", "/a:secrets:u /b:secrets:c", "/a", "/b"},
		"two paths merge":              {"/a:secrets:c /b:secrets:u", "/b:secrets:c /b:secrets:u", "/a", "/b"},
		"a check is split off":         {"/a:secrets:c", "/a:secrets:c /b:secrets:c", "/a", "/a /b"},
		"one of two is dropped":        {"/a:secrets:c /b:secrets:c", "/b:secrets:c", "/a /b", "/b"},
		"a mutator moves":              {"/m1:secrets:c /m1:services:c", "/m1:services:c /m2:secrets:c", "/m1", "/m2"},
		"two mutators are renamed":     {"/m1:secrets:c /m2:secrets:c", "/m3:secrets:c /m4:secrets:c", "/m1 /m2", "/m3 /m4"},
		"both types are renamed":       {"/m1:secrets:c /a:secrets:c", "/m2:secrets:c /b:secrets:c", "/m1 /a", "/m2 /b"},
		"a mutator is added":           {"/m1:secrets:c", "/m1:secrets:c /m2:secrets:c", "/m1", "/m1"},
		"a narrower check is added":    {"/a:secrets:c", "/a:secrets:c /other:secrets:c", "/a", "/a"},
		"the heir has other selectors": {"/m1:secrets:c", "/mother:secrets:c", "/m1", failed},
		"the heir is of another type":  {"/a:secrets:c", "/m1:secrets:c", "/a", failed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var ran []string
				client, wh := fake.NewSimpleClientset(), version(tc.new, &ran)
				check(t, cluster.Apply(t.Context(), client, build(t, version(tc.old, nil))))
				own := build(t, wh)
				start(t, elected(client, wh))
				wantEqual(t, createSecret(t, wh, tc.called, &ran), tc.want)
				wantEqual(t, build(t, wh), own)

				pass(time.Minute)
				wantEqual(t, createSecret(t, wh, tc.called, &ran), createSecret(t, version(tc.new, &ran), tc.called, &ran))
			})
		})
	}
}

func TestARestartWaivesNoHandlerThatRegistersLate(t *testing.T) {
	client := fake.NewSimpleClientset()
	synctest.Test(t, func(t *testing.T) {
		wh := serving("/first")
		start(t, elected(client, wh))
		mutate(wh, "/late")
		pass(0)
	})
	left := live(t, client)
	synctest.Test(t, func(t *testing.T) {
		wh := serving("/first")
		start(t, elected(fake.NewSimpleClientset(left), wh))
		wantEqual(t, createSecret(t, wh, "/late", new([]string)), "Not Found")
	})
}
