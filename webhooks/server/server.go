// Package server serves a webhook over TLS, with probes, and stops without
// failing a request.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log"
	"net"
	"net/http"
	"net/url"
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

	headerTimeout = 10 * time.Second
	// A WebHook gives a large review its own deadline in place of this one.
	readTimeout = 15 * time.Second
	// The API server waits 30 seconds at most.
	finishTimeout = 30 * time.Second
	writeTimeout  = 2 * finishTimeout
)

// A Server serves one handler. It starts once, and is a Runnable to
// controller-runtime. Handler and GetCertificate are required.
type Server struct {
	// Addr is ":9443" if empty.
	Addr    string
	Handler http.Handler
	// GetCertificate is a method of certs.Files or of cluster.Reconciler, say.
	GetCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

	// ClientCAs, if set, must have signed a certificate that the client presents.
	// By default the API server presents none.
	ClientCAs *x509.CertPool
	// ClientNames, if set, must hold that certificate's common name or one of its
	// DNS names.
	ClientNames []string

	// TLSMinVersion is [tls.VersionTLS12] if zero, or else [tls.VersionTLS13].
	TLSMinVersion uint16
	// TLSCipherSuites, if set, are those of [tls.CipherSuites] that TLS 1.2 may use.
	// Go does not let those of TLS 1.3 be chosen.
	TLSCipherSuites []uint16

	// HTTP2 offers HTTP/2, which the API server uses only on loopback.
	HTTP2 bool

	// OpsAddr serves /healthz, /readyz and /metrics in plain HTTP. If it is empty,
	// the two probes are on Addr.
	OpsAddr string
	// Ready is asked by /readyz until the server stops. Nil means always ready.
	Ready func(*http.Request) error
	// Metrics, if set, serves /metrics on OpsAddr.
	Metrics http.Handler

	// DrainDelay is how long serving goes on after the server turns unready, while
	// its endpoint is withdrawn. Zero means five seconds, and less than zero none.
	DrainDelay time.Duration

	// Logger is [logrus.StandardLogger] if nil.
	Logger logrus.FieldLogger

	listener, opsListener net.Listener
	draining              atomic.Bool
}

// Listen opens the ports ahead of Start, which must follow, and returns the
// address that Addr led to.
func (s *Server) Listen() (_ net.Addr, err error) {
	switch {
	case s.listener != nil:
		return s.listener.Addr(), nil
	case s.Handler == nil || s.GetCertificate == nil:
		return nil, errors.New("start the server: set Handler and GetCertificate")
	}
	if err := s.checkTLS(); err != nil {
		return nil, errors.Wrap(err, "start the server")
	}
	listener, err := net.Listen("tcp", cmp.Or(s.Addr, ":9443"))
	if err != nil {
		return nil, errors.Wrap(err, "open the webhook's port (free it, or set another Addr)")
	}
	if s.OpsAddr != "" {
		if s.opsListener, err = net.Listen("tcp", s.OpsAddr); err != nil {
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
	if s.Ready != nil { // so that a Reconciler knows of the server before any probe
		over, cancel := context.WithCancel(base)
		cancel() // nobody waits for the answer
		_ = s.Ready((&http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/readyz"}, Header: http.Header{}}).WithContext(over))
	}
	webhook, ops := s.newHTTPServer(base, http.HandlerFunc(s.serveWebhook)), s.newHTTPServer(base, http.HandlerFunc(s.serveOps))
	webhook.ConnContext = withRetirement
	webhook.TLSConfig = s.tlsConfig()
	webhook.Protocols.SetHTTP2(s.HTTP2)

	group, stopping := errgroup.WithContext(ctx)
	group.Go(func() error { return unlessClosed(webhook.ServeTLS(s.listener, "", "")) })
	if s.opsListener != nil {
		group.Go(func() error { return unlessClosed(ops.Serve(s.opsListener)) })
	}
	group.Go(func() error {
		<-stopping.Done()
		s.draining.Store(true)
		time.Sleep(cmp.Or(s.DrainDelay, 5*time.Second))
		finish, cancel := context.WithTimeout(base, finishTimeout)
		defer cancel()
		err := webhook.Shutdown(finish)
		return errors.Wrap(cmp.Or(err, webhook.Close(), ops.Close()), "wait for running handlers")
	})
	return group.Wait()
}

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
		Handler: handler, Protocols: new(http.Protocols),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return base },
		ErrorLog:    log.New(&errorLog{logger: s.Logger}, "", 0),
	}
	server.Protocols.SetHTTP1(true)
	return server
}
