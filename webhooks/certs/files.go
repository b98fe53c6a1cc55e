package certs

import (
	"bytes"
	"crypto/tls"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/internal/bundle"
	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/internal/textfile"
)

// Files serves the key pair in a folder, such as a mounted Secret, and follows
// changes to it within a second. While the files are damaged or half written it
// keeps the last good pair. It is safe for concurrent use, and runs no goroutine.
type Files struct {
	// Dir holds tls.crt, tls.key and optionally ca.crt, in PEM.
	Dir string
	// Logger is [logrus.StandardLogger] if nil.
	Logger logrus.FieldLogger

	mu       sync.Mutex
	checked  time.Time
	pair     *tls.Certificate
	caBundle []byte
	err      error
}

// GetCertificate is for [tls.Config].
func (f *Files) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, _, err := f.Load()
	return pair, err
}

// Load returns the current pair, the same pointer for as long as it is the same,
// and the certificates of ca.crt. It fails only if there has never been a good pair.
func (f *Files) Load() (pair *tls.Certificate, caBundle []byte, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pair == nil || time.Since(f.checked) >= time.Second {
		err := errors.Wrapf(f.reload(), "load the key pair in %q", f.Dir)
		if err != nil && f.pair == nil {
			return nil, nil, err
		}
		if err != nil && (f.err == nil || f.err.Error() != err.Error()) {
			logging.OrStandard(f.Logger).WithError(err).Warn("keeping the last good certificate")
		}
		f.checked, f.err = time.Now(), err
	}
	return f.pair, slices.Clone(f.caBundle), nil
}

// reload may read the files on both sides of a swap. They do not match then.
func (f *Files) reload() error {
	var text [3][]byte
	for i, name := range [...]string{"tls.crt", "tls.key", "ca.crt"} {
		var err error
		text[i], err = textfile.Read(filepath.Join(f.Dir, name))
		if err != nil && (name != "ca.crt" || !errors.Is(err, fs.ErrNotExist)) {
			return errors.Wrap(err, name)
		}
	}
	pair, err := bundle.KeyPair(text[0], text[1], time.Now())
	if err != nil {
		return err
	}
	cas := bundle.Parse(text[2])
	if len(cas) == 0 && len(bytes.TrimSpace(text[2])) > 0 {
		return errors.New("ca.crt holds no certificate in PEM")
	}
	if f.pair == nil || !slices.EqualFunc(f.pair.Certificate, pair.Certificate, bytes.Equal) {
		f.pair = pair
	}
	f.caBundle = cas.PEM()
	return nil
}
