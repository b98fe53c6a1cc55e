package e2e

import (
	"context"
	"errors"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// Each test shows the harm on the API server, with a Set that is edited by hand, and that Build refuses to make it.

func TestAnObjectSelectorWouldLetAScaleThrough(t *testing.T) {
	namespace, capped := newNamespace(), map[string]string{"capped": "true"}
	must(admin.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: capped},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: capped},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: capped},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
			},
		},
	}, metav1.CreateOptions{}))
	scale := func() error {
		nine := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: autoscalingv1.ScaleSpec{Replicas: 9}}
		return errOf(admin.AppsV1().Deployments(namespace).UpdateScale(ctx, "web", nine, metav1.UpdateOptions{DryRun: dryRun.DryRun}))
	}
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, webhooks.On(path, appsv1.SchemeGroupVersion.WithResource("deployments/scale"), admissionv1.Update),
		func(context.Context, *webhooks.Request[autoscalingv1.Scale]) error {
			return errors.New("3 replicas at most")
		})
	policy := webhooks.Policy{NamespaceSelector: only(namespace)}
	wh.SetPolicy(path, policy)
	config := serveAs(t, wh, false)
	set := must(manifest.Build(wh, config))
	check(t, cluster.Apply(ctx, admin, set))
	eventually(t, "the cap holds", func() bool { return says(scale(), "3 replicas at most") })

	policy.ObjectSelector = &metav1.LabelSelector{MatchLabels: capped}
	set.Validating.Webhooks[0].ObjectSelector = policy.ObjectSelector
	check(t, cluster.Apply(ctx, admin, set))
	eventually(t, "the selector lets the Scale through", func() bool { return scale() == nil })
	wh.SetPolicy(path, policy)
	wantError(t, errOf(manifest.Build(wh, config)), "test the label in the handler")
}

func TestAWildcardWouldStopHeartbeatsWhileTheWebhookIsDown(t *testing.T) {
	own := newNamespace()
	t.Cleanup(func() { deleteConfigurations(own) })
	renew := func(namespace string) error {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
		return errOf(admin.CoordinationV1().Leases(namespace).Create(ctx, lease, dryRun))
	}
	wh := webhooks.NewWebHook(nil)
	refuse(wh, path, "", coordinationv1.SchemeGroupVersion.WithResource("*"))
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces(own, "kube-system", "kube-node-lease")})
	config := manifest.Config{Name: own, Service: registrationv1.ServiceReference{Namespace: own, Name: "down"}}
	set := must(manifest.Build(wh, config))
	check(t, cluster.Apply(ctx, admin, set))
	eventually(t, "the rule fails closed", func() bool { return says(renew("default"), "failed calling webhook") })
	check(t, renew("kube-node-lease"))

	tooFew := manifest.ExceptNamespaces(own, "kube-system")
	set.Validating.Webhooks[0].NamespaceSelector = tooFew
	check(t, cluster.Apply(ctx, admin, set))
	eventually(t, "heartbeats fail", func() bool { return says(renew("kube-node-lease"), "failed calling webhook") })
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: tooFew})
	wantError(t, errOf(manifest.Build(wh, config)), "every node's heartbeat would stop")
}
