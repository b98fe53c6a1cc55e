// Package server serves a webhook over TLS, with probes, and stops without
// failing a request.
//
//	s := &server.Server{Handler: wh, GetCertificate: files.GetCertificate}
//	err := s.Start(ctx) // serves until ctx ends, and then drains
//
// A client has 15 seconds for the TLS handshake, two minutes for a request's header, and
// 15 seconds to send its body. An idle connection is closed after two minutes, and a busy
// one along with an answer after about a minute, so that new replicas get calls.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"github.com/hookmux/hookmux/webhooks/internal/drain"
)

const (
	// The API server never retries a POST, so it must be the one to close an idle
	// connection, which it does after 90 seconds.
	idleTimeout = 120 * time.Second

	// Under steady load the API server keeps a connection for ever, and a replica
	// that joins later would get no calls. Each lives this long, or a third more.
	connectionAge = 50 * time.Second

	// It also bounds the TLS handshake. A WebHook gives a large review its own
	// deadline in place of this one.
	readTimeout = 15 * time.Second
	// The API server waits 30 seconds at most.
	finishTimeout = 30 * time.Second
	writeTimeout  = 2 * finishTimeout
)

// A Server serves one handler. It starts once, and is a Runnable to
// controller-runtime. Handler and a certificate are required.
type Server struct {
	// Addr is ":9443" if empty.
	Addr    string
	Handler http.Handler
	// GetCertificate is a method of certs.Files or of cluster.Reconciler, say.
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	// ConfigureTLS, if set, is called once before the port opens, and may change any
	// setting, as [RequireClient] does. It gets the defaults: TLS 1.2 or later, Go's
	// cipher suites, GetCertificate, and no HTTP/2, which "h2" in NextProtos turns on.
	ConfigureTLS func(*tls.Config)

	// OpsAddr serves /healthz, /readyz and /metrics in plain HTTP. If it is empty,
	// the two probes are on Addr.
	OpsAddr string
	// Ready is asked by /readyz, and once a second, until the server stops. While it
	// fails, connections are closed as in draining. Nil means always ready.
	Ready func(*http.Request) error
	// Metrics, if set, serves /metrics on OpsAddr.
	Metrics http.Handler

	// DrainDelay is how long serving goes on after the server turns unready, while
	// its endpoint is withdrawn. Zero means five seconds, and less than zero none.
	DrainDelay time.Duration

	// Logger is [logrus.StandardLogger] if nil.
	Logger logrus.FieldLogger

	listener, opsListener net.Listener
	tlsConfig             *tls.Config
	draining, unready     atomic.Bool
}

// Listen opens the ports ahead of Start, which must follow, and returns the
// address that Addr led to.
func (s *Server) Listen() (net.Addr, error) {
	if s.tlsConfig == nil {
		if s.Handler == nil {
			return nil, errors.New("start the server: set Handler")
		}
		config, err := s.newTLSConfig()
		if err != nil {
			return nil, errors.Wrap(err, "start the server")
		}
		s.tlsConfig = config
	}
	if s.listener != nil {
		return s.listener.Addr(), nil
	}
	listener, err := net.Listen("tcp", cmp.Or(s.Addr, ":9443"))
	if err != nil {
		return nil, errors.Wrap(err, "open the webhook's port (free it, or set another Addr or Port)")
	}
	if s.OpsAddr != "" {
		s.opsListener, err = net.Listen("tcp", s.OpsAddr)
		if err != nil {
			_ = listener.Close()
			return nil, errors.Wrap(err, "open the port for probes and metrics (free it, or set another OpsAddr)")
		}
	}
	s.listener = listener
	return listener.Addr(), nil
}

// Start serves until ctx ends. Then it turns unready, serves on through
// DrainDelay, and gives running handlers 30 seconds to finish, with their
// contexts intact. It returns nil after a clean stop.
func (s *Server) Start(ctx context.Context) error {
	if _, err := s.Listen(); err != nil {
		return err
	}
	base, stopped := drain.Announce(ctx)
	defer stopped()
	ops := s.newHTTPServer(base, http.HandlerFunc(s.serveOps))
	webhook := s.newHTTPServer(base, http.HandlerFunc(s.serveWebhook))
	spares := new(spares)
	webhook.ConnState = spares.track
	webhook.ReadHeaderTimeout = idleTimeout // a spare waits for its first header
	webhook.ConnContext = withRetirement
	webhook.Protocols.SetHTTP2(true) // for a connection whose TLS settings have chosen it

	group, stopping := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer spares.closeOlder(0) // Serve returns as Shutdown begins, and accepts no more
		return unlessClosed(webhook.Serve(tls.NewListener(s.listener, s.tlsConfig)))
	})
	if s.opsListener != nil {
		group.Go(func() error { return unlessClosed(ops.Serve(s.opsListener)) })
	}
	// Through this context, a Reconciler learns of the server before any probe.
	asking, stopAsking := context.WithCancel(base)
	defer stopAsking()
	if s.Ready != nil {
		group.Go(func() error {
			s.followReadiness(asking, webhook, spares)
			return nil
		})
	}
	group.Go(func() error {
		<-stopping.Done()
		s.draining.Store(true)
		stopAsking()
		time.Sleep(s.drainDelay())
		finish, cancel := context.WithTimeout(base, finishTimeout)
		defer cancel()
		err := webhook.Shutdown(finish)
		return errors.Wrap(cmp.Or(err, webhook.Close(), ops.Close()), "wait for running handlers")
	})
	return group.Wait()
}

func (s *Server) drainDelay() time.Duration { return cmp.Or(s.DrainDelay, 5*time.Second) }

// NeedLeaderElection tells controller-runtime that every replica serves.
func (*Server) NeedLeaderElection() bool { return false }

func unlessClosed(err error) error {
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return errors.Wrap(err, "serve")
}

func (s *Server) newHTTPServer(base context.Context, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:      handler,
		Protocols:    new(http.Protocols),
		ReadTimeout:  readTimeout,
		WriteTimeout: writeTimeout,
		IdleTimeout:  idleTimeout,
		BaseContext:  func(net.Listener) context.Context { return base },
		ErrorLog:     log.New(&errorLog{logger: s.Logger}, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	return server
}
