package certs

import (
	"crypto/x509"
	"slices"
	"time"

	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// A State is a CA and its serving certificate, in PEM. The zero value has neither.
type State struct {
	Cert, Key []byte
	// CABundle is what clients must trust: the CA, and during a rotation the next
	// one or the ones before it.
	CABundle []byte
	CAKey    []byte
	// NextCAKey is set while the next CA waits to be trusted.
	NextCAKey []byte
	// RetireAt is when CAs that no longer sign leave the bundle. By then all that
	// they signed has expired.
	RetireAt time.Time
}

// Renew returns s as it should be at now, and when to call it again. It changes
// nothing that is in order, and replaces whatever is missing or damaged.
//
// A certificate is renewed with a third of its lifetime left. A CA's successor
// first only joins the bundle, and takes over in a call with trusted set: pass
// that once every client has s.CABundle. A CA that another program made gets its
// successor no sooner than 30 days before it expires.
//
// The successor is made with a third of the CA's lifetime left, and the old CA leaves the
// bundle once all that it signed has expired. New keys are P-256, and certificates are
// backdated by an hour.
func Renew(s State, o Options, now time.Time, trusted bool) (renewed State, due time.Time, err error) {
	o, err = o.complete()
	if err != nil {
		return s, due, err
	}
	r := renewal{Options: o, now: now, trust: bundle.Parse(s.CABundle).Unexpired(now), retireAt: s.RetireAt}
	r.ca = r.findCA(s.CAKey)
	r.next = r.findCA(s.NextCAKey)
	r.leaf = findPair(bundle.Parse(s.Cert), s.Key)
	if err := r.renewCA(trusted); err != nil {
		return s, due, err
	}
	if err := r.renewLeaf(); err != nil {
		return s, due, err
	}
	r.retire()

	renewed = State{
		Cert:     bundle.Bundle{r.leaf.Certificate}.PEM(),
		Key:      r.leaf.keyPEM,
		CABundle: r.trust.PEM(),
		CAKey:    r.ca.keyPEM,
		RetireAt: r.retireAt,
	}
	if r.next != nil {
		renewed.NextCAKey = r.next.keyPEM
	}
	return renewed, r.due(), nil
}

// A renewal is a State that has been parsed, while Renew works on it. A pair that is missing or damaged is nil.
type renewal struct {
	Options
	now            time.Time
	trust          bundle.Bundle
	ca, next, leaf *keyPair
	retireAt       time.Time
}

func (r *renewal) findCA(keyPEM []byte) *keyPair {
	ca := findPair(r.trust, keyPEM)
	if ca == nil || !ca.IsCA || r.now.Before(ca.NotBefore) {
		return nil
	}
	return ca
}

// inheritedCALead is less than the 90 days of cert-controller. While that still runs, it
// would answer a new CA with one of its own, and end the trust in both others at once.
const inheritedCALead = 30 * 24 * time.Hour

func (r *renewal) caRenewsAt() time.Time {
	lead := r.CALifetime / 3
	if !bundle.IsOwnCA(r.ca.Certificate) {
		lead = min(lead, inheritedCALead)
	}
	return r.ca.NotAfter.Add(-lead)
}

func (r *renewal) leafRenewsAt() time.Time { return r.leaf.NotAfter.Add(-r.Lifetime / 3) }

func (r *renewal) renewCA(trusted bool) error {
	if r.next != nil && (trusted || r.ca == nil) {
		// A replica that has lost the API server serves the old leaf to its end.
		if r.leaf == nil {
			r.retireAt = time.Time{}
		} else if r.leaf.NotAfter.After(r.retireAt) {
			r.retireAt = r.leaf.NotAfter
		}
		r.ca = r.next
		r.next = nil
	}
	if r.next != nil || r.ca != nil && r.now.Before(r.caRenewsAt()) {
		return nil
	}
	ca, err := newCA(r.now, r.CALifetime)
	if err != nil {
		return err
	}
	r.trust = r.trust.With(ca.Certificate)
	if r.ca != nil {
		r.next = ca
		return nil
	}
	r.ca = ca
	r.retireAt = time.Time{}
	return nil
}

func (r *renewal) renewLeaf() (err error) {
	notAfter := r.now.Add(r.Lifetime)
	if notAfter.After(r.ca.NotAfter) {
		notAfter = r.ca.NotAfter
	}
	hosts := r.Hosts
	if r.leaf != nil && r.leaf.isSignedBy(r.ca, r.now) {
		isNamed := func(host string) bool { return r.leaf.VerifyHostname(host) == nil }
		missing := slices.DeleteFunc(slices.Clone(hosts), isNamed)
		if len(missing) > 0 {
			// The certificate keeps its other hosts, so that two replicas with different hosts do not fight.
			hosts = append(hostsOf(r.leaf.Certificate), missing...)
		} else if r.now.Before(r.leafRenewsAt()) || !notAfter.After(r.leaf.NotAfter) {
			return nil
		}
	}
	r.leaf, err = newLeaf(r.ca, hosts, r.now, notAfter)
	return err
}

func hostsOf(cert *x509.Certificate) []string {
	hosts := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}

// retire takes the CAs that no longer sign out of the bundle, once all that they signed has expired.
func (r *renewal) retire() {
	active := bundle.Bundle{r.ca.Certificate}
	if r.next != nil {
		active = active.With(r.next.Certificate)
	}
	switch {
	case len(r.trust) == len(active):
		r.retireAt = time.Time{}
	case r.retireAt.IsZero(): // what the old CAs signed is not known, but may be brand new
		r.retireAt = r.now.Add(r.Lifetime).Truncate(time.Second)
	case r.now.After(r.retireAt):
		r.trust = active
		r.retireAt = time.Time{}
	}
}

func (r *renewal) due() time.Time {
	due := r.leaf.NotAfter
	for _, t := range []time.Time{r.leafRenewsAt(), r.caRenewsAt(), r.retireAt.Add(time.Millisecond)} {
		if t.After(r.now) && t.Before(due) {
			due = t
		}
	}
	return due
}
