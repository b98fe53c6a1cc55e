package main

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/hookmux/hookmux/examples/operator/widgets"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/metrics"
)

// addWebhooks is all the wiring, but for the certificate in the server's options.
func addWebhooks(mgr ctrl.Manager, r *cluster.Reconciler) error {
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	logger.AddHook(logrusslog.NewHook(slog.New(logr.ToSlogHandler(mgr.GetLogger().WithValues("logger", "webhooks"))), nil))

	server, converter := mgr.GetWebhookServer(), &conversion.Handler{Logger: logger}
	server.Register("/convert", converter) // first: until then, WebhookMux returns nil
	wh := webhooks.NewWebHook(server.WebhookMux())
	wh.Logger = logger
	widgets.Register(wh, converter, mgr.GetClient())

	m, err := metrics.New(ctrlmetrics.Registry)
	if err != nil {
		return err
	}
	m.ObserveWebHook(wh)
	m.ObserveConversions(converter)
	m.ObserveCertificate(r.GetCertificate)

	r.Client, r.WebHook, r.OnError = kubernetes.NewForConfigOrDie(mgr.GetConfig()), wh, m.CountReconcileError
	r.Config = manifest.Config{Name: "widgets", Service: admissionregistrationv1.ServiceReference{Namespace: *namespace, Name: "widgets"}}
	r.CRDs = &cluster.CRDs{Client: dynamic.NewForConfigOrDie(mgr.GetConfig()), Names: []string{"widgets.example.com"}}
	return errors.Join(mgr.Add(beforeCaches{server, r}), mgr.AddReadyzCheck("webhooks", r.Ready))
}

// beforeCaches makes a Runnable pass for a webhook server, which the manager
// starts first. Its caches wait for conversion, and that for the certificate.
type beforeCaches struct {
	webhook.Server
	runnable manager.Runnable
}

func (b beforeCaches) Start(ctx context.Context) error { return b.runnable.Start(ctx) }
