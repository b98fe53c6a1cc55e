package controllerruntime

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"reflect"
	"slices"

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
	o := s.Options
	if err := applyTLSOptions(srv, o); err != nil {
		return nil, err
	}
	srv.Ready = healthz.Ping
	switch {
	case s.Secret != nil && srv.GetCertificate != nil:
		return nil, errors.New("both Secret and a GetCertificate in TLSOpts are set: keep one")
	case s.Secret != nil:
		reconciler, err := s.Secret.newReconciler(mgr, s.WebHook())
		if err != nil {
			return nil, err
		}
		srv.GetCertificate, srv.Ready, reconciler.OnError = reconciler.GetCertificate, reconciler.Ready, t.metrics.CountReconcileError
		return reconciler.Start, nil
	case srv.GetCertificate != nil:
		return func(context.Context) error { return nil }, nil
	}
	watcher, err := certwatcher.New(inCertDir(o, cmp.Or(o.CertName, "tls.crt")), inCertDir(o, cmp.Or(o.KeyName, "tls.key")))
	if err != nil {
		return nil, errors.Wrap(err, "load the certificate (set Options.CertDir, or Secret to have one issued)")
	}
	srv.GetCertificate = watcher.GetCertificate
	return watcher.Start, nil
}

// inCertDir has controller-runtime's default folder, where charts mount the Secret.
func inCertDir(o webhook.Options, name string) string {
	return filepath.Join(cmp.Or(o.CertDir, filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs")), name)
}

// applyTLSOptions refuses a setting that srv cannot honour, rather than serve with
// less protection than was asked for.
func applyTLSOptions(srv *server.Server, o webhook.Options) error {
	config := &tls.Config{}
	for _, change := range o.TLSOpts {
		change(config)
	}
	if o.ClientCAName != "" {
		text, err := os.ReadFile(inCertDir(o, o.ClientCAName))
		if err != nil {
			return errors.Wrap(err, "read Options.ClientCAName")
		}
		if config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool(); !config.ClientCAs.AppendCertsFromPEM(text) {
			return errors.Errorf("Options.ClientCAName: %s holds no certificate in PEM", inCertDir(o, o.ClientCAName))
		}
	}
	honoured := []string{"GetCertificate", "MinVersion", "CipherSuites", "NextProtos"}
	srv.GetCertificate, srv.TLSMinVersion, srv.TLSCipherSuites = config.GetCertificate, config.MinVersion, config.CipherSuites
	srv.HTTP2 = slices.Contains(config.NextProtos, "h2")
	if config.ClientAuth == tls.RequireAndVerifyClientCert && config.ClientCAs != nil {
		srv.ClientCAs, honoured = config.ClientCAs, append(honoured, "ClientAuth", "ClientCAs")
	}
	for field, value := range reflect.ValueOf(config).Elem().Fields() {
		if field.IsExported() && !value.IsZero() && !slices.Contains(honoured, field.Name) {
			return errors.Errorf("TLSOpts set %s, which this server cannot honour: remove it, or keep controller-runtime's server", field.Name)
		}
	}
	return nil
}
