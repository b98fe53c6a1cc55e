// Main runs an operator in kubebuilder's layout that has moved to hookmux, as
// docs/migrating.md shows.
package main

import (
	"errors"
	"flag"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	apiv1 "github.com/hookmux/hookmux/examples/operator/api/v1"
	apiv2 "github.com/hookmux/hookmux/examples/operator/api/v2"
	"github.com/hookmux/hookmux/examples/operator/internal/controller"
	webhookv1 "github.com/hookmux/hookmux/examples/operator/internal/webhook/v1"
	webhookv2 "github.com/hookmux/hookmux/examples/operator/internal/webhook/v2"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

// These are the rights that the Secret needs.
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=widgets-validating-webhook-configuration,verbs=get;watch;update
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,resourceNames=widgets-mutating-webhook-configuration,verbs=get;watch;update
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=widgets.example.com,verbs=get;watch;update
// +kubebuilder:rbac:groups="",namespace=system,resources=secrets,resourceNames=widgets-webhook-service,verbs=get;watch;update;create;patch
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=system,resources=leases,resourceNames=widgets-webhook-service,verbs=get;update;create

func main() {
	if err := run(); err != nil {
		ctrl.Log.Error(err, "the operator has stopped")
		os.Exit(1)
	}
}

func run() error {
	var options ctrl.Options
	var webhookServerOptions webhook.Options
	var logOptions zap.Options
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", metricsserver.DefaultBindAddress, "where to serve metrics")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "where to serve probes")
	flag.StringVar(&webhookServerOptions.Host, "webhook-host", "", "the address to serve webhooks on")
	flag.IntVar(&webhookServerOptions.Port, "webhook-port", webhook.DefaultPort, "the port to serve webhooks on")
	flag.StringVar(&webhookServerOptions.CertDir, "webhook-cert-path", "", "the folder of a certificate from cert-manager")
	logOptions.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logOptions)))

	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiv1.AddToScheme(scheme), apiv2.AddToScheme(scheme)); err != nil {
		return err
	}
	webhookServer := &controllerruntime.Server{Options: webhookServerOptions}
	webhookServer.Secret = &controllerruntime.Secret{
		Service:    "widgets-webhook-service",
		Namespace:  os.Getenv("POD_NAMESPACE"),
		Validating: "widgets-validating-webhook-configuration",
		Mutating:   "widgets-mutating-webhook-configuration",
		CRDs:       []string{"widgets.example.com"},
	}
	options.Scheme, options.WebhookServer = scheme, webhookServer
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}

	ctx := ctrl.SetupSignalHandler()
	if err := errors.Join(
		(&controller.WidgetReconciler{}).SetupWithManager(ctx, mgr),
		webhookv2.SetupWidgetWebhookWithManager(mgr),
		webhookv1.SetupGadgetWebhookWithManager(mgr),
		mgr.AddHealthzCheck("healthz", healthz.Ping),
		mgr.AddReadyzCheck("readyz", healthz.Ping),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
