package server

import (
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/pkg/errors"
)

// newTLSConfig returns the defaults, as ConfigureTLS leaves them.
func (s *Server) newTLSConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.GetCertificate}
	if s.ConfigureTLS != nil {
		s.ConfigureTLS(config)
	}
	if config.GetCertificate == nil && config.GetConfigForClient == nil && len(config.Certificates) == 0 {
		return nil, errors.New("there is no certificate: set GetCertificate")
	}
	// Through a Service the API server offers only HTTP/1.1.
	if !slices.Contains(config.NextProtos, "http/1.1") {
		config.NextProtos = append(slices.Clip(config.NextProtos), "http/1.1")
	}
	return config, nil
}

// RequireClient returns a value for ConfigureTLS that admits only clients with a
// certificate that cas have signed. With names, its common name or one of its DNS
// names has to be among them too. By default the API server presents no certificate.
//
// It panics if cas is nil, which would admit whoever has a public certificate.
func RequireClient(cas *x509.CertPool, names ...string) func(*tls.Config) {
	if cas == nil {
		panic("server: RequireClient needs the CAs that sign the clients' certificates; pass a pool")
	}
	names = slices.Clone(names)
	return func(config *tls.Config) {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = cas
		if len(names) > 0 {
			config.VerifyConnection = func(state tls.ConnectionState) error { return checkClientName(state, names) }
		}
	}
}

func checkClientName(state tls.ConnectionState, names []string) error {
	if len(state.VerifiedChains) == 0 {
		return errors.New("the client has no verified certificate")
	}
	cert := state.VerifiedChains[0][0]
	for _, name := range names {
		if name == cert.Subject.CommonName || slices.Contains(cert.DNSNames, name) {
			return nil
		}
	}
	return errors.Errorf("the client %q is not one of %q", cert.Subject.CommonName, names)
}
