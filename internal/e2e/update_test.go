package e2e

import (
	"context"
	"errors"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

func TestASimulatedServiceKeepsAndLosesWhatARealOneDoes(t *testing.T) {
	resource := corev1.SchemeGroupVersion.WithResource("services")
	seen := make(chan corev1.ServiceSpec, 1)
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, webhooks.On(path, resource, admissionv1.Update), func(_ context.Context, r *webhooks.Request[corev1.Service]) error {
		if r.New.Labels["changed"] == "" {
			return errors.New("a probe")
		}
		seen <- r.New.Spec
		return nil
	})
	namespace := newNamespace()
	api := admin.CoreV1().Services(namespace)
	stored := must(api.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: corev1.ServiceSpec{
			Type:                  corev1.ServiceTypeLoadBalancer,
			Ports:                 []corev1.ServicePort{{Port: 80}},
			ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal,
			LoadBalancerClass:     new("example.com/a"),
		},
	}, metav1.CreateOptions{}))
	update := func(s *corev1.Service) error {
		return errOf(api.Update(ctx, s, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}))
	}
	enforce(t, wh, namespace, resource, 10, func() error { return update(stored) })
	cluster := must(simulate.New(wh, simulate.Options{}))

	for _, to := range []corev1.ServiceType{"LoadBalancer", "NodePort", "ClusterIP", "ExternalName"} {
		changed := stored.DeepCopy()
		changed.Labels = map[string]string{"changed": "yes"}
		changed.Spec.Type = to
		switch spec := &changed.Spec; to {
		case corev1.ServiceTypeLoadBalancer: // its type stays, and the update blanks what the cluster handed out
			spec.ClusterIP, spec.ClusterIPs, spec.Ports[0].NodePort, spec.HealthCheckNodePort = "", nil, 0, 0
		case corev1.ServiceTypeExternalName:
			spec.ExternalName = "example.com"
		}
		check(t, update(changed))
		if len(seen) == 0 {
			t.Fatalf("the API server did not call the validator for %s", to)
		}
		want := <-seen
		result := must(cluster.Send(ctx, simulate.Request{Object: changed, OldObject: stored}))
		if result.Outcome != webhooks.OutcomeAllowed {
			t.Fatalf("%s: got %+v", to, result)
		}
		wantEqual(t, <-seen, want)
	}
}
