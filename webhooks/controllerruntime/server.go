package controllerruntime

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/server"
)

// A Server is a value for manager.Options.WebhookServer that stops without failing
// a request. It serves the handlers that have moved, and whatever else is registered
// with the manager.
//
// It starts before the manager's caches, which may need its conversions. When the
// manager is stopped, it turns unready and drains before the caches stop, so that
// handlers can use the manager's client to the end.
//
// The zero value serves as controller-runtime's does. Set the fields before any
// method is called; the methods are safe for concurrent use. It starts once.
type Server struct {
	// Options are those of webhook.NewServer. TLSOpts may change any setting.
	// HTTP/2 is off unless they put "h2" in NextProtos.
	Options webhook.Options
	// Secret, if set, has the Server issue and rotate its own certificate, in place
	// of the one that Options name. If it is nil, the Server never contacts the cluster.
	Secret *Secret
	// DrainDelay is how long serving goes on after the manager is stopped, while the
	// pod's endpoint is withdrawn. Zero means five seconds, and less than zero none.
	DrainDelay time.Duration

	once      sync.Once
	wh        *webhooks.WebHook
	registrar webhook.Server // never started: it keeps controller-runtime's metrics for what has not moved

	mu         sync.Mutex
	mgr        manager.Manager
	telemetry  *telemetry
	converters []*conversion.Handler // that came before the manager

	run atomic.Pointer[run] // nil until it listens
}

// A run is a Server that has started.
type run struct {
	ready   healthz.Checker
	stop    func()
	stopped chan struct{}
}

var _ webhook.Server = (*Server)(nil)

func (s *Server) prepare() {
	s.once.Do(func() {
		s.Options.WebhookMux = cmp.Or(s.Options.WebhookMux, http.NewServeMux())
		s.wh, s.registrar = webhooks.NewWebHook(s.Options.WebhookMux), webhook.NewServer(s.Options)
	})
}

// SetupWithManager gives the manager, whose WebhookServer is s, the readiness check
// "hookmux" and the library's metrics and logs. It has to come before the manager
// starts. [Builder.Complete] calls it too, and further calls do nothing.
func (s *Server) SetupWithManager(mgr manager.Manager) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.mgr != nil:
		return nil
	case mgr.GetWebhookServer() != webhook.Server(s): // this call has the manager start it
		return errors.New("set up the webhook server: the manager has another; make this one its Options.WebhookServer")
	}
	t, err := telemetryOf(mgr)
	if err != nil {
		return err
	}
	if err := cmp.Or(mgr.AddReadyzCheck("hookmux", s.StartedChecker()), mgr.Add(drainer{s})); err != nil {
		return errors.Wrap(err, "set up the webhook server (do that before the manager starts)")
	}
	t.observeWebHook(s.WebHook())
	for _, h := range s.converters {
		t.observeConversions(h)
	}
	s.mgr, s.telemetry = mgr, t
	return nil
}

// WebHook returns the WebHook on the Server's mux, for [Default] and [Validate], and
// for handlers and middleware that are written for hookmux.
func (s *Server) WebHook() *webhooks.WebHook {
	s.prepare()
	return s.wh
}

// WebhookMux returns the mux that the Server serves. It is never nil.
func (s *Server) WebhookMux() *http.ServeMux {
	s.prepare()
	return s.Options.WebhookMux
}

// Register serves hook at path, and panics if that is served already. A
// [conversion.Handler] gets the manager's logger and metrics.
func (s *Server) Register(path string, hook http.Handler) {
	s.prepare()
	s.mu.Lock()
	defer s.mu.Unlock()
	if h, ok := hook.(*conversion.Handler); ok && s.telemetry != nil {
		s.telemetry.observeConversions(h)
	} else if ok {
		s.converters = append(s.converters, h)
	}
	s.registrar.Register(path, hook)
}

// NeedLeaderElection tells the manager that every replica serves.
func (*Server) NeedLeaderElection() bool { return false }

// StartedChecker returns a check that passes from when the Server listens until it
// is stopped. With a Secret, the cluster has to trust its certificate too.
//
// It does not wait for the caches, since those may need a ready pod for conversion.
func (s *Server) StartedChecker() healthz.Checker {
	return func(request *http.Request) error {
		if r := s.run.Load(); r != nil {
			return r.ready(request)
		}
		if s.Options.Port < 0 {
			return nil
		}
		return errors.New("the webhook server has not started yet")
	}
}

// Start is for the manager to call. It serves until ctx ends or the manager is
// stopped, and returns once it has drained.
func (s *Server) Start(ctx context.Context) error {
	s.mu.Lock()
	mgr, t := s.mgr, s.telemetry
	s.mu.Unlock()
	switch {
	case s.Options.Port < 0:
		return nil
	case mgr == nil:
		return errors.New("start the webhook server: call its SetupWithManager before you start the manager")
	}
	srv := &server.Server{
		Addr:    net.JoinHostPort(s.Options.Host, strconv.Itoa(cmp.Or(s.Options.Port, webhook.DefaultPort))),
		Handler: s.WebhookMux(), DrainDelay: s.DrainDelay, Logger: s.WebHook().Logger,
	}
	keepCertificate, err := s.secure(srv, mgr, t)
	if err != nil {
		return errors.Wrap(err, "start the webhook server")
	}
	t.metrics.ObserveCertificate(srv.GetCertificate)
	addr, err := srv.Listen()
	if err != nil {
		return err
	}
	srv.Logger.WithField("addr", addr.String()).Info("serving webhooks")

	ctx, stop := context.WithCancel(log.IntoContext(ctx, mgr.GetLogger()))
	defer stop()
	group, running := errgroup.WithContext(ctx)
	r := &run{stop: stop, stopped: make(chan struct{}), ready: func(request *http.Request) error {
		if running.Err() != nil {
			return errors.New("the webhook server is stopping")
		}
		return srv.Ready(request)
	}}
	defer close(r.stopped)
	s.run.Store(r)
	group.Go(func() error { return keepCertificate(running) })
	group.Go(func() error { return srv.Start(running) })
	return group.Wait()
}

// A drainer is among the Runnables that the manager stops first, and holds the rest
// up while the Server drains. By itself the manager would stop the caches first, and
// handlers would judge by stale objects.
type drainer struct{ server *Server }

func (drainer) NeedLeaderElection() bool { return false }

func (d drainer) Start(ctx context.Context) error {
	<-ctx.Done()
	if r := d.server.run.Load(); r != nil {
		r.stop()
		<-r.stopped
	}
	return nil
}
