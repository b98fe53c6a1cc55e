// Operator is a controller-runtime manager whose webhooks are hookmux's. It needs
// crd.yaml, and a Service "widgets" that leads from port 443 to its -port. Its
// account has to list and watch Widgets and ConfigMaps in all namespaces, and needs
// the Reconciler's rights, which docs/installing.md lists.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"log"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/hookmux/hookmux/examples/operator/widgets"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
)

var (
	namespace   = flag.String("namespace", "widgets", "the operator's namespace")
	host        = flag.String("host", "", "the address to serve webhooks on")
	port        = flag.Int("port", 9443, "the port to serve webhooks on")
	metricsAddr = flag.String("metrics-addr", ":8080", "where to serve metrics")
	probeAddr   = flag.String("probe-addr", ":8081", "where to serve probes")
	caLifetime  = flag.Duration("ca-lifetime", 0, "the CA's lifetime; 0 is ten years")
	lifetime    = flag.Duration("lifetime", 0, "the certificate's lifetime; 0 is one year")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	// The manager closes its port as soon as it is stopped, while calls still come.
	ctx, stop := context.WithCancel(context.Background())
	context.AfterFunc(ctrl.SetupSignalHandler(), func() { time.AfterFunc(5*time.Second, stop) })
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	reconciler := &cluster.Reconciler{Secret: &cluster.Secret{Options: certs.Options{CALifetime: *caLifetime, Lifetime: *lifetime}}}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: *metricsAddr}, HealthProbeBindAddress: *probeAddr,
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: *host, Port: *port,
			TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = reconciler.GetCertificate }},
		}),
	})
	if err != nil {
		return err
	}
	if err := addWebhooks(mgr, reconciler); err != nil {
		return err
	}
	if err := addController(ctx, mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// addController stands for what the operator had already. Its index makes the
// manager list widgets, through conversion, before it starts anything else.
func addController(ctx context.Context, mgr ctrl.Manager) error {
	widget := &unstructured.Unstructured{}
	widget.SetGroupVersionKind(widgets.Hub)
	err := mgr.GetFieldIndexer().IndexField(ctx, widget, "config", func(o client.Object) []string {
		name, _, _ := unstructured.NestedString(o.(*unstructured.Unstructured).Object, "spec", "config", "name")
		return []string{name}
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(widget).Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
		ctrl.LoggerFrom(ctx).Info("reconciled")
		return ctrl.Result{}, nil
	}))
}
