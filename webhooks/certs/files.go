package certs

import (
	"crypto/tls"

	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// Files serves the key pair in a folder, such as a mounted Secret, and follows
// changes to it within a second. While the files are damaged or half written it
// keeps the last good pair. It is safe for concurrent use, and runs no goroutine.
type Files struct {
	// Dir holds tls.crt, tls.key and optionally ca.crt, in PEM.
	Dir string
	// Logger is [logrus.StandardLogger] if nil.
	Logger logrus.FieldLogger

	folder bundle.Folder
}

// GetCertificate is for [tls.Config]. It fails only if there has never been a good pair.
func (f *Files) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, _, err := f.folder.Load(f.Dir, f.Logger)
	return pair, err
}
