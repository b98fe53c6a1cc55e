package webhook_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	apiv1 "github.com/hookmux/hookmux/examples/operator/api/v1"
	apiv2 "github.com/hookmux/hookmux/examples/operator/api/v2"
	webhookv1 "github.com/hookmux/hookmux/examples/operator/internal/webhook/v1"
	webhookv2 "github.com/hookmux/hookmux/examples/operator/internal/webhook/v2"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The suite is set up as kubebuilder's is. It need not change when the operator moves.
func TestWebhooks(t *testing.T) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("set KUBEBUILDER_ASSETS to a folder with kube-apiserver and etcd")
	}
	ctrl.SetLogger(logr.Discard())
	for name, newServer := range map[string]func(webhook.Options) webhook.Server{
		"on controller-runtime's server": webhook.NewServer,
		"on hookmux's server": func(o webhook.Options) webhook.Server {
			return &controllerruntime.Server{Options: o, DrainDelay: -1}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startOperator(t, newServer)
			testWidgets(t, c)
			testGadgets(t, c)
		})
	}
}

func startOperator(t *testing.T, newServer func(webhook.Options) webhook.Server) client.Client {
	scheme := runtime.NewScheme()
	check(t, errors.Join(clientgoscheme.AddToScheme(scheme), apiv1.AddToScheme(scheme), apiv2.AddToScheme(scheme)))
	env := &envtest.Environment{
		Scheme: scheme, CRDDirectoryPaths: []string{"../../config/crd/bases"}, UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute,
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"../../config/webhook"}, LocalServingHost: "127.0.0.1"},
	}
	env.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").Set("service-cluster-ip-range", "127.77.0.0/24").Set("endpoint-reconciler-type", "none")
	config, err := env.Start()
	check(t, err)
	t.Cleanup(func() { check(t, env.Stop()) })

	local := env.WebhookInstallOptions
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		WebhookServer: newServer(webhook.Options{Host: local.LocalServingHost, Port: local.LocalServingPort, CertDir: local.LocalServingCertDir}),
	})
	check(t, err)
	check(t, errors.Join(webhookv2.SetupWidgetWebhookWithManager(mgr), webhookv1.SetupGadgetWebhookWithManager(mgr)))
	done := make(chan error, 1)
	go func() { done <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { check(t, <-done) })

	c, err := client.New(config, client.Options{Scheme: scheme})
	check(t, err)
	check(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return apierrors.IsInvalid(c.Create(ctx, widget("missing"), client.DryRunAll)), nil
	}))
	return c
}

func widget(configMap string) *apiv1.Widget {
	return &apiv1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Spec: apiv1.WidgetSpec{ConfigMap: configMap}}
}

func wantDenied(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one containing %q", err, text)
	}
}

func testWidgets(t *testing.T, c client.Client) {
	wantDenied(t, c.Create(t.Context(), widget("missing")), `spec.config.name: Not found: "missing"`)
	check(t, c.Create(t.Context(), widget("")))
	var converted apiv2.Widget
	check(t, c.Get(t.Context(), client.ObjectKeyFromObject(widget("")), &converted))
	if converted.Spec.Replicas != 1 {
		t.Errorf("got %d replicas, want 1", converted.Spec.Replicas)
	}
}

func testGadgets(t *testing.T, c client.Client) {
	g := &apiv1.Gadget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Spec: apiv1.GadgetSpec{Locked: true}}
	check(t, c.Create(t.Context(), g))
	wantDenied(t, c.Delete(t.Context(), g), "the gadget is locked")
	g.Spec.Owner = "ann"
	wantDenied(t, c.Update(t.Context(), g), "the gadget belongs to admin")
}
