package bundle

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

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

// A Folder remembers the last good tls.crt, tls.key and ca.crt of one folder, and
// reads them again once a second at most. It is safe for concurrent use.
type Folder struct {
	mu      sync.Mutex
	checked time.Time
	pair    *tls.Certificate
	cas     Bundle
	err     error
}

// Load returns the current pair, the same pointer for as long as it is the same,
// and the certificates of ca.crt. It fails only if there has never been a good pair.
func (f *Folder) Load(dir string, logger logrus.FieldLogger) (*tls.Certificate, Bundle, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pair == nil || time.Since(f.checked) >= time.Second {
		err := errors.Wrapf(f.reload(dir), "load the key pair in %q", dir)
		if err != nil && f.pair == nil {
			return nil, nil, err
		}
		if err != nil && (f.err == nil || f.err.Error() != err.Error()) {
			diag.Logger(logger).WithError(err).Warn("keeping the last good certificate")
		}
		f.checked = time.Now()
		f.err = err
	}
	return f.pair, f.cas, nil
}

// reload may read the files on both sides of a swap. They do not match then.
func (f *Folder) reload(dir string) error {
	text := map[string][]byte{}
	for _, name := range [...]string{"tls.crt", "tls.key", "ca.crt"} {
		content, err := userfile.ReadText(filepath.Join(dir, name))
		isLeftOut := name == "ca.crt" && errors.Is(err, fs.ErrNotExist)
		if err != nil && !isLeftOut {
			return errors.Wrap(err, name)
		}
		text[name] = content
	}
	pair, err := KeyPair(text["tls.crt"], text["tls.key"], time.Now())
	if err != nil {
		return err
	}
	cas := Parse(text["ca.crt"])
	if len(cas) == 0 && len(bytes.TrimSpace(text["ca.crt"])) > 0 {
		return errors.New("ca.crt holds no certificate in PEM")
	}
	if f.pair == nil || !slices.EqualFunc(f.pair.Certificate, pair.Certificate, bytes.Equal) {
		f.pair = pair
	}
	f.cas = cas
	return nil
}
