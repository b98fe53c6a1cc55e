package webhooks_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type objectRequest = webhooks.Request[runtime.Object]

func podHandler(pathType webhooks.Type, fn func(context.Context, *objectRequest) error) webhooks.KindHandler {
	return webhooks.KindHandler{
		Path:       path,
		Type:       pathType,
		Kind:       podKind.WithVersion("v1"),
		Operations: []admissionv1.Operation{webhooks.Any},
		Object:     &corev1.Pod{},
		Handle:     fn,
	}
}

func TestAKindHandlerGetsItsTypeAndNoOtherKind(t *testing.T) {
	wh := newWebHook()
	remove := wh.AddKindHandler(podHandler(webhooks.Validating, webhooks.OnlyNewViolations(func(_ context.Context, r *objectRequest) error {
		if r.New == nil {
			return errors.New("keep " + (*r.Old).(*corev1.Pod).Name)
		}
		return unpinned((*r.New).(*corev1.Pod)).ToAggregate()
	})))
	webhooktest.Send(t, wh, path, createPod()).WantDenied("pin it")
	webhooktest.Send(t, wh, path, webhooktest.Update(podWith("a"), podWith("a", "b@1"))).WantAllowed().WantWarning("not new")
	webhooktest.Send(t, wh, path, webhooktest.Delete(newPod())).WantDenied("keep web")
	webhooktest.Send(t, wh, path, webhooktest.Create(&corev1.Secret{})).WantDenied("the webhook takes v1 Pod")
	remove()
	webhooktest.Send(t, wh, path, createPod()).WantUnmatched()
}

func TestKindsShareAPath(t *testing.T) {
	denying := func(wh *webhooks.WebHook, apiVersion, kind string, op admissionv1.Operation) (remove func()) {
		h := podHandler(webhooks.Validating, typed[runtime.Object](errors.New("checked "+apiVersion+" "+kind)))
		h.Kind = schema.FromAPIVersionAndKind(apiVersion, kind)
		h.Operations = []admissionv1.Operation{op}
		h.Object = &unstructured.Unstructured{}
		return wh.AddKindHandler(h)
	}
	creating := func(apiVersion, kind string) webhooktest.Review {
		return webhooktest.Create(`{"apiVersion":"` + apiVersion + `","kind":"` + kind + `"}`)
	}
	wh := newWebHook()
	denying(wh, "v1", "Pod", create)
	removeServices := denying(wh, "v1", "Service", create)
	denying(wh, "v1", "Node", update)
	denying(wh, "example.com/v1", "Widget", create)
	denying(wh, "example.com/v2", "Widget", create)
	wh.AddHandler(path, schema.GroupKind{Kind: "Secret"}, create, allow)
	wh.AddHandler(path, schema.GroupKind{Group: "example.com", Kind: "Widget"}, create, allow)
	webhooks.Validate(wh, webhooks.On(path, deployments, create), typed[untyped](nil))
	send := func(r webhooktest.Review) *webhooktest.Result { return webhooktest.Send(t, wh, path, r) }

	send(createPod()).WantDenied("checked v1 Pod")
	send(creating("v1", "Service")).WantDenied("checked v1 Service")
	send(creating("example.com/v1", "Widget")).WantDenied("checked example.com/v1 Widget")
	send(creating("example.com/v2", "Widget")).WantDenied("checked example.com/v2 Widget")
	send(creating("v1", "Secret")).WantAllowed()
	send(creating("apps/v1", "Deployment")).WantAllowed()
	send(creating("v1", "Node")).WantUnmatched() // another operation

	const takes = "the webhook takes v1 Pod or v1 Service or example.com/v1 Widget or example.com/v2 Widget, but the review holds "
	send(creating("v1", "ConfigMap")).WantDenied(takes + "v1 ConfigMap")
	send(creating("example.com/v1", "Pod")).WantDenied(takes + "example.com/v1 Pod")
	send(creating("example.com/v3", "Widget")).WantDenied(takes + "example.com/v3 Widget")
	send(captured("deployment-scale")).WantDenied("the webhook takes v1 Node, but the review holds autoscaling/v1 Scale")

	// No KindHandler is for deletes, and they do not hide that nobody performs this check.
	webhooktest.WantFailure(t, wh, path, webhooktest.Delete(&corev1.ConfigMap{}), "no validator is registered for configmaps")

	removeServices()
	send(creating("v1", "Service")).WantUnmatched()

	webhooks.Validate(wh, onAnything, typed[untyped](nil))
	send(creating("v1", "ConfigMap")).WantAllowed()
	send(creating("example.com/v3", "Widget")).WantDenied("the review holds example.com/v3 Widget")
	widgets := schema.GroupVersionResource{Group: "example.com", Version: "v3", Resource: "widgets"}
	webhooks.Validate(wh, webhooks.On(path, widgets, create), typed[untyped](nil))
	send(creating("example.com/v3", "Widget")).WantAllowed()
	send(creating("example.com/v1", "Widget")).WantDenied("checked example.com/v1 Widget")
}

func TestAKindHandlerMutates(t *testing.T) {
	renaming := func(name string, result error) func(context.Context, *objectRequest) error {
		return func(_ context.Context, r *objectRequest) error {
			(*r.New).(*corev1.Pod).Name += name
			return result
		}
	}
	wh := newWebHook()
	wh.AddKindHandler(podHandler(webhooks.Mutating, renaming("-a", nil)))
	wh.AddKindHandler(podHandler(webhooks.Mutating, webhooks.WarnOnly("b", renaming("-b", errors.New("no")))))
	wh.AddKindHandler(podHandler(webhooks.Mutating, webhooks.WarnOnly("c", renaming("-c", nil))))
	wantEqual(t, webhooktest.Admitted[corev1.Pod](webhooktest.Send(t, wh, path, createPod())).Name, "web-a-c")

	wh.AddKindHandler(podHandler(webhooks.Mutating, func(_ context.Context, r *objectRequest) error {
		*r.New = &corev1.Secret{}
		return nil
	}))
	webhooktest.WantFailure(t, wh, path, createPod(), "another type")
}

func TestMistakesInAKindHandlerPanic(t *testing.T) {
	for want, spoil := range map[string]func(*webhooks.KindHandler){
		"pass a function":   func(h *webhooks.KindHandler) { h.Handle = nil },
		"webhooks.Mutating": func(h *webhooks.KindHandler) { h.Type = "" },
		"no one kind":       func(h *webhooks.KindHandler) { h.Kind.Version = "" },
		"no one kind and":   func(h *webhooks.KindHandler) { h.Kind.Group = webhooks.Any },
		"pass a pointer":    func(h *webhooks.KindHandler) { h.Object = nil },
		"has no operations": func(h *webhooks.KindHandler) { h.Operations = nil },
		"leave WriteGoForm": func(h *webhooks.KindHandler) { h.Type, h.WriteGoForm = webhooks.Validating, true },
		"a DELETE has no":   func(h *webhooks.KindHandler) { h.Operations[0] = admissionv1.Delete },
	} {
		t.Run(want, func(t *testing.T) {
			h := podHandler(webhooks.Mutating, typed[runtime.Object](nil))
			spoil(&h)
			defer func() { wantContains(t, fmt.Sprint(recover()), want) }()
			newWebHook().AddKindHandler(h)
		})
	}
}
