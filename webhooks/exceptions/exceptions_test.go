package exceptions_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/exceptions"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/metrics"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

// observed returns a function that gives the values of one of g's metrics.
func observed(t *testing.T, g *guard) (gather func(name string) []float64) {
	registry := prometheus.NewPedanticRegistry()
	m, err := metrics.New(registry)
	if err != nil {
		t.Fatal(err)
	}
	m.ObserveWebHook(g.WebHook)
	return func(name string) (values []float64) {
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		for _, family := range families {
			for _, series := range family.Metric {
				if family.GetName() == name {
					values = append(values, series.GetCounter().GetValue()+series.GetGauge().GetValue())
				}
			}
		}
		return values
	}
}

// In a synctest bubble, time starts at 2000-01-01T00:00:00Z.

func TestAUseIsRecordedAndTheRuleIsBackAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard(t, exception("except-shop", keys{"reason": "ticket\n7"})).validate("/v", webhooks.Named("r", refuse))
		gather := observed(t, g)

		got := g.send("/v", pod("shop", "web")).WantAllowed()
		const text = "allowed by except-shop until 2000-01-01T02:00:00Z (ticket 7): no"
		if diff := cmp.Diff([]string{"Pod shop/web: r: " + text}, got.Warnings); diff != "" {
			t.Error(diff)
		}
		if !strings.HasPrefix(got.Audit["exception.r"], "allowed by except-shop") {
			t.Errorf("got the audit annotations %v", got.Audit)
		}
		if diff := cmp.Diff([]webhooks.Exception{{Name: "except-shop", Rule: "r"}}, g.last.Excepted); diff != "" || g.last.Waived != nil {
			t.Error(diff, g.last.Waived)
		}
		if lines := g.logged("an exception applies"); len(lines) != 1 || lines[0].Data["exception"] != "except-shop" || lines[0].Data["rule"] != "r" {
			t.Errorf("got the log %v", lines)
		}
		if used := gather("hookmux_exceptions_used_total"); !cmp.Equal(used, []float64{1}) {
			t.Errorf("the metric counts %v uses", used)
		}

		time.Sleep(2*time.Hour - time.Second)
		g.send("/v", pod("shop", "web")).WantAllowed()
		time.Sleep(time.Second)
		g.send("/v", pod("shop", "web")).WantDenied("r: no")
	})
}

func TestAnExceptedRuleRunsAsUnderWarnOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, fn := range map[string]rule{
			"could not be checked: EOF": func(context.Context, *request) error { return webhooks.Failure(io.EOF) },
			"could not be checked: ":    func(context.Context, *request) error { panic("oh") },
			"the rule ran out of time":  func(context.Context, *request) error { <-t.Context().Done(); return nil },
			"): no":                     webhooks.OnlyNewViolations(refuse),
		} {
			g := newGuard(t, exception("except-a", nil)).validate("/v", webhooks.Named("r", fn))
			got := g.send("/v", pod("shop", "web")).WantAllowed()
			if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], want) || len(g.last.Excepted) != 1 {
				t.Errorf("want %q, got %s", want, got)
			}
		}
	})
}

func TestOtherRulesAreEnforcedAndARuleThatPassesIsNoUse(t *testing.T) {
	g := newGuard(t, exception("except-a", nil))
	g.validate("/v", webhooks.Named("r", func(context.Context, *request) error { return nil }))
	if got := g.send("/v", pod("shop", "web")).WantAllowed(); got.Warnings != nil || g.last.Excepted != nil {
		t.Errorf("got %s", got)
	}
	g.validate("/other", webhooks.Named("r", refuse)).validate("/other", webhooks.Named("r2", refuse))
	g.send("/other", pod("shop", "web")).WantDenied("r2: no")

	g.store(exception("except-a", keys{"rules": "*"}))
	g.validate("/unnamed", refuse).send("/unnamed", pod("shop", "web")).WantDenied("no")
}

func TestAnExceptedMutatorsEditsAreDropped(t *testing.T) {
	g := newGuard(t, exception("except-a", nil))
	label := func(key string) rule {
		return webhooks.Named(key, func(_ context.Context, r *request) error {
			metav1.SetMetaDataLabel(&r.New.ObjectMeta, key, "set")
			return nil
		})
	}
	webhooks.Mutate(g.WebHook, everything("/m"), label("r"))
	webhooks.Mutate(g.WebHook, everything("/m"), label("other"))
	got := webhooktest.Admitted[corev1.Pod](g.send("/m", pod("shop", "web")).WantWarning("its edits were dropped"))
	if diff := cmp.Diff(keys{"other": "set"}, got.Labels); diff != "" {
		t.Error(diff)
	}
}

func TestAnExceptedPathCallsNoHandler(t *testing.T) {
	for paths, want := range map[string]string{
		"*": "/a /a/b /ab /closed", "/a": "/a", "a/": "/a", "/a*": "/a /a/b /ab", "*b": "/a/b /ab", "/a/*,/closed": "/a/b /closed", "/[a]": "",
	} {
		g := newGuard(t, exception("except-a", keys{"rules": absent, "paths": paths}))
		g.validate("/a", func(context.Context, *request) error { return io.EOF }).validate("/ab", webhooks.Named("r", refuse))
		g.AddHandler("/a/b", schema.GroupKind{Kind: "Pod"}, admissionv1.Create, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) {
			return r, io.EOF
		})
		g.SetPolicy("/closed", webhooks.Policy{Unmatched: webhooks.DenyUnmatched})
		var open []string
		for _, path := range []string{"/a", "/a/b", "/ab", "/closed"} {
			if got := g.send(path, pod("shop", "web")); got.Allowed {
				got.WantAllowed().WantWarning("(ticket 7): the handlers of " + path + " were not called")
				open = append(open, path)
				if got.Audit["exception"] == "" || !cmp.Equal(g.last.Excepted, []webhooks.Exception{{Name: "except-a"}}) {
					t.Errorf("got %v and %v", got.Audit, g.last.Excepted)
				}
			}
			g.send(path, pod("other", "web")).WantDenied("")
		}
		if got := strings.Join(open, " "); got != want {
			t.Errorf("%q opens %q, want %q", paths, got, want)
		}
	}
}

func TestWhatAnExceptionCovers(t *testing.T) {
	named := func(name, generateName string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: name, GenerateName: generateName}
	}
	generated := func(name, from string) webhooktest.Review {
		return webhooktest.Create(&corev1.Pod{ObjectMeta: named(name, from)})
	}
	deployment := func(name, from string) webhooktest.Review {
		return webhooktest.Create(&appsv1.Deployment{ObjectMeta: named(name, from)})
	}
	node := webhooktest.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	web, long := keys{"names": "db, web"}, strings.Repeat("w", 60)
	for name, tc := range map[string]struct {
		changes keys
		review  webhooktest.Review
		want    bool
	}{
		"another namespace":          {nil, pod("shop2", "a"), false},
		"a list of namespaces":       {keys{"namespaces": "a,b\r\n\tshop ,"}, pod("shop", "a"), true},
		"a pattern":                  {keys{"namespaces": "team-*-dev"}, pod("team-a-dev", "a"), true},
		"a pattern's ends overlap":   {keys{"namespaces": "team-*-dev"}, pod("team-dev", "a"), false},
		"no namespace, under a star": {keys{"namespaces": "*"}, node, true},
		"no namespace, otherwise":    {keys{"namespaces": "shop s*"}, node, false},
		"a pattern of rules":         {keys{"rules": "x r*"}, pod("shop", "a"), true},
		"other rules":                {keys{"rules": "rr R"}, pod("shop", "a"), false},
		"saved by Notepad":           {keys{"rules": "\uFEFFr\r\n", "until": "\uFEFF2h\r\n"}, pod("shop", "a"), true},
		"the past":                   {keys{"until": "2020-01-01"}, pod("shop", "a"), false},

		"the name":                               {web, deployment("web", ""), true},
		"a Deployment's Pod":                     {web, pod("shop", "web-5d9-x2b"), true},
		"a StatefulSet's Pod":                    {web, pod("shop", "web-12"), true},
		"a CronJob's indexed Pod":                {web, pod("shop", "web-28391234-3-x2b4k"), true},
		"a Pod with no name yet":                 {web, generated("", "web-5d9f8c7b6-"), true},
		"generateName":                           {web, deployment("web-x2b4k", "web-"), true},
		"a name that was cut":                    {keys{"names": long}, generated(long[:58]+"x2b4k", long+"-5d9f8-"), true},
		"a deletion":                             {web, webhooktest.Delete(&corev1.Pod{ObjectMeta: named("web-0", "")}), true},
		"a DaemonSet's Pod":                      {web, generated("web-x2b4k", "web-"), true},
		"a ReplicaSet":                           {web, webhooktest.Create(&appsv1.ReplicaSet{ObjectMeta: named("web-5d9f8c7b6", "")}), true},
		"a CronJob's Job":                        {web, webhooktest.Create(&batchv1.Job{ObjectMeta: named("web-28391234", "")}), true},
		"another Job":                            {web, webhooktest.Create(&batchv1.Job{ObjectMeta: named("web-sql", "")}), false},
		"another bare Pod":                       {web, pod("shop", "web-grpc"), false},
		"a workload with a number in the middle": {web, deployment("web-2-prd", ""), false},
		"a generateName that is not used":        {web, deployment("web-admin", "web"), false},
		"another DaemonSet's Pod":                {web, generated("web-dns-x2b4k", "web-dns-"), false},
		"a numbered Deployment's Pod":            {web, generated("", "web-2-5d9f8c7b6-"), false},
		"the name in another namespace":          {web, pod("other", "web"), false},
		"a longer name":                          {web, pod("shop", "webshop"), false},
		"another workload":                       {web, deployment("web-admin", ""), false},
		"a numbered workload":                    {web, deployment("web-2", ""), false},
		"another workload's Pod":                 {web, generated("web-db-5d9f8-x2b4k", "web-db-5d9f8-"), false},
		"a Pod with no name at all":              {web, generated("", ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuard(t, exception("except-a", tc.changes)).validate("/v", webhooks.Named("r", refuse))
			if got := g.send("/v", tc.review); got.Allowed != tc.want || g.logged(faultLine) != nil {
				t.Errorf("got %s, and the faults %v", got, g.logged(faultLine))
			}
		})
	}
}

const faultLine = "an exception has a fault, and excuses nothing"

func TestAnExceptionWithAFaultExcusesNothing(t *testing.T) {
	binary := exception("except-a", nil)
	binary.BinaryData = map[string][]byte{"names": {0xff, 0xfe, 'w', 0}}
	misfit := map[string]any{"metadata": binary.ObjectMeta, "data": map[string]any{
		"rules": "r", "namespaces": "shop", "until": "2h", "reason": "a", "names": 7,
	}}
	for want, stored := range map[string]any{
		`the key "name" is unknown`:            exception("except-a", keys{"name": "other"}),
		"the key names is empty":               exception("except-a", keys{"names": " , "}),
		"rules or the key paths is required":   exception("except-a", keys{"rules": absent}),
		"the key namespaces is required":       exception("except-a", keys{"namespaces": absent}),
		"the key until is required":            exception("except-a", keys{"until": absent}),
		"the key reason is required":           exception("except-a", keys{"reason": absent}),
		"the key reason is empty":              exception("except-a", keys{"reason": ""}),
		`until is "7d"`:                        exception("except-a", keys{"until": "7d"}),
		`until is "-1h"`:                       exception("except-a", keys{"until": "-1h"}),
		`until is "2999-01-01T10:00:00"`:       exception("except-a", keys{"until": "2999-01-01T10:00:00"}),
		`namespaces has "'*'"`:                 exception("except-a", keys{"namespaces": "shop '*'"}),
		`names has "w*"`:                       exception("except-a", keys{"names": "web w*"}),
		`the key "names" is in binaryData`:     binary,
		`the key "a\x1b[2J\n" is unknown: the`: exception("except-a", keys{"a\x1b[2J\n": "b"}),
		"the key ":                             misfit,
	} {
		t.Run(want, func(t *testing.T) {
			g := newGuard(t, stored).validate("/v", webhooks.Named("r", refuse))
			g.send("/v", pod("shop", "web")).WantDenied("r: no")
			g.store(stored, exception("except-b", keys{"namespaces": "other"}))
			g.send("/v", pod("shop", "web")).WantDenied("r: no")
			g.send("/v", pod("other", "web")).WantAllowed()
			lines := g.logged(faultLine)
			if len(lines) != 1 || lines[0].Data["exception"] != "except-a" || !strings.Contains(fmt.Sprint(lines[0].Data["cause"]), want) {
				t.Errorf("got the log %v", lines)
			}
		})
	}
}

func TestFaultsAreCountedAtEachScrape(t *testing.T) {
	listed, err := json.Marshal(corev1.ConfigMapList{
		ListMeta: metav1.ListMeta{ResourceVersion: "1"},
		Items:    []corev1.ConfigMap{*exception("except-a", keys{"until": "7d"}), *exception("except-b", nil)},
	})
	if err != nil {
		t.Fatal(err)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		}
		_, _ = w.Write(listed)
	}))
	t.Cleanup(api.Close)
	g := newGuard(t)
	gather := observed(t, g)
	if got := gather("hookmux_exceptions_ignored"); got != nil {
		t.Errorf("before the ConfigMaps are read, got %v", got)
	}

	cache := &lookup.Cache{WebHook: g.WebHook, RESTConfig: &rest.Config{Host: api.URL}}
	go func() { _ = cache.Start(t.Context()) }() // an error shows below
	for deadline := time.Now().Add(time.Minute); cache.Ready(nil) != nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if got := gather("hookmux_exceptions_ignored"); !cmp.Equal(got, []float64{1}) {
		t.Errorf("got %v, with the cache saying %v", got, cache.Ready(nil))
	}
}

func TestOnlyALiveConfigMapWithThePrefixInTheNamespaceIsAnException(t *testing.T) {
	elsewhere, deleted := exception("except-a", nil), exception("except-b", nil)
	elsewhere.Namespace = "shop"
	deleted.DeletionTimestamp = new(metav1.Now())
	g := newGuard(t, elsewhere, deleted, exception("exceptions", nil)).validate("/v", webhooks.Named("r", refuse))
	g.send("/v", pod("shop", "web")).WantDenied("r: no")
}

func TestWhileExceptionsCannotBeReadTheRulesAreEnforced(t *testing.T) {
	g := newGuard(t, exception("except-a", nil)).validate("/v", webhooks.Named("r", refuse))
	g.validate("/ok", func(context.Context, *request) error { return nil })
	g.send("/v", pod("shop", "web")).WantAllowed()
	g.snapshot = &snapshot.Snapshot{List: func(context.Context, schema.GroupVersionResource, string, func([]byte) error) error { return io.EOF }}
	g.send("/v", pod("shop", "web")).WantDenied("r: no")
	g.send("/ok", pod("shop", "web")).WantAllowed()
	webhooktest.Send(t, g.WebHook, "/ok", pod("shop", "web")).WantAllowed() // nothing provides the look-up
	if lines := g.logged("cannot read the exceptions, so every rule is enforced"); len(lines) != 3 {
		t.Errorf("got the log %v", lines)
	}
}

func TestNoHandlerKeepsAnExceptionFromBeingWritten(t *testing.T) {
	g := newGuard(t).validate("/v", refuse)
	stored, generated := exception("except-a", nil), exception("", nil)
	generated.GenerateName = "except-"
	nameless := func(r *admissionv1.AdmissionRequest) { r.Name = "" } // as under deletecollection
	for _, review := range []webhooktest.Review{
		webhooktest.Create(stored), webhooktest.Create(generated), webhooktest.Update(stored, stored),
		webhooktest.Delete(stored), webhooktest.Delete(stored).Edit(nameless),
	} {
		g.send("/v", review).WantAllowed()
	}

	elsewhere := exception("except-a", nil)
	elsewhere.Namespace = "shop"
	for _, other := range []any{elsewhere, exception("settings", nil), &corev1.Secret{ObjectMeta: stored.ObjectMeta}} {
		g.send("/v", webhooktest.Create(other)).WantDenied("no")
	}
}

func TestAnExceptedMutatorDoesNotCountForATemplate(t *testing.T) {
	type templateRequest = webhooks.Request[corev1.PodTemplateSpec]
	for name, changes := range map[string]keys{
		"by rule": {"rules": "defaults", "names": "web"},
		"by path": {"rules": absent, "paths": "/m", "names": "web"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuard(t, exception("except-a", changes))
			workload.Mutate(g.WebHook, "/m", webhooks.Named("defaults", func(_ context.Context, r *templateRequest) error {
				r.New.Spec.PriorityClassName = "low"
				return nil
			}))
			workload.Validate(g.WebHook, "/v", func(_ context.Context, r *templateRequest) error {
				if r.Old != nil && r.Old.Spec.PriorityClassName != "" {
					return errors.New("the stored template was edited")
				}
				if r.New.Spec.PriorityClassName == "" {
					return errors.New("no priority")
				}
				return nil
			})
			deployment := func(name string) webhooktest.Review {
				return webhooktest.Create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}})
			}
			g.send("/v", deployment("other")).WantAllowed()
			g.send("/v", deployment("web")).WantDenied("no priority")
			stored := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
			updated := stored.DeepCopy()
			updated.Spec.Template.Spec.Hostname = "a"
			g.send("/v", webhooktest.Update(stored, updated)).WantDenied("no priority")
			if used := len(g.last.Excepted) > 0; used != (name == "by path") {
				t.Errorf("got the uses %v", g.last.Excepted)
			}
		})
	}
}

func TestFormat1Opens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored []any
		for _, object := range webhooktest.Load(t, "testdata/format-1/exceptions.yaml") {
			stored = append(stored, object)
		}
		g := newGuard(t, stored...).validate("/pinned", webhooks.Named("pinned-images", refuse)).validate("/host", webhooks.Named("host-pid", refuse))
		g.send("/pinned", pod("shop", "web")).WantAllowed().WantWarning("except-by-duration until 2000-01-01T02:00:00Z (ticket 7)")
		g.send("/host", pod("team-a", "web-0")).WantAllowed()
		g.send("/host", pod("team-a", "db")).WantDenied("no")
		g.send("/pinned", pod("legacy", "a")).WantAllowed().WantWarning("except-by-date until 2000-01-03T00:00:00Z (The vendor's images have no digests.)")
		g.send("/host", pod("legacy", "a")).WantDenied("no")
		g.send("/host", pod("legacy", "urgent")).WantAllowed().WantWarning("except-by-time until 2000-01-01T10:30:00Z (incident 12)")
	})
}

func TestEnablePanicsOnAMistake(t *testing.T) {
	for namespace, want := range map[string]string{"": "has no namespace", "A b": "name one namespace", "other": "called twice"} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s", got)
				}
			}()
			exceptions.Enable(newGuard(t).WebHook, namespace)
		})
	}
}
