package controllerruntime

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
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
// handlers can use the manager's client to the end. While its certificate's files
// are missing it waits, unready. Keep the pod's terminationGracePeriodSeconds and the
// manager's GracefulShutdownTimeout well above DrainDelay.
//
// Its logs go to the manager's logger, under the name "webhooks", with debug as V(1).
// Its metrics join the manager's. Only the paths /healthz and /readyz are its own.
//
// The zero value serves as controller-runtime's does. Set Options.WebhookMux before
// any method is called, and the rest before the manager starts. The methods are safe
// for concurrent use. It starts once.
type Server struct {
	// Options are those of webhook.NewServer. TLSOpts may change any setting.
	// HTTP/2 is off unless they put "h2" in NextProtos. What is left empty stays
	// so: Port may be 0 while the Server listens on 9443.
	Options webhook.Options
	// Secret, if set, has the Server issue and rotate its own certificate, in place
	// of the one that Options name. If it is nil, the Server never contacts the cluster.
	Secret *Secret
	// DrainDelay is how long serving goes on after the manager is stopped, while the
	// pod's endpoint is withdrawn. Zero means five seconds, and less than zero none.
	DrainDelay time.Duration

	once      sync.Once
	wh        *webhooks.WebHook
	registrar webhook.Server // never started: it counts what is registered in controller-runtime's metrics

	telemetry    *telemetry
	telemetryErr error

	setupOnce sync.Once
	setupErr  error
	mgr       atomic.Pointer[manager.Manager] // nil until it is set up

	startOnce sync.Once
	started   chan struct{}         // closed when Start is called
	obstacle  atomic.Pointer[error] // why it does not listen yet
	run       atomic.Pointer[run]   // nil until it listens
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
		s.wh = webhooks.NewWebHook(s.Options.WebhookMux)
		s.registrar = webhook.NewServer(s.Options)
		s.started = make(chan struct{})
		s.telemetry, s.telemetryErr = newTelemetry(log.Log)
		s.telemetry.observeWebHook(s.wh)
	})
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
	if h, ok := hook.(*conversion.Handler); ok {
		s.telemetry.observeConversions(h)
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
		if obstacle := s.obstacle.Load(); obstacle != nil {
			return errors.Wrap(*obstacle, "the webhook server is waiting")
		}
		return errors.New("the webhook server has not started yet")
	}
}

// Start is for the manager to call. It serves until ctx ends or the manager is
// stopped, and returns once it has drained.
func (s *Server) Start(ctx context.Context) error {
	s.prepare()
	s.startOnce.Do(func() { close(s.started) })
	if s.Options.Port < 0 || s.telemetryErr != nil {
		return s.telemetryErr
	}
	srv := &server.Server{
		Addr:       net.JoinHostPort(s.Options.Host, strconv.Itoa(cmp.Or(s.Options.Port, webhook.DefaultPort))),
		Handler:    s.WebhookMux(),
		DrainDelay: s.DrainDelay,
		Logger:     s.logger(),
	}
	keepCertificate, err := s.secure(ctx, srv)
	if errors.Is(err, errStopped) {
		return nil
	}
	if err != nil {
		return errors.Wrap(err, "start the webhook server")
	}
	s.telemetry.metrics.ObserveCertificate(func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return srv.GetCertificate(&tls.ClientHelloInfo{}) // a function from TLSOpts may read its argument
	})
	if mgr := s.mgr.Load(); mgr != nil {
		ctx = log.IntoContext(ctx, (*mgr).GetLogger())
	}
	return s.serve(ctx, srv, keepCertificate)
}

// logger returns the WebHook's, which the operator may have replaced.
func (s *Server) logger() logrus.FieldLogger {
	return cmp.Or[logrus.FieldLogger](s.wh.Logger, s.telemetry.logger)
}

var errStopped = errors.New("the webhook server was stopped while it waited")

// await calls attempt until it succeeds. Meanwhile its error is the answer to readiness probes.
func (s *Server) await(ctx context.Context, attempt func() error) error {
	const period = 200 * time.Millisecond
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		last := s.obstacle.Swap(&err)
		if last == nil || (*last).Error() != err.Error() {
			s.logger().WithField("cause", err.Error()).Warn("the webhook server is waiting, unready")
		}
		select {
		case <-ctx.Done():
			return errStopped
		case <-time.After(period):
		}
	}
}

func (s *Server) serve(ctx context.Context, srv *server.Server, keepCertificate func(context.Context) error) error {
	addr, err := srv.Listen()
	if err != nil {
		return err
	}
	srv.Logger.WithField("addr", addr.String()).Info("serving webhooks")

	ctx, stop := context.WithCancel(ctx)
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
