package webhooks_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestAWebHookSharesItsMux(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	wh := webhooks.NewWebHook(mux)
	only := wh.ReviewsOnly()
	wh.AddHandler("/a//b/", podKind, create, allow)
	wh.AddHandler("", podKind, create, allow)
	wh.SetPolicy("/not-yet", webhooks.Policy{})
	for target, want := range map[string][2]int{"/a/b": {200, 200}, "/": {200, 200}, "/debug": {418, 404}, "/a/b/c": {404, 404}, "/not-yet": {404, 404}} {
		code := func(h http.Handler) int { return postFrom(h, target, bytes.NewReader(bodyOf(t, createPod()))).Code }
		if got := [2]int{code(mux), code(only)}; got != want || code(wh) != want[0] {
			t.Errorf("%s: got %v, want %v", target, got, want)
		}
	}
}

func TestMistakesInRegistrationPanic(t *testing.T) {
	ok := typed[corev1.Pod](nil)
	on := func(group, version, resource string) webhooks.Route {
		return webhooks.On(path, schema.GroupVersionResource{Group: group, Version: version, Resource: resource}, create)
	}
	for mend, register := range map[string]func(*webhooks.WebHook){
		"the handler is nil":      func(wh *webhooks.WebHook) { wh.AddHandler(path, podKind, create, nil) },
		"is nil; pass a function": func(wh *webhooks.WebHook) { webhooks.Validate[corev1.Pod](wh, onPods, nil) },
		"the middleware is nil":   func(wh *webhooks.WebHook) { wh.Use(nil) },
		"the kind is empty":       func(wh *webhooks.WebHook) { wh.AddHandler(path, schema.GroupKind{}, create, allow) },
		"use admissionv1.Create":  func(wh *webhooks.WebHook) { wh.AddHandler(path, podKind, "create", allow) },
		"use a plain path":        func(wh *webhooks.WebHook) { wh.AddHandler("POST /a", podKind, create, allow) },
		"does not serve yet":      func(wh *webhooks.WebHook) { wh.AddHandler("/taken", podKind, create, allow) },
		"pass at least one":       func(wh *webhooks.WebHook) { webhooks.Validate(wh, webhooks.On(path, pods), ok) },
		"use Validate for it":     func(wh *webhooks.WebHook) { webhooks.Mutate(wh, webhooks.On(path, pods, admissionv1.Delete), ok) },
		"lower-case plural":       func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("", "v1", "Pod"), ok) },
		"set them apart":          func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("", "apps/v1", "pods"), ok) },
		"the core group's name":   func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("core", "v1", "pods"), ok) },
		"use a struct or a map":   func(wh *webhooks.WebHook) { webhooks.Validate(wh, onPods, typed[*corev1.Pod](nil)) },
		"give every field a tag":  func(wh *webhooks.WebHook) { webhooks.Validate(wh, onPods, typed[struct{ Spec corev1.PodSpec }](nil)) },
		"use webhooks.Validating": func(wh *webhooks.WebHook) { wh.SetPolicy(path, webhooks.Policy{Type: "validating"}) },
		"a name for the rule":     func(*webhooks.WebHook) { webhooks.WarnOnly("", ok) },
	} {
		mux := http.NewServeMux()
		mux.Handle("/taken", http.NotFoundHandler())
		wh := webhooks.NewWebHook(mux)
		wantContains(t, panicOf(func() { register(wh) }), mend)
		wantEqual(t, len(wh.Paths()), 0)
	}
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestAPathIsValidatingOrMutating(t *testing.T) {
	wh := newWebHook()
	webhooks.Validate(wh, onPods, typed[corev1.Pod](nil))
	wh.SetPolicy(path, webhooks.Policy{})
	for _, text := range []string{
		panicOf(func() { webhooks.Mutate(wh, onPods, labelling("a")) }),
		panicOf(func() { wh.SetPolicy(path, webhooks.Policy{Type: webhooks.Mutating}) }),
	} {
		if !strings.Contains(text, "a path each") || strings.Count(text, "registry_test.go") != 2 {
			t.Errorf("want both call sites and the mend, got %s", text)
		}
	}
	webhooktest.Send(t, wh, path, createPod()).WantUnchanged()
}

func TestPathsListsCopiesOfWhatIsRegistered(t *testing.T) {
	wh := newWebHook()
	policy := func() webhooks.Policy {
		return webhooks.Policy{
			Type:           webhooks.Mutating,
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}},
			Rules:          []admissionregistrationv1.RuleWithOperations{{Rule: admissionregistrationv1.Rule{Resources: []string{"pods"}}}},
		}
	}
	given := policy()
	wh.SetPolicy("/z", given)
	wh.AddHandler("/z/", podKind, create, allow)
	webhooks.Mutate(wh, onPods, labelling("a"))
	remove := webhooks.Mutate(wh, webhooks.On("/z", deployments, update), typed[untyped](nil))
	changed := wh.Changed()
	remove()
	<-changed
	remove()

	for _, p := range []webhooks.Policy{given, wh.Paths()[1].Policy} {
		p.ObjectSelector.MatchLabels["a"], p.Rules[0].Resources[0] = "x", "x"
	}
	wh.Paths()[0].Routes[0].Operations[0] = "x"
	wantEqual(t, wh.Paths(), []webhooks.PathInfo{
		{Path: path, Policy: webhooks.Policy{Type: webhooks.Mutating}, Routes: []webhooks.Route{webhooks.On(path, pods, create, update, admissionv1.Connect)}},
		{Path: "/z", Policy: policy(), Routes: []webhooks.Route{{Path: "/z", Kind: podKind, Operations: []admissionv1.Operation{create}}}},
	})
}

func TestNoRequestPassesUncheckedWhileHandlersComeAndGo(t *testing.T) {
	wh, body := newWebHook(), bodyOf(t, createPod())
	var all sync.WaitGroup
	for i := range 50 {
		target := fmt.Sprint("/", i)
		all.Go(func() {
			wh.AddHandler(target, podKind, create, returning(errors.New("no")))
			webhooks.Validate(wh, webhooks.On(target, pods, create), typed[corev1.Pod](nil))()
		})
		all.Go(func() {
			for range 20 {
				if w := postFrom(wh, target, bytes.NewReader(body)); w.Code != 404 && !strings.Contains(w.Body.String(), `"allowed":false`) {
					t.Errorf("got %d %s", w.Code, w.Body)
				}
			}
		})
	}
	all.Wait()
}

func TestAChainIsFixedWhenTheRequestArrives(t *testing.T) {
	wh := newWebHook()
	var remove func()
	webhooks.Validate(wh, onPods, func(context.Context, *podRequest) error { remove(); return nil })
	remove = webhooks.Validate(wh, onPods, typed[corev1.Pod](errors.New("still here")))
	webhooktest.Send(t, wh, path, createPod()).WantDenied("still here")
	webhooktest.Send(t, wh, path, createPod()).WantAllowed()
}

func rerouteOld(wh *webhooks.WebHook, from ...string) {
	mounts.Of(wh).Reroute(from, func(_ string, r *admissionv1.AdmissionRequest) ([]string, error) {
		return map[admissionv1.Operation][]string{create: {path}, update: {"/nowhere"}}[r.Operation], nil
	})
}

func TestReroute(t *testing.T) {
	wh := newWebHook(returning(errors.New("checked")))
	rerouteOld(wh, "/old", "/{junk}")
	webhooktest.Send(t, wh, "/old", createPod()).WantDenied("checked")
	webhooktest.Send(t, wh, "/old", webhooktest.Delete(newPod())).WantUnmatched()
	webhooktest.WantFailure(t, wh, "/old", webhooktest.Update(newPod(), newPod()), "no handler is registered at /nowhere")
	wantEqual(t, len(wh.Paths()), 1)

	rerouteOld(wh)
	wantEqual(t, postFrom(wh, "/old", bytes.NewReader(bodyOf(t, createPod()))).Code, 404)
	wh.AddHandler("/old", podKind, create, returning(errors.New("back")))
	webhooktest.Send(t, wh, "/old", createPod()).WantDenied("back")
}

func TestRerouteShadowsNoPattern(t *testing.T) {
	teapot := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	for pattern, isAddedLater := range map[string]bool{
		"/legacy/": false, "/legacy/{name}": false, "POST /legacy/": false, "/legacy/check": true, "/legacy/{rest...}": true,
	} {
		mux := http.NewServeMux()
		wh := webhooks.NewWebHook(mux)
		wh.AddHandler(path, podKind, create, returning(errors.New("checked")))
		if isAddedLater {
			rerouteOld(wh, "/legacy/check")
		}
		mux.Handle(pattern, teapot)
		for _, from := range [][]string{nil, {"/legacy/check"}} {
			rerouteOld(wh, from...)
			if code := postFrom(wh, "/legacy/check", bytes.NewReader(bodyOf(t, createPod()))).Code; code != http.StatusTeapot {
				t.Errorf("%s, rerouting %v: got %d", pattern, from, code)
			}
		}
		webhooktest.Send(t, wh.ReviewsOnly(), "/legacy/check", createPod()).WantDenied("checked")
	}
}

func TestRerouteGoesBeforeAPageForWhatIsNotFound(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/", http.NotFoundHandler())
	wh := webhooks.NewWebHook(mux)
	wh.AddHandler(path, podKind, create, returning(errors.New("checked")))
	rerouteOld(wh, "/old")
	webhooktest.Send(t, wh, "/old", createPod()).WantDenied("checked")
}
