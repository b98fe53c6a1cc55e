package replicas_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"github.com/hookmux/hookmux/examples/replicas"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func deployment(n int32) *appsv1.Deployment {
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &n}}
}

func scale(from, to int32) webhooktest.Review {
	of := func(n int32) *autoscalingv1.Scale {
		return &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: n}}
	}
	return webhooktest.Update(of(from), of(to)).Subresource(deployment(from), "scale")
}

func TestTheLimit(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	replicas.Register(wh, 5)
	for _, review := range []webhooktest.Review{
		webhooktest.Create(deployment(5)), webhooktest.Update(deployment(9), deployment(9)), scale(0, 5), scale(9, 8),
	} {
		webhooktest.Send(t, wh, replicas.Path, review).WantAllowed()
	}
	for _, review := range []webhooktest.Review{
		webhooktest.Create(deployment(6)), webhooktest.Update(deployment(5), deployment(6)), scale(2, 6), scale(9, 10),
	} {
		webhooktest.Send(t, wh, replicas.Path, review).WantDenied("must be at most 5")
	}
}
