package webhooks_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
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
	wantEqual(t, got.Warnings, []string{"new-rule: too old"})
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
