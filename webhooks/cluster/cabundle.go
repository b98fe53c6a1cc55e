package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks/internal/bundle"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// bundleFor returns what a live bundle should be. A bundle lists its CAs in the
// order that they came. Every replica appends those that it needs, so replicas
// with different sources serve side by side, and the leader retires.
func (c credentials) bundleFor(text []byte, retire bool) []byte {
	live := bundle.Parse(text)
	want := live.With(c.cas...)
	if retire {
		retired := c.predecessors(live)
		want = slices.DeleteFunc(slices.Clone(want), retired.Contains)
	}
	if want.Has(live) && live.Has(want) {
		return text
	}
	return want.Unexpired(time.Now()).PEM()
}

// predecessors returns the CAs that came before c's. An external issuer's earlier
// CAs are not among them: nothing says when the last replica has left those.
func (c credentials) predecessors(live bundle.Bundle) (earlier bundle.Bundle) {
	for _, ca := range live {
		if c.cas.Contains(ca) || len(c.cas) == 0 {
			break
		}
		if !c.external || bundle.IsOwnCA(ca) {
			earlier = append(earlier, ca)
		}
	}
	return earlier
}

// liveBundles is every CA bundle through which the cluster calls the webhook, as
// read at one moment.
type liveBundles struct {
	holders []holder
	err     error // from those that could not be read
}

// A holder is a configuration or a CRD.
type holder struct {
	bundles []bundle.Bundle
	write   func(context.Context, rewrite) (bool, error)
	isCRD   bool
}

// A rewrite returns the text that a bundle should have.
type rewrite func(current []byte) []byte

func (c callers) readBundles(ctx context.Context) *liveBundles {
	l := &liveBundles{}
	for _, configuration := range c.configurations() {
		addHolder(ctx, l, configuration.object, func(live *registration.Configuration, change rewrite) error {
			for i, e := range live.Webhooks {
				if c.config.IsCalledBy(e) {
					live.Webhooks[i].ClientConfig.CABundle = change(e.ClientConfig.CABundle)
				}
			}
			return nil
		})
	}
	for _, o := range c.crds.objects() {
		addHolder(ctx, l, o, func(live crd, change rewrite) error {
			config, ok := clientConfigOf(live)
			if !ok {
				return nil
			}
			config.CABundle = change(config.CABundle)
			return setClientConfig(live, config)
		})
	}
	return l
}

// addHolder reads o into l. eachBundle has its rewrite change every bundle of an object.
func addHolder[T apiObject](ctx context.Context, l *liveBundles, o object[T], eachBundle func(T, rewrite) error) {
	var texts [][]byte
	live, err := o.get(ctx)
	if err == nil {
		err = eachBundle(live, func(text []byte) []byte {
			texts = append(texts, text)
			return text
		})
	}
	if err != nil {
		l.err = errors.Join(l.err, ignoreNotFound(err))
		return
	}
	h := holder{write: func(ctx context.Context, change rewrite) (bool, error) {
		return o.write(ctx, live, func(want T) error { return eachBundle(want, change) })
	}}
	_, h.isCRD = any(live).(crd)
	for _, text := range slices.CompactFunc(texts, bytes.Equal) {
		h.bundles = append(h.bundles, bundle.Parse(text))
	}
	l.holders = append(l.holders, h)
}

// write does not retry: the loser of a race has to read the Secret again too.
//
// It forgets a CRD whose write a webhook holds up. That may be this very webhook,
// which can admit the write only if it does not wait for it to turn ready.
func (l *liveBundles) write(ctx context.Context, change rewrite) (wrote, lost bool, err error) {
	var kept []holder
	for _, h := range l.holders {
		wroteThis, failure := h.write(ctx, change)
		if lostRace(failure) {
			lost = true
			failure = nil
		}
		wrote = wrote || wroteThis
		err = errors.Join(err, ignoreNotFound(failure))
		heldUp := apierrors.IsInternalError(failure) || apierrors.IsTimeout(failure) || ctx.Err() != nil
		forget := h.isCRD && failure != nil && heldUp
		if !forget {
			kept = append(kept, h)
		}
	}
	l.holders = kept
	return wrote, lost, err
}

func (l *liveBundles) bundles() (all []bundle.Bundle) {
	for _, h := range l.holders {
		all = append(all, h.bundles...)
	}
	return all
}

// union returns every CA that some bundle trusts.
func (l *liveBundles) union() bundle.Bundle {
	return bundle.Bundle{}.With(slices.Concat(l.bundles()...)...)
}

func (l *liveBundles) allHave(cas bundle.Bundle) bool {
	return l.all(func(b bundle.Bundle) bool { return b.Has(cas) })
}

func (l *liveBundles) allTrust(pair *tls.Certificate, now time.Time) bool {
	return l.all(func(b bundle.Bundle) bool { return b.Verify(pair, "", now) == nil })
}

// haveOtherCAs reports whether a bundle has a CA that has not signed pair.
func (l *liveBundles) haveOtherCAs(pair *tls.Certificate, now time.Time) bool {
	isOther := func(ca *x509.Certificate) bool { return bundle.Bundle{ca}.Verify(pair, "", now) != nil }
	return slices.ContainsFunc(slices.Concat(l.bundles()...), isOther)
}

// all reports whether every bundle could be read, and passes test.
func (l *liveBundles) all(test func(bundle.Bundle) bool) bool {
	return l.err == nil && !slices.ContainsFunc(l.bundles(), func(b bundle.Bundle) bool { return !test(b) })
}
