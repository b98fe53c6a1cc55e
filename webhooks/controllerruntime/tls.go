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
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/hookmux/hookmux/webhooks/server"
)

// secure gives srv its TLS settings, its certificate and its readiness. The function
// that it returns keeps the certificate current.
func (s *Server) secure(srv *server.Server, mgr manager.Manager, t *telemetry) (keep func(context.Context) error, err error) {
	config, err := tlsConfigOf(s.Options)
	if err != nil {
		return nil, err
	}
	srv.Ready = healthz.Ping
	switch {
	case s.Secret != nil && config.GetCertificate != nil:
		return nil, errors.New("both Secret and a GetCertificate in TLSOpts are set: keep one")
	case s.Secret != nil:
		reconciler, err := s.Secret.newReconciler(mgr, s.WebHook())
		if err != nil {
			return nil, err
		}
		reconciler.OnError = t.metrics.CountReconcileError
		config.GetCertificate = reconciler.GetCertificate
		srv.Ready = reconciler.Ready
		keep = reconciler.Start
	case config.GetCertificate != nil:
		keep = func(context.Context) error { return nil }
	default:
		certFile := inCertDir(s.Options, cmp.Or(s.Options.CertName, "tls.crt"))
		keyFile := inCertDir(s.Options, cmp.Or(s.Options.KeyName, "tls.key"))
		watcher, err := certwatcher.New(certFile, keyFile)
		if err != nil {
			return nil, errors.Wrap(err, "load the certificate (set Options.CertDir, or Secret to have one issued)")
		}
		config.GetCertificate = watcher.GetCertificate
		keep = watcher.Start
	}
	srv.GetCertificate = config.GetCertificate
	srv.ConfigureTLS = func(c *tls.Config) { *c = *config.Clone() }
	return keep, nil
}

// inCertDir has controller-runtime's default folder, where charts mount the Secret.
func inCertDir(o webhook.Options, name string) string {
	return filepath.Join(cmp.Or(o.CertDir, filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs")), name)
}

// tlsConfigOf applies TLSOpts, once each, and then ClientCAName, as controller-runtime does.
func tlsConfigOf(o webhook.Options) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, change := range o.TLSOpts {
		change(config)
	}
	if o.ClientCAName == "" {
		return config, nil
	}
	file := inCertDir(o, o.ClientCAName)
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, errors.Wrap(err, "read Options.ClientCAName")
	}
	config.ClientAuth = tls.RequireAndVerifyClientCert
	config.ClientCAs = x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(text) {
		return nil, errors.Errorf("Options.ClientCAName: %s holds no certificate in PEM", file)
	}
	return config, nil
}
