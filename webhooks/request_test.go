package webhooks_test

import (
	"context"
	"testing"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestWarningsAuditAndLogger(t *testing.T) {
	handler := func(_ context.Context, r *podRequest) error {
		r.Warnf("image\t%q", r.New.Spec.Containers[0].Image)
		r.Audit("checked", "yes")
		r.Logger().Debug("from the handler")
		return nil
	}
	wh, log := newLoggedWebHook()
	webhooks.Validate(wh, onPods, handler)
	got := webhooktest.Send(t, wh, path, createPod().As("alice"))
	wantEqual(t, got.Warnings, []string{`image "app:1"`})
	wantEqual(t, got.Audit, map[string]string{"checked": "yes"})
	wantEqual(t, log.Entries[0].Message, "from the handler")
	wantEqual(t, log.Entries[0].Data["user"], "alice")

	if err := handler(t.Context(), &podRequest{New: newPod()}); err != nil {
		t.Errorf("with a Request built by hand: %v", err)
	}
}

func TestIsDryRun(t *testing.T) {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
	wantEqual(t, received[untyped](t, captured("pod-create-dryrun")).IsDryRun(), true)
	wantEqual(t, received[untyped](t, webhooktest.Create(eviction).Subresource(newPod(), "eviction")).IsDryRun(), true)
	wantEqual(t, received[untyped](t, captured("pod-eviction")).IsDryRun(), false)
	wantEqual(t, received[untyped](t, captured("pod-create-small")).IsDryRun(), false)
}

func TestOnlyRemovesFinalizers(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(old, updated *corev1.Pod)
		want bool
	}{
		"one goes":             {func(_, _ *corev1.Pod) {}, true},
		"all go":               {func(_, p *corev1.Pod) { p.Finalizers = nil }, true},
		"the server's records": {func(_, p *corev1.Pod) { p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "m"}} }, true},
		"none goes":            {func(old, p *corev1.Pod) { p.Finalizers = old.Finalizers }, false},
		"another comes":        {func(_, p *corev1.Pod) { p.Finalizers = []string{"c"} }, false},
		"a field outside T":    {func(_, p *corev1.Pod) { p.Spec.Containers[0].Image = "other" }, false},
		"a label":              {func(_, p *corev1.Pod) { p.Labels = map[string]string{"a": "b"} }, false},
		"not terminating":      {func(old, _ *corev1.Pod) { old.DeletionTimestamp = nil }, false},
	} {
		old := newPod()
		old.DeletionTimestamp, old.Finalizers = new(metav1.Now()), []string{"a", "b"}
		updated := old.DeepCopy()
		updated.Finalizers = []string{"b"}
		tc.edit(old, updated)
		if got := received[struct{}](t, webhooktest.Update(old, updated)).OnlyRemovesFinalizers(); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	wantEqual(t, received[struct{}](t, captured("pod-delete")).OnlyRemovesFinalizers(), false)
}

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
	webhooks.Validate(wh, onPods, webhooks.WarnOnly("fails", typed[corev1.Pod](webhooks.Failure(errors.New("down")))))
	webhooktest.WantFailure(t, wh, path, createPod(), "down")

	webhooks.Mutate(wh, webhooks.On("/mutate", pods, create), webhooks.WarnOnly("half", func(_ context.Context, r *podRequest) error {
		r.New.Name = "half-done"
		return errors.New("no")
	}))
	webhooktest.Send(t, wh, "/mutate", createPod()).WantUnchanged()
}
