package controllerruntime

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"

	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/hookmux/hookmux/webhooks/server"
)

// secure gives srv its TLS settings, its certificate and its readiness, and waits for
// whatever those need. The function that it returns keeps the certificate current.
func (s *Server) secure(ctx context.Context, srv *server.Server) (keep func(context.Context) error, err error) {
	// This is controller-runtime's order: TLSOpts, once each, and then the files.
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, change := range s.Options.TLSOpts {
		change(config)
	}
	source, err := s.certificateSource(ctx, config)
	if err != nil {
		return nil, err
	}
	config.GetCertificate = source.get
	if s.Options.ClientCAName != "" {
		if err := s.requireClients(ctx, config); err != nil {
			return nil, err
		}
	}
	srv.GetCertificate = source.get
	srv.Ready = source.ready
	srv.ConfigureTLS = func(c *tls.Config) { *c = *config.Clone() }
	return source.keep, nil
}

// A certificateSource is a Secret, a pair of files, or a function of the operator's.
type certificateSource struct {
	get   func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	ready healthz.Checker
	keep  func(context.Context) error
}

func (s *Server) certificateSource(ctx context.Context, config *tls.Config) (*certificateSource, error) {
	switch {
	case s.Secret != nil && config.GetCertificate != nil:
		return nil, errors.New("both Secret and a GetCertificate in TLSOpts are set: keep one")
	case s.Secret != nil:
		return s.fromSecret(ctx)
	case config.GetCertificate != nil:
		return &certificateSource{config.GetCertificate, healthz.Ping, func(context.Context) error { return nil }}, nil
	default:
		return s.fromFiles(ctx)
	}
}

func (s *Server) fromSecret(ctx context.Context) (*certificateSource, error) {
	err := s.await(ctx, func() error {
		if s.mgr.Load() == nil {
			return errors.New("its Secret needs the manager's connection: call its SetupWithManager")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	reconciler, err := s.Secret.newReconciler(*s.mgr.Load(), s.WebHook())
	if err != nil {
		return nil, err
	}
	reconciler.OnError = s.telemetry.metrics.CountReconcileError
	s.telemetry.metrics.ObserveRules(reconciler.InForce)
	return &certificateSource{reconciler.GetCertificate, reconciler.Ready, reconciler.Start}, nil
}

// fromFiles waits for a good pair. cert-controller, say, makes it only once the manager runs.
func (s *Server) fromFiles(ctx context.Context) (*certificateSource, error) {
	certFile := inCertDir(s.Options, cmp.Or(s.Options.CertName, "tls.crt"))
	keyFile := inCertDir(s.Options, cmp.Or(s.Options.KeyName, "tls.key"))
	var watcher *certwatcher.CertWatcher
	err := s.await(ctx, func() (err error) {
		watcher, err = certwatcher.New(certFile, keyFile)
		return errors.Wrapf(err, "load %s and its key (if nothing is about to write them, "+
			"set Options.CertDir, or Secret to have a certificate issued)", certFile)
	})
	if err != nil {
		return nil, err
	}
	return &certificateSource{watcher.GetCertificate, healthz.Ping, watcher.Start}, nil
}

// inCertDir has controller-runtime's default folder, where charts mount the Secret.
func inCertDir(o webhook.Options, name string) string {
	defaultDir := filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs")
	return filepath.Join(cmp.Or(o.CertDir, defaultDir), name)
}

// requireClients waits for the file of Options.ClientCAName, and admits only the clients of its CAs.
func (s *Server) requireClients(ctx context.Context, config *tls.Config) error {
	file := inCertDir(s.Options, s.Options.ClientCAName)
	var text []byte
	err := s.await(ctx, func() (err error) {
		text, err = os.ReadFile(file)
		if err == nil && len(text) == 0 {
			err = errors.Errorf("%s is empty", file)
		}
		return errors.Wrap(err, "read Options.ClientCAName")
	})
	if err != nil {
		return err
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.ClientCAs = x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(text) {
		return errors.Errorf("Options.ClientCAName: %s holds no certificate in PEM", file)
	}
	return nil
}
