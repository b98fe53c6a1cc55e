package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

// mapRefuser is the validator of an operator whose certificate comes from cert-controller.
type mapRefuser struct {
	admission.Validator[*corev1.ConfigMap]
}

func (mapRefuser) ValidateCreate(context.Context, *corev1.ConfigMap) (admission.Warnings, error) {
	return nil, errors.New("the operator says no")
}

// installForRotator creates what a chart would: an empty Secret, a Service, and a configuration
// without a CA. It returns the Service's address, where the webhook listens itself.
func installForRotator(t *testing.T, namespace string) (ip string) {
	service := must(admin.CoreV1().Services(namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "operator"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: int32(webhook.DefaultPort)}}},
	}, metav1.CreateOptions{}))
	must(admin.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "certs"}}, metav1.CreateOptions{}))
	configurations := admin.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	must(configurations.Create(ctx, &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name: "maps.example.com", SideEffects: new(admissionregistrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: admissionregistrationv1.WebhookClientConfig{Service: &admissionregistrationv1.ServiceReference{
				Namespace: namespace, Name: service.Name, Port: &service.Spec.Ports[0].Port, Path: new("/validate--v1-configmap"),
			}},
			NamespaceSelector: only(namespace),
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	}, metav1.CreateOptions{}))
	t.Cleanup(func() { check(t, configurations.Delete(ctx, namespace, metav1.DeleteOptions{})) })
	return service.Spec.ClusterIP
}

func TestAnOperatorStartsWithCertController(t *testing.T) {
	for name, late := range map[string]bool{"webhooks after the certificate": true, "webhooks before the start": false} {
		t.Run(name, func(t *testing.T) {
			namespace, certDir := newNamespace(), t.TempDir()
			server := &controllerruntime.Server{Options: webhook.Options{Host: installForRotator(t, namespace), CertDir: certDir}}
			mgr := must(manager.New(env.Config, manager.Options{
				WebhookServer: server, Metrics: metricsserver.Options{BindAddress: "0"},
			}))
			certsReady := make(chan struct{})
			check(t, rotator.AddRotator(mgr, &rotator.CertRotator{
				SecretKey: types.NamespacedName{Namespace: namespace, Name: "certs"}, CertDir: certDir, CAName: "operator", DNSName: serviceHost(namespace, "operator"),
				ControllerName: namespace, IsReady: certsReady, Webhooks: []rotator.WebhookInfo{{Name: namespace, Type: rotator.Validating}},
			}))
			register := controllerruntime.NewWebhookManagedBy(mgr, &corev1.ConfigMap{}).WithValidator(mapRefuser{}).Complete
			if !late {
				check(t, register())
			}
			running, stop := context.WithCancel(ctx)
			ended := make(chan error, 1)
			go func() { ended <- mgr.Start(running) }()
			wait := sync.OnceFunc(func() { check(t, <-ended) })
			defer wait()
			defer stop()
			readiness := func() error { return server.StartedChecker()(&http.Request{}) }

			var secret *corev1.Secret
			within(t, time.Minute, "the rotator fills the Secret", func() bool {
				secret = must(admin.CoreV1().Secrets(namespace).Get(ctx, "certs", metav1.GetOptions{}))
				return len(secret.Data["tls.crt"]) > 0
			})
			wantError(t, readiness(), "the webhook server")
			for _, file := range []string{"tls.key", "tls.crt"} { // as the kubelet would
				check(t, os.WriteFile(filepath.Join(certDir, file), secret.Data[file], 0o600))
			}
			select {
			case <-certsReady:
			case <-time.After(time.Minute):
				t.Fatal("the rotator never got ready")
			}
			if late {
				check(t, register())
			}
			eventually(t, "the webhook answers", func() bool { return says(tryConfigMap(namespace, "a"), "the operator says no") })
			check(t, readiness())

			stop()
			eventually(t, "the server drains", func() bool { return says(readiness(), "stopping") })
			wantError(t, tryConfigMap(namespace, "a"), "the operator says no")
		})
	}
}
