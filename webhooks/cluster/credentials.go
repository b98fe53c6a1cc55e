package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// A source provides the serving certificate.
type source interface {
	// load may renew. live is all that the cluster trusts now.
	load(ctx context.Context, live bundle.Bundle, settled settled) (credentials, error)
	watch(ctx context.Context, wake func(), report func(error))
	// settleTime is how long API servers get to notice a new bundle.
	settleTime() time.Duration
}

// settled reports whether the whole cluster has trusted some CAs for long enough.
type settled func(cas bundle.Bundle) bool

const maxSettleTime = 5 * time.Second

// credentials are what a source offers.
type credentials struct {
	pair *tls.Certificate
	cas  bundle.Bundle
	// external says that something else issues the certificate. Replicas may then
	// see a new CA minutes apart.
	external bool
	due      time.Time // when the source wants to be loaded again
}

// source returns nil if the Reconciler provides no certificate.
func (r *Reconciler) source() (source, error) {
	switch {
	case r.Secret == nil && r.Files == nil:
		return nil, nil
	case r.Secret != nil && r.Files != nil:
		return nil, errors.New("both Secret and Files are set: keep one")
	case len(r.Config.CABundle) > 0:
		return nil, errors.New("Config.CABundle is set, but the bundle comes from Secret or Files: leave it empty")
	case r.Files != nil:
		return &fileSource{Files: r.Files, hosts: r.hosts()}, nil
	default:
		return r.newSecretSource()
	}
}

// hosts returns the name that the API server will check, if the Config has one.
func (r *Reconciler) hosts() []string { return strings.Fields(r.config().ServerName()) }

// external returns the credentials for a pair that something else has issued.
func external(pair *tls.Certificate, cas bundle.Bundle, hosts []string) (_ credentials, err error) {
	for _, host := range hosts {
		err = cmp.Or(err, pair.Leaf.VerifyHostname(host))
	}
	return credentials{pair: pair, cas: cas.Unexpired(time.Now()), external: true}, err
}

// unusable marks a certificate that is not the library's to mend.
type unusable struct{ error }

func (u unusable) Unwrap() error { return u.error }

type fileSource struct {
	*certs.Files
	folder bundle.Folder
	hosts  []string
}

func (*fileSource) settleTime() time.Duration { return maxSettleTime }

func (s *fileSource) load(context.Context, bundle.Bundle, settled) (credentials, error) {
	pair, cas, err := s.folder.Load(s.Dir, s.Logger)
	if err != nil {
		return credentials{}, unusable{err}
	}
	c, err := external(pair, cas, s.hosts)
	if err != nil {
		err = unusable{errors.Wrapf(err, "the certificate in %q", s.Dir)}
	}
	return c, err
}

func (s *fileSource) watch(ctx context.Context, wake func(), _ func(error)) {
	var lastPair *tls.Certificate
	var lastCAs bundle.Bundle
	for loop.Sleep(ctx, time.Second) {
		pair, cas, _ := s.folder.Load(s.Dir, s.Logger) // the pass reports an error
		if pair != lastPair || !slices.EqualFunc(cas, lastCAs, (*x509.Certificate).Equal) {
			lastPair = pair
			lastCAs = cas
			wake()
		}
	}
}
