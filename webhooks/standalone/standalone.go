// Package standalone takes a webhook to production in one call.
//
// [Run] serves it with a certificate that it issues and rotates itself, and keeps
// its configurations current. [Install] returns the objects that run it in a
// cluster. Both only wire the other packages together, so a controller with its
// own server or certificates can take just the parts that it lacks.
package standalone

import (
	"context"
	"net/http"

	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/metrics"
	"github.com/hookmux/hookmux/webhooks/server"
)

// Run serves wh until ctx ends, and returns nil after a clean stop, with no
// goroutine left. An error at start-up says what to do.
//
// Every replica serves. It turns ready once it listens and the live CA bundles
// trust its certificate. One replica at a time, the holder of a Lease, writes the
// rules. Run creates what is missing, where RBAC lets it, and adds middleware to wh.
func Run(ctx context.Context, wh *webhooks.WebHook, o Options) error {
	if err := o.complete(wh); err != nil {
		return err
	}
	c, err := connect(&o)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.check(ctx, &o); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}

	reconciler := o.newReconciler(c, wh)
	srv := &server.Server{
		Addr: o.Addr, OpsAddr: o.OpsAddr, DrainDelay: o.DrainDelay, ClientCAs: o.ClientCAs, ClientNames: o.ClientNames, Logger: wh.Logger,
		Handler: o.newHandler(wh), GetCertificate: reconciler.GetCertificate, Ready: reconciler.Ready,
	}
	if srv.Metrics, err = o.observe(wh, reconciler); err != nil {
		return err
	}
	if _, err := srv.Listen(); err != nil {
		return err
	}

	if o.URL != "" {
		// Calls stop coming only once the configurations are restored.
		return runUntilAfter(ctx, reconciler.Start, srv.Start)
	}
	// A draining replica needs its certificate, and holds new rules off with the Lease.
	return runUntilAfter(ctx, srv.Start, reconciler.Start)
}

// runUntilAfter runs both until ctx ends or either fails, and stops second only
// once first has stopped.
func runUntilAfter(ctx context.Context, first, second func(context.Context) error) error {
	group, firstCtx := errgroup.WithContext(ctx)
	secondCtx, stopSecond := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return second(secondCtx) })
	group.Go(func() error {
		defer stopSecond()
		return first(firstCtx)
	})
	return group.Wait()
}

func (o *Options) newReconciler(c *connection, wh *webhooks.WebHook) *cluster.Reconciler {
	r := &cluster.Reconciler{
		Client: c.typed, WebHook: wh, Config: o.config(), Adopt: o.Adopt,
		Lease: types.NamespacedName{Namespace: o.Namespace, Name: o.Name}, RestoreOnExit: o.URL != "",
	}
	if o.CertDir != "" {
		r.Files = &certs.Files{Dir: o.CertDir, Logger: wh.Logger}
	} else {
		r.Secret = &cluster.Secret{Namespace: o.Namespace, Name: o.Name, Options: certs.Options{CALifetime: o.CALifetime, Lifetime: o.Lifetime}}
	}
	if len(o.CRDs) > 0 {
		r.CRDs = &cluster.CRDs{Client: c.dynamic, Names: o.CRDs, Path: conversionPath}
	}
	return r
}

func (o *Options) newHandler(wh *webhooks.WebHook) http.Handler {
	reviews := wh.ReviewsOnly()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == conversionPath && o.Conversion != nil {
			o.Conversion.ServeHTTP(w, r)
			return
		}
		reviews.ServeHTTP(w, r)
	})
}

func (o *Options) observe(wh *webhooks.WebHook, reconciler *cluster.Reconciler) (http.Handler, error) {
	registry := o.Registry
	if registry == nil {
		registry = prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	m, err := metrics.New(registry)
	if err != nil {
		return nil, errors.Wrap(err, "give each Run a Registry of its own")
	}
	m.ObserveWebHook(wh)
	m.ObserveCertificate(reconciler.GetCertificate)
	if reconciler.OnError = m.CountReconcileError; o.Conversion != nil {
		m.ObserveConversions(o.Conversion)
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
