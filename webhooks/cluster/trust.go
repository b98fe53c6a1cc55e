package cluster

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"slices"
	"time"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

const (
	// recheck is how often a replica that waits for another looks again.
	recheck = 500 * time.Millisecond
	// retireDelay is how long replicas get to change from the library's CA to an external one.
	retireDelay = time.Minute
)

// A hold says that every bundle has had some CAs since some time. In the zero value they have not.
type hold struct {
	cas   bundle.Bundle
	since time.Time
}

// hasLasted reports whether every bundle has had cas for d, and still does.
func (h hold) hasLasted(d time.Duration, cas bundle.Bundle, live *liveBundles, now time.Time) bool {
	if h.since.IsZero() || now.Sub(h.since) < d {
		return false
	}
	return h.cas.Has(cas) && live.allHave(cas)
}

// An arrival is how far the cluster has come in trusting a replica's certificate.
type arrival struct {
	// joinsOtherCAs says that the bundles have had other CAs, with which other replicas may be serving.
	joinsOtherCAs bool
	// trustedSince is zero unless every bundle trusts the certificate.
	trustedSince time.Time
}

func (a arrival) after(s situation, d decision) arrival {
	a.joinsOtherCAs = a.joinsOtherCAs || s.live.haveOtherCAs(d.serve, s.now)
	if s.live.allTrust(d.serve, s.now) {
		a.trustedSince = cmp.Or(a.trustedSince, s.now)
	} else {
		a.trustedSince = time.Time{}
	}
	return a
}

// trustedFrom returns when the replica may take calls, or zero if that is not in sight. A replica that
// joins other CAs waits for the API servers to notice the new bundles: it would fail calls that the
// other replicas can answer. On a first install there are no others, and waiting would fail more.
func (a arrival) trustedFrom(settleTime time.Duration) time.Time {
	if a.joinsOtherCAs && !a.trustedSince.IsZero() {
		return a.trustedSince.Add(settleTime)
	}
	return a.trustedSince
}

// A situation is all that a pass of the certificateKeeper has found.
type situation struct {
	now        time.Time
	live       *liveBundles
	offered    credentials      // what the source has
	serving    *tls.Certificate // nil: nothing so far
	hold       hold             // as the pass before left it
	settleTime time.Duration

	leading, development bool
	// leaderHasVersion is false for a leader of the first release, and with no leader.
	leaderHasVersion bool
}

// A decision is what a pass of the certificateKeeper is to do.
type decision struct {
	hold  hold
	serve *tls.Certificate
	// hasPredecessor says that some bundle has a CA from before the source's.
	hasPredecessor bool
	// publish adds the source's CAs to every bundle, and retire takes their predecessors out.
	publish, retire bool
	due             time.Time // when to decide again; zero: only after a change
}

// decide does no I/O, and changes nothing.
func decide(s situation) decision {
	d := decision{hold: s.nextHold(), serve: s.serving}
	if s.mayServeOffered(d.hold) {
		d.serve = s.offered.pair
	}
	d.hasPredecessor = slices.ContainsFunc(s.live.bundles(), func(b bundle.Bundle) bool {
		return len(s.offered.predecessors(b)) > 0
	})
	// A leader of the first release would take another source's CA out again at once.
	d.publish = !d.hasPredecessor || s.leading || s.leaderHasVersion
	d.retire = s.mayRetire(d.hold)

	d.due = s.offered.due
	if !d.publish {
		d.due = loop.Earlier(d.due, s.now.Add(recheck))
	}
	for _, wait := range [...]time.Duration{s.settleTime, retireDelay} {
		if over := d.hold.since.Add(wait); over.After(s.now) {
			d.due = loop.Earlier(d.due, over)
		}
	}
	return d
}

func (s situation) nextHold() hold {
	switch {
	case !s.live.allTrust(s.offered.pair, s.now) || !s.live.allHave(s.offered.cas):
		return hold{}
	case s.hold.since.IsZero() || !s.hold.cas.Has(s.offered.cas):
		return hold{cas: s.offered.cas, since: s.now}
	}
	return s.hold
}

// mayServeOffered has a certificate from another CA wait until API servers have
// caught up with the bundles, unless the one that is served is no better.
func (s situation) mayServeOffered(h hold) bool {
	switch {
	case s.serving == nil || sameIssuer(s.serving, s.offered.pair):
		return true
	case h.hasLasted(s.settleTime, s.offered.cas, s.live, s.now):
		return true
	case s.now.After(s.serving.Leaf.NotAfter):
		return true
	}
	return s.live.err == nil && !s.live.allTrust(s.serving, s.now)
}

func (s situation) mayRetire(h hold) bool {
	switch {
	case !s.leading:
		return false
	case s.development: // the installed replicas come back after it, with their CA
		return false
	case s.offered.external: // other replicas may not have seen the new certificate yet
		return h.hasLasted(retireDelay, s.offered.cas, s.live, s.now)
	}
	return true
}

func sameIssuer(a, b *tls.Certificate) bool {
	if len(a.Leaf.AuthorityKeyId) == 0 { // self-signed certificates may share a name
		return a.Leaf.Equal(b.Leaf)
	}
	return bytes.Equal(a.Leaf.RawIssuer, b.Leaf.RawIssuer) && bytes.Equal(a.Leaf.AuthorityKeyId, b.Leaf.AuthorityKeyId)
}
