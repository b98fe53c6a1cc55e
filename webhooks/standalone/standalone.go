// Package standalone takes a webhook to production in one call:
//
//	err := standalone.Run(ctx, wh, standalone.Options{Name: "guard"})
//
// [Run] serves it with a certificate that it issues and rotates itself, and keeps
// its configurations current. [Install] returns the objects that run it in a
// cluster. Both only wire the other packages together, so a controller with its
// own server or certificates can take just the parts that it lacks.
package standalone

import (
	"context"
	"crypto/tls"
	"net/http"
	"time"

	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/metrics"
	"github.com/hookmux/hookmux/webhooks/server"
)

// Run serves wh until ctx ends, and returns nil after a clean stop, with no
// goroutine left. An error at start-up says what to do.
//
// Every replica serves. It turns ready once it listens, the caches of its look-ups are
// full, its checks are enforced or will be when the rollout is over, and the live CA
// bundles trust its certificate.
// One replica at a time, the holder of a Lease, writes the rules. Run creates what
// is missing, where RBAC lets it, and adds middleware to wh.
func Run(ctx context.Context, wh *webhooks.WebHook, o Options) error {
	if err := o.complete(wh); err != nil {
		return err
	}
	if o.ServeOnly {
		return o.serveOnly(ctx, wh)
	}
	if err := o.checkRoutes(wh, true); err != nil {
		return err
	}
	c, err := connect(&o)
	if err != nil {
		return err
	}
	defer c.close()
	port, err := c.check(ctx, &o, wh.Logger)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	reconciler := o.newReconciler(c, wh)
	reconciler.Config.Service.Port = port
	cache := &lookup.Cache{WebHook: wh, RESTConfig: c.config, Converted: o.CRDs}
	srv, m, err := o.listen(wh, reconciler.GetCertificate, allReady(cache.Ready, reconciler.Ready))
	if err != nil {
		return err
	}
	reconciler.OnError = m.CountReconcileError
	m.ObserveRules(reconciler.InForce)

	// Rules that are written before the caches are full would make requests fail.
	reconcile := func(ctx context.Context) error {
		if !awaitCache(ctx, cache) {
			return nil
		}
		return reconciler.Start(ctx)
	}
	serve := func(ctx context.Context) error {
		if o.URL != "" {
			// Calls stop coming only once the configurations are restored.
			return runUntilAfter(ctx, reconcile, srv.Start)
		}
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error { return reconcile(running) })
		group.Go(func() error { return srv.Start(running) })
		return group.Wait()
	}
	return runUntilAfter(ctx, serve, cache.Start)
}

func allReady(checks ...func(*http.Request) error) func(*http.Request) error {
	return func(r *http.Request) error {
		for _, check := range checks {
			if err := check(r); err != nil {
				return err
			}
		}
		return nil
	}
}

// awaitCache reports whether the cache was full before ctx ended.
func awaitCache(ctx context.Context, cache *lookup.Cache) bool {
	isFull := func(context.Context) (bool, error) { return cache.Ready(nil) == nil, nil }
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, isFull) == nil
}

func (o *Options) serveOnly(ctx context.Context, wh *webhooks.WebHook) error {
	files := &certs.Files{Dir: o.CertDir, Logger: wh.Logger}
	pair, err := files.GetCertificate(nil)
	if err != nil {
		return err
	}
	host := registration.Config(o.config()).ServerName()
	if err := pair.Leaf.VerifyHostname(host); err != nil {
		return errors.Wrapf(err, "the certificate in %q", o.CertDir)
	}
	cache := &lookup.Cache{WebHook: wh}
	ready := cache.Ready
	if o.Ready != nil {
		ready = allReady(cache.Ready, func(r *http.Request) error { return o.Ready(r.Context()) })
	}
	if len(mounts.Of(wh).Dependencies()) > 0 {
		c, err := connect(o)
		if err != nil {
			return err
		}
		defer c.close()
		cache.RESTConfig = c.config
	}
	srv, _, err := o.listen(wh, files.GetCertificate, ready)
	if err != nil {
		return err
	}
	if cache.RESTConfig == nil {
		return srv.Start(ctx)
	}
	return runUntilAfter(ctx, srv.Start, cache.Start)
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
		Client:        c.typed,
		WebHook:       wh,
		Config:        o.config(),
		Adopt:         o.Adopt,
		HandlersReady: o.Ready,
		Lease:         types.NamespacedName{Namespace: o.Namespace, Name: o.Name},
		RestoreOnExit: o.URL != "",
	}
	if o.CertDir != "" {
		r.Files = &certs.Files{Dir: o.CertDir, Logger: wh.Logger}
	} else {
		lifetimes := certs.Options{CALifetime: o.CALifetime, Lifetime: o.Lifetime}
		r.Secret = &cluster.Secret{Namespace: o.Namespace, Name: o.Name, Options: lifetimes}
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

// listen returns a server whose ports are open, and the metrics that it shows.
func (o *Options) listen(
	wh *webhooks.WebHook,
	getCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error),
	ready func(*http.Request) error,
) (*server.Server, *metrics.Metrics, error) {
	registry := o.Registry
	if registry == nil {
		registry = prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	m, err := metrics.New(registry)
	if err != nil {
		return nil, nil, errors.Wrap(err, "give each Run a Registry of its own")
	}
	m.ObserveWebHook(wh)
	m.ObserveCertificate(getCertificate)
	if o.Conversion != nil {
		m.ObserveConversions(o.Conversion)
	}
	srv := &server.Server{
		Addr:           o.Addr,
		Handler:        o.newHandler(wh),
		GetCertificate: getCertificate,
		ConfigureTLS:   o.ConfigureTLS,
		OpsAddr:        o.OpsAddr,
		Ready:          ready,
		Metrics:        promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		DrainDelay:     o.DrainDelay,
		Logger:         wh.Logger,
	}
	_, err = srv.Listen()
	return srv, m, err
}
