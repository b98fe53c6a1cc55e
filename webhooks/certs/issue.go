package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// backdate allows for an API server whose clock is behind.
const backdate = time.Hour

// A keyPair is a certificate with its private key.
type keyPair struct {
	*x509.Certificate
	key    crypto.Signer
	keyPEM []byte
}

func (p *keyPair) isSignedBy(ca *keyPair, now time.Time) bool {
	chain := &tls.Certificate{Certificate: [][]byte{p.Raw}, Leaf: p.Certificate}
	return bundle.Bundle{ca.Certificate}.Verify(chain, "", now) == nil
}

func newCA(now time.Time, lifetime time.Duration) (*keyPair, error) {
	return issue(&x509.Certificate{
		// Distinct names keep the CAs of one bundle apart.
		Subject:               pkix.Name{CommonName: bundle.OwnCAName + rand.Text()[:8]},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}, nil)
}

func newLeaf(ca *keyPair, hosts []string, now, notAfter time.Time) (*keyPair, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "hookmux"},
		NotBefore:             now.Add(-backdate),
		NotAfter:              notAfter,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, ca)
}

// issue signs template with issuer, or with its own new key if that is nil.
// crypto/x509 draws the random serial number.
func issue(template *x509.Certificate, issuer *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, errors.Wrap(err, "generate a key")
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, errors.Wrap(err, "encode a key")
	}
	if issuer == nil {
		issuer = &keyPair{Certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, errors.Wrap(err, "sign a certificate")
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, errors.Wrap(err, "read a new certificate")
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return &keyPair{cert, key, keyPEM}, nil
}

// findPair returns the certificate that keyPEM belongs to, or nil.
func findPair(certs bundle.Bundle, keyPEM []byte) *keyPair {
	for _, cert := range certs {
		if pair, err := tls.X509KeyPair(bundle.Bundle{cert}.PEM(), keyPEM); err == nil {
			if key, ok := pair.PrivateKey.(crypto.Signer); ok {
				return &keyPair{cert, key, keyPEM}
			}
		}
	}
	return nil
}
