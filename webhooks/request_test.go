package webhooks_test

import (
	"context"
	"testing"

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
