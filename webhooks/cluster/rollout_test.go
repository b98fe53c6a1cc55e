package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// version takes routes as "/path:resource:operation", with "c" or "u" for that, or
// "-" for no handler yet and "x" for one that was removed. A path that starts with
// "/m" mutates. One with "other" in it has a narrower selector, "strict" denies what
// is unmatched, "open" fails open, "v2" takes that version, and "global" is for
// cluster-scoped objects. A resource may be "v2.secrets". Handlers log their path in ran.
func version(routes string, ran *[]string) *webhooks.WebHook {
	wh := serving()
	for route := range strings.FieldsSeq(routes) {
		f := strings.Split(route, ":")
		register, policy := webhooks.Validate[struct{}], webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")}
		resource := corev1.SchemeGroupVersion.WithResource(f[1])
		if name, ok := strings.CutPrefix(f[1], "v2."); ok {
			resource.Version, resource.Resource = "v2", name
		}
		if strings.HasPrefix(f[0], "/m") {
			register = webhooks.Mutate[struct{}]
		}
		switch {
		case strings.Contains(f[0], "other"):
			policy.NamespaceSelector = manifest.ExceptNamespaces("system", "more")
		case strings.Contains(f[0], "strict"):
			policy.Unmatched, policy.Type = webhooks.DenyUnmatched, webhooks.Validating
		case strings.Contains(f[0], "open"):
			policy.FailurePolicy = v1.Ignore
		case strings.Contains(f[0], "v2"):
			resource.Version = "v2"
		case strings.Contains(f[0], "global"):
			policy.Rules = []v1.RuleWithOperations{{Operations: []v1.OperationType{"*"}, Rule: v1.Rule{
				APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*"}, Scope: new(v1.ClusterScope),
			}}}
		}
		wh.SetPolicy(f[0], policy)
		if op, ok := map[string]admissionv1.Operation{"c": admissionv1.Create, "u": admissionv1.Update, "x": admissionv1.Create}[f[2]]; ok {
			remove := register(wh, webhooks.On(f[0], resource, op), func(context.Context, *webhooks.Request[struct{}]) error {
				*ran = append(*ran, f[0])
				return nil
			})
			if f[2] == "x" {
				remove()
			}
		}
	}
	return wh
}

// createSecret calls paths, and returns the handlers that ran and what went wrong.
func createSecret(t *testing.T, wh *webhooks.WebHook, paths string, ran *[]string) string {
	body, err := webhooktest.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}).Body()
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
	for name, tc := range map[string]struct{ old, new, called, want string }{
		"nothing changes":       {"/a:secrets:c", "/a:secrets:c /b:services:c", "/a", "/a"},
		"a path is dropped":     {"/a:secrets:c", "/b:services:c", "/a", ""},
		"a resource is dropped": {"/strict:secrets:c /strict:services:c", "/strict:services:c", "/strict", ""},
		"a path is renamed":     {"/a:secrets:c", "/b:secrets:c", "/a", "/b"},
		"a resource moves":      {"/a:secrets:c /a:services:c", "/a:services:c /b:secrets:c", "/a", "/b"},
		"an operation moves":    {"/a:secrets:c /a:secrets:u", "/a:secrets:u /b:secrets:c", "/a", "/b"},
		"two paths merge":       {"/a:secrets:c /b:secrets:u", "/b:secrets:c /b:secrets:u", "/a", "/b"},
		"a check is split off":  {"/a:secrets:c", "/a:secrets:c /b:secrets:c", "/a", "/a /b"},
		"one of two is dropped, or merged into the other": {"/a:secrets:c /b:secrets:c", "/b:secrets:c", "/a", "/b"},
		"one of two mutators is dropped":                  {"/m1:secrets:c /m2:secrets:c", "/m2:secrets:c", "/m1 /m2", "/m2"},
		"a mutator moves":                                 {"/m1:secrets:c /m1:services:c", "/m1:services:c /m2:secrets:c", "/m1", "/m2"},
		"a mutating path is split":                        {"/m1:secrets:c /m1:secrets:c", "/m1:secrets:c /m2:secrets:c", "/m1", "/m1 /m2"},
		"two mutating paths merge":                        {"/m1:secrets:c /m2:secrets:c", "/m2:secrets:c /m2:secrets:c", "/m1", "/m2 /m2"},
		"two mutators are renamed":                        {"/m1:secrets:c /m2:secrets:c", "/m3:secrets:c /m4:secrets:c", "/m2", "/m3 /m4"},
		"and one is narrower":                             {"/m1other:secrets:c /m2:secrets:c", "/m3other:secrets:c /m4:secrets:c", "/m2", "/m4"},
		"a path for each version is renamed":              {"/a:secrets:c /av2:secrets:c", "/b:secrets:c /bv2:secrets:c", "/a", "/b"},
		"a path for a new version is added":               {"/a:secrets:c", "/a:secrets:c /av2:secrets:c", "/a", "/a"},
		"and then the old one dropped":                    {"/a:secrets:c /av2:secrets:c", "/av2:secrets:c", "/a", ""},
		"a check that fails open is added":                {"/a:secrets:c", "/a:secrets:c /open:secrets:c", "/a", "/a"},
		"a check of another scope is added":               {"/a:secrets:c", "/a:secrets:c /global:secrets:c", "/a", "/a"},
		"a strict path has no handler yet":                {"/strict:secrets:c", "/strict:secrets:- /b:services:c", "/strict", "OK"},
		"an idle path has had its handler":                {"/a:secrets:c", "/b:secrets:x /c:services:c", "/a", ""},
		"a path is renamed beside one that has its call":  {"/open1:secrets:c /open2:secrets:c", "/open1:secrets:c /open3:secrets:c", "/open2", "/open1 /open3"},
		"both types are renamed":                          {"/m1:secrets:c /a:secrets:c", "/m2:secrets:c /b:secrets:c", "/m1 /a", "/m2 /b"},
		"a mutator is added":                              {"/m1:secrets:c", "/m1:secrets:c /m2:secrets:c", "/m1", "/m1"},
		"a narrower check is added":                       {"/a:secrets:c", "/a:secrets:c /other:secrets:c", "/a", "/a"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var ran []string
				client, wh := newClient(), version(tc.new, &ran)
				stopOld := start(t, elected(client, version(tc.old, nil)))
				next := elected(client, wh)
				start(t, next)
				pass(time.Minute)
				check(t, next.Ready(nil))
				wantEqual(t, createSecret(t, wh, tc.called, &ran), tc.want)

				stopOld()
				pass(time.Minute)
				wantEqual(t, createSecret(t, wh, tc.called, &ran), createSecret(t, version(tc.new, &ran), tc.called, &ran))
			})
		})
	}
}

func TestANewVersionThatWouldSkipACheckWaitsForTheOldOneToStop(t *testing.T) {
	const advice = ", which differs in type, selectors, failure policy or version: release the addition first"
	for name, tc := range map[string]struct{ old, new, want string }{
		"the heir is narrower":           {"/m1:secrets:c", "/mother:secrets:c", "CREATE of secrets leaves the mutating path /m1, and one appears at the mutating path /mother" + advice},
		"the heir is wider":              {"/other:secrets:c", "/b:secrets:c", "/other, and one appears at the validating path /b" + advice},
		"the heir is of another type":    {"/a:secrets:c", "/m1:secrets:c", "validating path /a, and one appears at the mutating path /m1"},
		"the heir has another version":   {"/a:secrets:c /b:secrets:c", "/av2:secrets:c /b:secrets:c", "/a, and one appears at the validating path /av2"},
		"one of two handlers leaves":     {"/a:secrets:c /a:secrets:c", "/a:secrets:c /open:secrets:c", "/a, and one appears at the validating path /open"},
		"with no change to any entry":    {"/a:secrets:c /a:secrets:c /m:secrets:c", "/a:secrets:c /m:secrets:c /m:secrets:c", "/a, and one appears at the mutating path /m"},
		"it joins a renamed path":        {"/a:secrets:c /other:secrets:c", "/bother:secrets:c", "/a, and one appears at the validating path /bother"},
		"it joins a wildcard":            {"/a:secrets:c", "/open:*:c", "/a, and one appears at the validating path /open"},
		"a route's version changes":      {"/a:secrets:c", "/a:v2.secrets:c", "/a takes CREATE of secrets in version [v2], and before in [v1]"},
		"one of two versions goes":       {"/a:secrets:c /a:v2.secrets:c", "/a:v2.secrets:c", "in version [v2], and before in [v1 v2]"},
		"the heir may have no handler":   {"/a:secrets:c", "/b:secrets:- /c:services:c", "/a, and /b has a policy, but no handler yet"},
		"the path has no handler yet":    {"/a:secrets:c", "/a:secrets:- /c:services:c", "/a has a policy, but no handler yet"},
		"it merges into one that widens": {"/a:secrets:c /bother:secrets:c", "/b:secrets:c", "/bother, and one appears at the validating path /b"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient()
				first, last, next := elected(client, version(tc.old, nil)), elected(client, version(tc.old, nil)), elected(client, version(tc.new, nil))
				var reported atomic.Value
				next.OnError = func(err error) { reported.Store(err.Error()) }
				stopFirst, stopLast := start(t, first), start(t, last)
				writes(client)
				start(t, next)
				pass(time.Minute)
				stopFirst()
				pass(time.Minute)
				wantError(t, next.Ready(nil), tc.want)
				wantEqual(t, reported.Load(), any(next.Ready(nil).Error()))
				check(t, last.Ready(nil))
				wantEqual(t, writes(client), nil)

				stopLast()
				pass(15 * time.Second)
				check(t, next.Ready(nil))
			})
		})
	}
}

func TestAPlatformsExpressionsDoNotStopARename(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []string
		client, wh := newClient(), version("/m2:secrets:c", &ran)
		start(t, elected(client, version("/m1:secrets:c", nil)))
		edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
			c.Webhooks[0].NamespaceSelector.MatchExpressions = append(c.Webhooks[0].NamespaceSelector.MatchExpressions, platform)
		})
		start(t, elected(client, wh))
		wantEqual(t, createSecret(t, wh, "/m1", &ran), "/m2")
	})
}

// leadAsTheFirstRelease holds the Lease under an identity that names no version.
func leadAsTheFirstRelease(t *testing.T, client *fake.Clientset) (release func()) {
	leases := coordinationv1.SchemeGroupVersion.WithResource("leases")
	remove := func() { _ = client.Tracker().Delete(leases, "system", "guard") } // it may not be there
	remove()
	check(t, client.Tracker().Add(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "guard", ResourceVersion: "1"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("host_RANDOM"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	}))
	stopRenewing := renewLease(t, client)
	return func() { stopRenewing(); remove() }
}

// The first release wrote the fixture for "/m1:secrets:c /m1:secrets:c", and recorded no numbers.
func TestAnUpgradeFromTheFirstRelease(t *testing.T) {
	for routes, want := range map[string]string{
		"/m1:secrets:c /m1:secrets:c":               "/m1 /m1",
		"/m1:secrets:c /m1:secrets:c /a:services:c": "/m1 /m1",
		"/m2:secrets:c /m2:secrets:c":               "/m2 /m2",
		"/m1:secrets:c /m2:secrets:c":               "/m1 /m2",
		"/m1:secrets:c /a:secrets:c":                "first upgrade hookmux with the same routes",
	} {
		synctest.Test(t, func(t *testing.T) {
			var ran []string
			client, wh := newClient(stored[v1.MutatingWebhookConfiguration](t, "reconciled")), version(routes, &ran)
			release, next := leadAsTheFirstRelease(t, client), elected(client, wh)
			start(t, next)
			pass(2 * time.Second)
			if strings.HasPrefix(want, "/") {
				check(t, next.Ready(nil))
				wantEqual(t, createSecret(t, wh, "/m1", &ran), want)
			} else {
				wantError(t, next.Ready(nil), want)
			}
			release()
			pass(15 * time.Second)
			check(t, next.Ready(nil))
			wantEqual(t, live(t, client).Webhooks, build(t, wh).Mutating.Webhooks)
		})
	}
}

func TestARestartWaivesNoHandlerThatRegistersLate(t *testing.T) {
	client := newClient()
	synctest.Test(t, func(t *testing.T) {
		wh := serving("/first")
		start(t, elected(client, wh))
		mutate(wh, "/late")
		pass(0)
	})
	left := live(t, client)
	synctest.Test(t, func(t *testing.T) {
		wh := serving("/first")
		start(t, elected(newClient(left), wh))
		wantEqual(t, createSecret(t, wh, "/late", new([]string)), "Not Found")
	})
}

func TestRulesThatAThirdVersionWritesLaterAreAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran []string
		client, wh := newClient(), version("/m3:secrets:c /c:secrets:c", &ran)
		start(t, elected(client, version("/m3:secrets:c /c:secrets:c", nil)))
		pass(time.Minute)
		start(t, elected(client, wh))
		// With updates refused, the leader cannot repair what the test writes.
		client.PrependReactor("update", "mutatingwebhookconfigurations", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("refused")
		})
		for _, path := range []string{"/m1", "/m2"} {
			edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
				c.Annotations, c.Webhooks = nil, build(t, version(path+":secrets:c", nil)).Mutating.Webhooks
			})
			pass(time.Second)
			wantEqual(t, createSecret(t, wh, "/m1 "+path+" /c", &ran), "/m3 /m3 /c")
		}
		pass(time.Minute)
		wantEqual(t, createSecret(t, wh, "/m1 /m2", &ran), "Not Found /m3")
	})
}

func TestTheFirstRulesWaitForTheLastReplicaWithNone(t *testing.T) {
	for range 20 { // the election has its jitter
		synctest.Test(t, func(t *testing.T) {
			client := newClient()
			stopLeader := start(t, elected(client, serving()))
			pass(5 * time.Second)
			stopLast := start(t, elected(client, serving()))
			start(t, elected(client, serving("/a")))
			pass(10 * time.Second)
			stopLeader()
			pass(10 * time.Second)
			wantEqual(t, writes(client), nil)
			stopLast()
			pass(10 * time.Second)
			wantEqual(t, names(t, client), "a")
		})
	}
}

func TestWithALeaseAloneAReplicaIsReadyOnceItKnowsTheLiveRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		away, r := outage(client), elected(client, serving("/a"))
		away.Store(true)
		start(t, r)
		wantError(t, r.Ready(nil), "connection refused")
		away.Store(false)
		pass(10 * time.Second)
		check(t, r.Ready(nil))
	})
}

func TestTheNumbersOfHandlersAreRecordedWhereTheRulesDoNotTellThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), serving("/one", "/two", "/two")
		raw := func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil }
		wh.SetPolicy("/kinds", webhooks.Policy{Type: webhooks.Mutating})
		wh.SetPolicy("/rules", webhooks.Policy{Type: webhooks.Mutating, Rules: []v1.RuleWithOperations{{
			Operations: []v1.OperationType{v1.Create}, Rule: v1.Rule{APIGroups: []string{"zoo"}, APIVersions: []string{"v1"}, Resources: []string{"geese"}},
		}}})
		for _, path := range []string{"/kinds", "/kinds", "/rules"} {
			wh.AddHandler(path, schema.GroupKind{Group: "zoo", Kind: "Octopus"}, admissionv1.Create, raw)
		}
		client.Resources = []*metav1.APIResourceList{{GroupVersion: "zoo/v1", APIResources: []metav1.APIResource{{Name: "octopi", Kind: "Octopus"}}}}
		start(t, elected(client, wh))
		wantEqual(t, live(t, client).Annotations["hookmux.hookmux.github.io/handlers"], `{"version":1,"paths":{`+
			`"/kinds":[{"operation":"CREATE","group":"zoo","resource":"octopi","handlers":2}],`+
			`"/rules":[{"operation":"CREATE","group":"*","resource":"*/*","handlers":1},{"operation":"CREATE","group":"zoo","resource":"geese","handlers":0}],`+
			`"/two":[{"operation":"CREATE","resource":"configmaps","handlers":2}]}}`)
	})
}
