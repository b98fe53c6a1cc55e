package webhooks_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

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
