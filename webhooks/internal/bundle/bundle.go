// Package bundle reads key pairs, and handles lists of trusted certificates,
// in memory or as files in a folder that it follows.
package bundle

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
)

// A Bundle is a list of distinct certificates.
type Bundle []*x509.Certificate

// Parse returns the certificates in PEM text, and skips all else, as the API server does.
func Parse(text []byte) (b Bundle) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			b = b.With(cert)
		}
	}
	return b
}

// PEM encodes b.
func (b Bundle) PEM() (text []byte) {
	for _, cert := range b {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return text
}

// With returns b and those of certs that it lacks.
func (b Bundle) With(certs ...*x509.Certificate) Bundle {
	for _, cert := range certs {
		if !b.Contains(cert) {
			b = append(slices.Clip(b), cert)
		}
	}
	return b
}

// Unexpired returns b without the certificates that have expired.
func (b Bundle) Unexpired(now time.Time) Bundle {
	return slices.DeleteFunc(slices.Clone(b), func(cert *x509.Certificate) bool { return !now.Before(cert.NotAfter) })
}

// Verify checks a serving certificate as the API server does. With an empty
// host it checks no name, and with an empty b it uses the system's roots.
func (b Bundle) Verify(pair *tls.Certificate, host string, now time.Time) error {
	options := x509.VerifyOptions{DNSName: host, CurrentTime: now, Intermediates: x509.NewCertPool()}
	if len(b) > 0 {
		options.Roots = x509.NewCertPool()
	}
	for _, root := range b {
		options.Roots.AddCert(root)
	}
	for _, der := range pair.Certificate[1:] {
		if cert, err := x509.ParseCertificate(der); err == nil {
			options.Intermediates.AddCert(cert)
		}
	}
	_, err := pair.Leaf.Verify(options)
	return err
}

// KeyPair parses a serving certificate that has not expired.
func KeyPair(certPEM, keyPEM []byte, now time.Time) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	// X509KeyPair fills Leaf in only under a GODEBUG setting.
	pair.Leaf, err = x509.ParseCertificate(pair.Certificate[0])
	if err != nil {
		return nil, err
	}
	if now.After(pair.Leaf.NotAfter) {
		return nil, errors.Errorf("the certificate expired at %s", pair.Leaf.NotAfter.Format(time.RFC3339))
	}
	return &pair, nil
}

// Contains reports whether b holds cert.
func (b Bundle) Contains(cert *x509.Certificate) bool { return slices.ContainsFunc(b, cert.Equal) }

// Has reports whether b holds all of certs.
func (b Bundle) Has(certs Bundle) bool { return len(b.With(certs...)) == len(b) }

// OwnCAName begins the name of each CA that the library makes.
const OwnCAName = "hookmux CA "

// IsOwnCA reports whether the library made cert.
func IsOwnCA(cert *x509.Certificate) bool {
	return strings.HasPrefix(cert.Subject.CommonName, OwnCAName)
}
