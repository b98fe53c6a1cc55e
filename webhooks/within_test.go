package webhooks_test

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type (
	// A fleet is a custom resource that makes Pods.
	fleet struct {
		Spec fleetSpec `json:"spec"`
	}
	fleetSpec struct {
		Size     int         `json:"size"`
		Template *corev1.Pod `json:"template"`
	}
	fleetRule = func(context.Context, *webhooks.Request[fleet]) error
)

func inTemplate(fn podRule) fleetRule {
	return webhooks.Within("spec.template", func(f *fleet) *corev1.Pod { return f.Spec.Template }, fn)
}

func fleetOf(containers string) string {
	return widget(`"name":"a"`, `"template":{"spec":{"containers":[`+containers+`]}}`)
}

func TestWithinNestsWithTheOtherWrappers(t *testing.T) {
	twoSteps := webhooks.Within("spec", func(f *fleet) *fleetSpec { return &f.Spec },
		webhooks.OnlyNewViolations(webhooks.Within("template", func(s *fleetSpec) *corev1.Pod { return s.Template }, pinned)))
	for name, fn := range map[string]fleetRule{
		"outside": inTemplate(webhooks.Named("rule", webhooks.OnlyNewViolations(pinned))),
		"inside":  webhooks.Named("rule", webhooks.OnlyNewViolations(inTemplate(pinned))),
		"both":    webhooks.Named("rule", twoSteps),
	} {
		t.Run(name, func(t *testing.T) {
			wh := newWebHook()
			webhooks.Validate(wh, onAnything, fn)
			review := webhooktest.Update(fleetOf(`{"name":"a","image":"a"}`), fleetOf(`{"name":"b","image":"b"},{"name":"a","image":"a"}`))
			got := webhooktest.Send(t, wh, path, review)
			wantEqual(t, got.Denial.Message, `Widget.example.com "a" is invalid: spec.template.spec.containers[0].image: rule: Forbidden: pin it`)
			got.WantWarning("rule: spec.template.spec.containers[1].image: Forbidden: pin it (allowed, as it is not new)")
		})
	}
}

func TestWithinCallsNobodyForAPartThatIsAbsent(t *testing.T) {
	wh := newWebHook()
	webhooks.Validate(wh, onAnything, inTemplate(func(_ context.Context, r *podRequest) error {
		switch {
		case r.New == nil:
			return errors.New("only old")
		case r.Old == nil:
			return errors.New("only new")
		}
		return errors.New("both")
	}))
	with, without := fleetOf(""), widget("", "")
	webhooktest.Send(t, wh, path, webhooktest.Create(without)).WantAllowed()
	webhooktest.Send(t, wh, path, webhooktest.Update(with, without)).WantAllowed()
	webhooktest.Send(t, wh, path, webhooktest.Delete(without)).WantAllowed()
	webhooktest.Send(t, wh, path, webhooktest.Update(without, with)).WantDenied("only new")
	webhooktest.Send(t, wh, path, webhooktest.Update(with, with)).WantDenied("both")
	webhooktest.Send(t, wh, path, webhooktest.Delete(with)).WantDenied("only old")
}

func TestAMutatorsEditsWithinAPartCount(t *testing.T) {
	replacing := func(ctx context.Context, r *podRequest) error {
		r.New = r.New.DeepCopy()
		return labelling("a")(ctx, r)
	}
	for _, fn := range []podRule{labelling("a"), replacing, webhooks.WarnOnly("trial", replacing)} {
		wh := newWebHook()
		webhooks.Mutate(wh, onAnything, inTemplate(fn))
		got := webhooktest.Send(t, wh, path, webhooktest.Create(fleetOf("")))
		wantEqual(t, webhooktest.Admitted[fleet](got).Spec.Template.Labels, map[string]string{"a": "1"})
	}
}

func TestWithinAPartFinalizersAreStillTheWholeObjects(t *testing.T) {
	wh := newWebHook()
	webhooks.Validate(wh, onAnything, inTemplate(func(_ context.Context, r *podRequest) error {
		if r.OnlyRemovesFinalizers() {
			return nil
		}
		return field.Forbidden(field.NewPath("spec"), "no")
	}))
	stored := widget(`"finalizers":["a"]`, `"template":{}`)
	webhooktest.Send(t, wh, path, webhooktest.Update(stored, widget("", `"size":0,"template":{}`))).WantAllowed()
	// A Pod has this field, and a fleet has not.
	webhooktest.Send(t, wh, path, webhooktest.Update(stored, widget("", `"hostPID":false,"template":{}`))).WantDenied("spec.template.spec")
}
