package webhooks_test

import (
	"context"
	stderrors "errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestWarnOnly(t *testing.T) {
	wh := newWebHook()
	var waived []string
	wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error { waived = next(ctx).Waived; return nil })
	webhooks.Validate(wh, onPods, webhooks.WarnOnly("passes", typed[corev1.Pod](nil)))
	webhooks.Validate(wh, onPods, webhooks.WarnOnly("new-rule", typed[corev1.Pod](errors.New("too old"))))
	got := webhooktest.Send(t, wh, path, createPod()).WantAllowed()
	wantEqual(t, got.Warnings, []string{"Pod shop/web: new-rule: too old"})
	wantEqual(t, got.Audit, map[string]string{"warn-only.new-rule": "too old"})
	wantEqual(t, waived, []string{"new-rule"})

	remove := webhooks.Validate(wh, onPods, typed[corev1.Pod](errors.New("enforced")))
	webhooktest.Send(t, wh, path, createPod()).WantDenied("enforced").WantWarning("too old")
	remove()

	webhooks.Mutate(wh, webhooks.On("/mutate", pods, create), webhooks.WarnOnly("half", func(_ context.Context, r *podRequest) error {
		r.New.Name = "half-done"
		return errors.New("no")
	}))
	webhooktest.Send(t, wh, "/mutate", createPod()).WantUnchanged()
}

func TestWarnOnlyNeverBlocksAndAlwaysLogs(t *testing.T) {
	for name, tc := range map[string]struct {
		end             func(context.Context) error
		warning, logged string
		level           logrus.Level
	}{
		"a denial":      {func(context.Context) error { return errors.New("hunter2") }, "trial: hunter2", "would have denied", logrus.InfoLevel},
		"a failure":     {func(context.Context) error { return webhooks.Failure(errors.New("down")) }, "trial: could not be checked: down", "error=down", logrus.ErrorLevel},
		"a panic":       {func(context.Context) error { panic("private") }, "trial: could not be checked: the webhook panicked", "panic=private", logrus.ErrorLevel},
		"a nil pointer": {func(context.Context) error { return (*field.Error)(nil) }, "the webhook panicked", "stack=", logrus.ErrorLevel},
		"a timeout":     {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, "deadline exceeded", "deadline exceeded", logrus.ErrorLevel},
	} {
		synctest.Test(t, func(t *testing.T) {
			wh, log := newLoggedWebHook()
			webhooks.Mutate(wh, onPods, webhooks.WarnOnly("trial", func(ctx context.Context, r *podRequest) error {
				r.New.Name = "half-done"
				return tc.end(ctx)
			}))
			got := webhooktest.Send(t, wh, path, createPod()).WantUnchanged().WantWarning(tc.warning)
			wantEqual(t, log.Entries[0].Level, tc.level)
			wantEqual(t, log.Entries[0].Data["rule"], "trial")
			wantContains(t, logText(t, log), tc.logged)
			if strings.Contains(logText(t, log), "hunter2") || strings.Contains(got.String(), "private") {
				t.Errorf("%s: text went where it should not: %s\n%s", name, got, logText(t, log))
			}
		})
	}
}

func TestTrialsThatHangLeaveTimeForTheRulesAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wh := newWebHook()
		for range 10 {
			webhooks.Validate(wh, onPods, webhooks.WarnOnly("trial", func(ctx context.Context, _ *podRequest) error { <-ctx.Done(); return ctx.Err() }))
		}
		webhooks.Validate(wh, onPods, func(ctx context.Context, _ *podRequest) error { time.Sleep(4 * time.Second); return ctx.Err() })
		webhooktest.Send(t, wh, path, createPod()).WantAllowed().WantWarning("could not be checked")
	})
}

func TestATrialThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wh := newWebHook()
		trial := webhooks.WarnOnly("trial", func(_ context.Context, r *podRequest) error {
			for range 60 {
				time.Sleep(time.Second)
				r.New.Labels["trial"] = "1"
			}
			return nil
		})
		webhooks.Mutate(wh, onPods, func(ctx context.Context, r *podRequest) error {
			r.New.Labels = map[string]string{"a": "1"}
			return trial(ctx, r)
		})
		webhooks.Mutate(wh, onPods, func(ctx context.Context, r *podRequest) error {
			time.Sleep(2 * time.Second)
			r.New.Labels["b"] = "1"
			return ctx.Err()
		})
		start := time.Now()
		got := webhooktest.Send(t, wh, path, createPod()).WantWarning("trial: could not be checked: the rule ran out of time")
		wantEqual(t, time.Since(start), 6500*time.Millisecond)
		wantEqual(t, webhooktest.Admitted[corev1.Pod](got).Labels, map[string]string{"a": "1", "b": "1"})
		time.Sleep(time.Minute)
	})
}

func TestAWaivedDenialDropsOnlyItsOwnRulesEdits(t *testing.T) {
	editAnd := func(result error) podRule {
		return func(ctx context.Context, r *podRequest) error {
			return stderrors.Join(labelling("inner")(ctx, r), result)
		}
	}
	denial := field.ErrorList{field.Forbidden(field.NewPath("spec", "containers"), "")}.ToAggregate()
	for name, tc := range map[string]struct {
		inner podRule
		want  []string
	}{
		"a trial that denies": {webhooks.WarnOnly("trial", editAnd(denial)), []string{"after", "before"}},
		"a trial that fails":  {webhooks.WarnOnly("trial", editAnd(webhooks.Failure(denial))), []string{"after", "before"}},
		"an old violation":    {webhooks.OnlyNewViolations(editAnd(denial)), []string{"after", "before"}},
		"a trial that passes": {webhooks.WarnOnly("trial", editAnd(nil)), []string{"after", "before", "inner"}},
	} {
		t.Run(name, func(t *testing.T) {
			wh := newWebHook()
			webhooks.Mutate(wh, onPods, func(ctx context.Context, r *podRequest) error {
				held := &r.New.Spec.Containers[0]
				err := stderrors.Join(labelling("before")(ctx, r), tc.inner(ctx, r), labelling("after")(ctx, r))
				held.Image = "pinned"
				return err
			})
			got := webhooktest.Send(t, wh, path, webhooktest.Update(newPod(), newPod()))
			wantEqual(t, webhooktest.Admitted[corev1.Pod](got).Spec.Containers[0].Image, "pinned")
			wantEqual(t, slices.Sorted(maps.Keys(webhooktest.Admitted[corev1.Pod](got).Labels)), tc.want)
		})
	}
}

func TestATrialsEditsAreDroppedAlsoBesideAValueThatIsNotJSONs(t *testing.T) {
	wh := newWebHook()
	trial := webhooks.WarnOnly("trial", func(_ context.Context, r *webhooks.Request[untyped]) error {
		(*r.New)["spec"].(untyped)["trial"] = true
		return errors.New("no")
	})
	webhooks.Mutate(wh, onAnything, func(ctx context.Context, r *webhooks.Request[untyped]) error {
		(*r.New)["spec"].(untyped)["size"] = 1 // an int, which decoding never gives
		return trial(ctx, r)
	})
	got := webhooktest.Send(t, wh, path, webhooktest.Create(widget("", "")))
	wantEqual(t, parse[untyped](t, got.Object)["spec"], any(untyped{"size": 1.0}))
}

func TestATrialKeepsTheUnknownFieldsOfItemsThatItEdits(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, onAnything, webhooks.WarnOnly("trial", func(_ context.Context, r *webhooks.Request[gizmo]) error {
		r.New.Spec.Steps[1].Name = "c"
		return nil
	}))
	got := webhooktest.Send(t, wh, path, webhooktest.Create(widget("", `"steps":[{"name":"a","image":"i","x":1},{"name":"b","image":"j","x":2}]`)))
	want := `{"steps":[{"name":"a","image":"i","x":1},{"name":"c","image":"j","x":2}]}`
	wantEqual(t, parse[untyped](t, got.Object)["spec"], parse[any](t, []byte(want)))
}

type podRule = func(context.Context, *podRequest) error

// resultOf has into set to how each review of wh ends.
func resultOf(wh *webhooks.WebHook) (into *webhooks.Result) {
	into = &webhooks.Result{}
	wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error { *into = next(ctx); return nil })
	return into
}

func TestANamedRuleKeepsItsStatusAndAddsItsName(t *testing.T) {
	required := field.Required(field.NewPath("spec", "a"), "set it")
	details := func(causes ...metav1.StatusCause) *metav1.StatusDetails {
		return &metav1.StatusDetails{Name: "web", Kind: "Pod", Causes: causes}
	}
	cause := metav1.StatusCause{Type: "FieldValueRequired", Field: "spec.a", Message: "rule: Required value: set it"}
	invalid := metav1.Status{Code: 422, Reason: "Invalid", Message: `Pod "web" is invalid: spec.a: rule: Required value: set it`, Details: details(cause)}
	for name, tc := range map[string]struct {
		err  error
		want metav1.Status
	}{
		"a plain error": {errors.Wrap(stderrors.Join(errors.New("a"), errors.New("b")), "check"), metav1.Status{Code: 403, Reason: "Forbidden", Message: "rule: check: a\nb"}},
		"BadRequest":    {apierrors.NewBadRequest("bad"), metav1.Status{Code: 400, Reason: "BadRequest", Message: "rule: bad"}},
		"Deny": {webhooks.Deny(apierrors.NewTooManyRequests("later", 3)),
			metav1.Status{Code: 429, Reason: "TooManyRequests", Message: "rule: later", Details: &metav1.StatusDetails{RetryAfterSeconds: 3}}},
		"field errors": {field.ErrorList{required}.ToAggregate(), invalid},
		"Invalid":      {apierrors.NewInvalid(podKind, "web", field.ErrorList{required}), invalid},
		"both sorts": {stderrors.Join(required, apierrors.NewBadRequest("bad")),
			metav1.Status{Code: 400, Reason: "BadRequest", Message: "spec.a: rule: Required value: set it\nrule: bad", Details: details(cause)}},
	} {
		t.Run(name, func(t *testing.T) {
			wh, log := newLoggedWebHook()
			result := resultOf(wh)
			webhooks.Validate(wh, onPods, webhooks.Named("passes", typed[corev1.Pod](nil)))
			webhooks.Validate(wh, onPods, webhooks.Named("rule", func(_ context.Context, r *podRequest) error {
				r.Logger().Info("from the rule")
				return tc.err
			}))
			tc.want.Status = "Failure"
			wantEqual(t, *webhooktest.Send(t, wh, path, createPod()).Denial, tc.want)
			wantEqual(t, result.Rules, []string{"rule"})
			wantEqual(t, []any{log.Entries[0].Data["rule"], log.Entries[1].Data["rule"]}, []any{"rule", "rule"})
		})
	}
}

func TestANamedRuleIsNamedWhenItFailsOrPanics(t *testing.T) {
	for text, fn := range map[string]podRule{
		"rule: down":                 typed[corev1.Pod](webhooks.Failure(errors.New("down"))),
		"rule: the webhook panicked": func(context.Context, *podRequest) error { panic("private") },
	} {
		wh, log := newLoggedWebHook()
		result := resultOf(wh)
		webhooks.Validate(wh, onPods, webhooks.Named("rule", fn))
		webhooktest.WantFailure(t, wh, path, createPod(), text)
		wantEqual(t, log.LastEntry().Data["rule"], "rule")
		wantEqual(t, result.Panicked, strings.Contains(text, "panicked"))
	}
}

func TestANamedMutatorStillEdits(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, onPods, webhooks.Named("rule", func(_ context.Context, r *podRequest) error {
		r.New = r.New.DeepCopy()
		r.New.Name = "other"
		return nil
	}))
	wantEqual(t, webhooktest.Admitted[corev1.Pod](webhooktest.Send(t, wh, path, createPod())).Name, "other")
}

func TestTheWrappersNestInAnyOrder(t *testing.T) {
	wrappers := map[rune]func(podRule) podRule{
		'N': func(fn podRule) podRule { return webhooks.Named("rule", fn) },
		'W': func(fn podRule) podRule { return webhooks.WarnOnly("rule", fn) },
		'O': webhooks.OnlyNewViolations[corev1.Pod],
	}
	const fault = `spec.containers[0].image: Forbidden: pin it`
	for _, order := range []string{"NO", "ON", "NW", "WN", "WO", "OW", "NWO", "NOW", "WNO", "WON", "ONW", "OWN"} {
		t.Run(order, func(t *testing.T) {
			wh, fn := newWebHook(), pinned
			for _, letter := range order {
				fn = wrappers[letter](fn)
			}
			webhooks.Validate(wh, onPods, fn)
			created := webhooktest.Send(t, wh, path, createPod())
			if strings.Contains(order, "W") {
				wantEqual(t, created.WantAllowed().Warnings, []string{"Pod shop/web: rule: " + fault})
			} else {
				wantEqual(t, created.Denial.Message, `Pod "web" is invalid: spec.containers[0].image: rule: Forbidden: pin it`)
			}
			kept := webhooktest.Send(t, wh, path, webhooktest.Update(newPod(), newPod())).WantAllowed()
			wantEqual(t, len(kept.WantWarning("Pod shop/web: rule: "+fault).Warnings), 1)
		})
	}
}
