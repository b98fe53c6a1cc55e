package server

import (
	"cmp"
	"crypto/tls"
	"slices"

	"github.com/pkg/errors"
)

func (s *Server) checkTLS() error {
	if len(s.ClientNames) > 0 && s.ClientCAs == nil {
		return errors.New("ClientNames mean nothing unless they are verified: set ClientCAs")
	}
	if v := s.TLSMinVersion; v != 0 && v != tls.VersionTLS12 && v != tls.VersionTLS13 {
		return errors.Errorf("TLSMinVersion is %s: use tls.VersionTLS12 or tls.VersionTLS13", tls.VersionName(v))
	}
	for _, id := range s.TLSCipherSuites {
		if !slices.ContainsFunc(tls.CipherSuites(), func(suite *tls.CipherSuite) bool { return suite.ID == id }) {
			return errors.Errorf("TLSCipherSuites has %s, which is unknown or insecure: choose from tls.CipherSuites", tls.CipherSuiteName(id))
		}
	}
	return nil
}

func (s *Server) tlsConfig() *tls.Config {
	config := &tls.Config{MinVersion: cmp.Or(s.TLSMinVersion, tls.VersionTLS12), CipherSuites: s.TLSCipherSuites, GetCertificate: s.GetCertificate}
	if s.ClientCAs != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, s.ClientCAs
	}
	if len(s.ClientNames) > 0 {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			cert := state.PeerCertificates[0]
			if !slices.ContainsFunc(s.ClientNames, func(name string) bool {
				return name == cert.Subject.CommonName || slices.Contains(cert.DNSNames, name)
			}) {
				return errors.Errorf("the client %q is not one of ClientNames", cert.Subject.CommonName)
			}
			return nil
		}
	}
	return config
}
