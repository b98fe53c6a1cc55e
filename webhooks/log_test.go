package webhooks_test

import (
	"context"
	"io"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestTheLogAndMiddlewareTellDryRunsApart(t *testing.T) {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
	for name, c := range map[string]struct {
		review webhooktest.Review
		field  any
	}{
		"a create":                        {createPod(), nil},
		"a dry run":                       {createPod().DryRun(), true},
		"an eviction":                     {captured("pod-eviction"), nil},
		"an eviction that is only tested": {webhooktest.Create(eviction).Subresource(newPod(), "eviction"), true},
	} {
		t.Run(name, func(t *testing.T) {
			wh, log := newLoggedWebHook()
			webhooks.Validate(wh, onPods, typed[untyped](nil))
			wh.Use(func(_ context.Context, call *webhooks.Call, _ func(context.Context) webhooks.Result) error {
				wantEqual(t, call.DryRun, c.field != nil)
				return io.EOF
			})
			webhooktest.Send(t, wh, path, c.review).WantDenied("EOF")
			wantEqual(t, log.LastEntry().Data["dry_run"], c.field)
		})
	}
}
