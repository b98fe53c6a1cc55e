package webhooks_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestRoutesMatchAsWebhookRulesDoAndRunInOrder(t *testing.T) {
	wh := newWebHook()
	var ran []string
	for _, resource := range []string{"*/*", "pods", "*", "pods/*", "pods/exec", "*/scale", "Pod", "Scale"} {
		if resource == "Pod" || resource == "Scale" {
			wh.AddHandler(path, schema.GroupKind{Group: webhooks.Any, Kind: resource}, update, func(r review) (review, error) {
				ran = append(ran, resource)
				return r, nil
			})
			continue
		}
		gvr := schema.GroupVersionResource{Group: webhooks.Any, Version: "v1", Resource: resource}
		webhooks.Validate(wh, webhooks.On(path, gvr, webhooks.Any), func(context.Context, *webhooks.Request[untyped]) error {
			ran = append(ran, resource)
			return nil
		})
	}
	for name, want := range map[string][]string{
		"pod-create-small":  {"*/*", "pods", "*", "pods/*"},
		"pod-update":        {"*/*", "pods", "*", "pods/*", "Pod"},
		"pod-status":        {"*/*", "pods/*", "Pod"},
		"pod-exec-connect":  {"*/*", "pods/*", "pods/exec"},
		"deployment-scale":  {"*/*", "*/scale", "Scale"},
		"deployment-create": {"*/*", "*"},
	} {
		ran = nil
		webhooktest.Send(t, wh, path, captured(name)).WantAllowed()
		wantEqual(t, ran, want)
	}
}

func TestUnmatchedRequests(t *testing.T) {
	const allowed, handled, denied, failed = "allowed", "handled", "denied", "failed"
	onCreate := webhooks.On(path, pods, create)
	validator := func(wh *webhooks.WebHook) { webhooks.Validate(wh, onCreate, typed[corev1.Pod](nil)) }
	v2 := createPod().Edit(func(r *admissionv1.AdmissionRequest) { r.Resource.Version, r.Kind.Version = "v2", "v2" })
	secret := captured("secret-create")

	for name, tc := range map[string]struct {
		register func(*webhooks.WebHook)
		review   webhooktest.Review
		want     [3]string // by default, under AllowUnmatched, under DenyUnmatched
	}{
		"another kind than a Handler's": {func(wh *webhooks.WebHook) { wh.AddHandler(path, podKind, create, neverCalled(t)) },
			secret, [3]string{allowed, allowed, denied}},
		"a resource unknown to mutators": {func(wh *webhooks.WebHook) { webhooks.Mutate(wh, onCreate, labelling("a")) },
			secret, [3]string{allowed, allowed, denied}},
		"a resource unknown to validators": {validator, secret, [3]string{failed, allowed, denied}},
		"another operation":                {validator, captured("pod-delete"), [3]string{allowed, allowed, denied}},
		"another subresource":              {validator, captured("pod-binding"), [3]string{allowed, allowed, denied}},
		"another operation of a Handler's kind": {func(wh *webhooks.WebHook) {
			validator(wh)
			wh.AddHandler(path, schema.GroupKind{Kind: "Secret"}, update, neverCalled(t))
		}, secret, [3]string{allowed, allowed, denied}},
		"a route that was removed": {func(wh *webhooks.WebHook) { webhooks.Validate(wh, onCreate, typed[corev1.Pod](context.Canceled))() },
			createPod(), [3]string{allowed, allowed, denied}},
		"another version": {validator, v2, [3]string{failed, failed, denied}},
		"another version, though a Handler matches": {func(wh *webhooks.WebHook) {
			validator(wh)
			wh.AddHandler(path, podKind, create, neverCalled(t))
		}, v2, [3]string{failed, failed, denied}},
		"another version that has its own route": {func(wh *webhooks.WebHook) {
			validator(wh)
			webhooks.Validate(wh, webhooks.On(path, everything, create), typed[untyped](nil))
		}, v2, [3]string{handled, handled, handled}},
	} {
		for i, unmatched := range []webhooks.Unmatched{"", webhooks.AllowUnmatched, webhooks.DenyUnmatched} {
			t.Run(name+"/"+string(unmatched), func(t *testing.T) {
				wh := newWebHook()
				wh.SetPolicy(path, webhooks.Policy{Unmatched: unmatched})
				tc.register(wh)
				switch tc.want[i] {
				case allowed:
					webhooktest.Send(t, wh, path, tc.review).WantUnmatched()
				case handled:
					webhooktest.Send(t, wh, path, tc.review).WantUnchanged()
				case denied:
					wantEqual(t, webhooktest.Send(t, wh, path, tc.review).WantDenied("handler").Denial.Code, 403)
				default:
					webhooktest.WantFailure(t, wh, path, tc.review, "add a route")
				}
			})
		}
	}
}

func TestUnmatchedRequestsAreLoggedAtALimitedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wh, log := newLoggedWebHook()
		wh.AddHandler(path, podKind, update, allow)
		for range 100 {
			webhooktest.Send(t, wh, path, createPod())
		}
		wantEqual(t, len(log.AllEntries()), 10)
		time.Sleep(time.Minute)
		webhooktest.Send(t, wh, path, createPod())
		wantEqual(t, log.LastEntry().Data["skipped"], 90)
	})
}
