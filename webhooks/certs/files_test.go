package certs_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// mount writes files as the kubelet does: a new folder, and then one symlink swap.
func mount(t *testing.T, dir string, cert, key, ca []byte) {
	t.Helper()
	data, err := os.MkdirTemp(dir, "..version")
	for name, content := range map[string][]byte{"tls.crt": cert, "tls.key": key, "ca.crt": ca} {
		_ = os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)) // there from the second time on
		if content != nil {
			err = errors.Join(err, os.WriteFile(filepath.Join(data, name), content, 0o600))
		}
	}
	next := filepath.Join(dir, "..data_tmp")
	if err = errors.Join(err, os.Symlink(data, next), os.Rename(next, filepath.Join(dir, "..data"))); err != nil {
		t.Fatal(err)
	}
}

func TestFilesFollowASwapAndKeepTheLastGoodPair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, _ := renew(t, certs.State{}, options, time.Now(), false)
		second, _ := renew(t, certs.State{}, options, time.Now(), false)
		expired, _ := renew(t, certs.State{}, options, time.Now().AddDate(-2, 0, 0), false)
		logger, log := logtest.NewNullLogger()
		files := &certs.Files{Dir: t.TempDir(), Logger: logger}
		var folder bundle.Folder // as a Reconciler reads the same files, with their CAs
		quiet, _ := logtest.NewNullLogger()
		if _, err := files.GetCertificate(nil); err == nil || !strings.Contains(err.Error(), "tls.crt") {
			t.Errorf("with no files, got %v", err)
		}
		fromWindows := func(text []byte) []byte { return []byte("\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n")) }
		for _, step := range []struct {
			name          string
			cert, key, ca []byte
			want          certs.State
		}{
			{"the first", first.Cert, first.Key, first.CABundle, first},
			{"mismatched", second.Cert, first.Key, second.CABundle, first},
			{"expired", expired.Cert, expired.Key, nil, first},
			{"a junk CA", second.Cert, second.Key, []byte("junk"), first},
			{"saved on Windows", fromWindows(second.Cert), fromWindows(second.Key), fromWindows(second.CABundle), second},
			{"no CA", first.Cert, first.Key, nil, certs.State{Cert: first.Cert}},
		} {
			mount(t, files.Dir, step.cert, step.key, step.ca)
			for range 2 {
				time.Sleep(time.Second)
				if pair, err := files.GetCertificate(nil); err != nil || !pair.Leaf.Equal(bundle.Parse(step.want.Cert)[0]) {
					t.Errorf("%s: got another pair, or the error %v", step.name, err)
				}
				if _, cas, err := folder.Load(files.Dir, quiet); err != nil || !bytes.Equal(cas.PEM(), step.want.CABundle) {
					t.Errorf("%s: got other CAs, or the error %v", step.name, err)
				}
			}
		}
		if len(log.Entries) != 3 {
			t.Errorf("got %d warnings, want one for each fault", len(log.Entries))
		}
	})
}
