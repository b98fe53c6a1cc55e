package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

var (
	errNoCertificate = errors.New("there is no certificate yet")
	errNotTrusted    = errors.New("the live CA bundles do not trust the certificate yet")
)

const (
	// recheck is how often a replica that waits for another looks again.
	recheck = 500 * time.Millisecond
	// retireDelay is how long replicas get to change from the library's CA to an external one.
	retireDelay = time.Minute
)

// A certificateKeeper is every replica's part of a Reconciler with a source. It serves a
// certificate that the cluster trusts, and has the cluster trust the source's CAs.
type certificateKeeper struct {
	*gate
	source source
	loaded chan struct{} // closed once there is something to serve and to publish

	passing     sync.Mutex
	leading     bool
	droppedKeys bool
	// Every bundle has had heldCAs since heldSince.
	heldCAs   bundle.Bundle
	heldSince time.Time
}

// setLeading returns once no pass is writing in the other role.
func (k *certificateKeeper) setLeading(leading bool) {
	k.passing.Lock()
	defer k.passing.Unlock()
	k.leading = leading
	k.certificateBell.Ring()
}

func (k *certificateKeeper) keep(ctx context.Context) error {
	return loop.Loop{
		Pass: k.pass, Watches: append(k.watches(), k.source.watch), Bell: k.certificateBell,
		MaxHold: k.source.settleTime(), Logger: k.logger(), Report: k.report,
	}.Run(ctx)
}

// pass reads the bundles before the source, and writes them only if they have not
// changed since. So no replica can bring back a CA that has been retired.
func (k *certificateKeeper) pass(ctx context.Context) (result loop.Result, err error) {
	k.passing.Lock()
	defer k.passing.Unlock()
	enforced := happened(k.enforced)
	live := k.readBundles(ctx)
	heldFor := func(d time.Duration, cas bundle.Bundle) bool {
		return !k.heldSince.IsZero() && time.Since(k.heldSince) >= d && k.heldCAs.Has(cas) && live.all(func(b bundle.Bundle) bool { return b.Has(cas) })
	}
	settled := func(cas bundle.Bundle) bool { return heldFor(k.source.settleTime(), cas) }
	c, err := k.source.load(ctx, bundle.Bundle{}.With(slices.Concat(live.bundles()...)...), settled)
	if err != nil {
		if _, ok := errors.AsType[unusable](err); k.serving.Load() == nil && (ok || apierrors.IsInvalid(err)) {
			err = loop.Fatal(err)
		}
		return result, err
	}
	now := time.Now()
	trusted := func(pair *tls.Certificate) bool {
		return live.all(func(b bundle.Bundle) bool { return b.Verify(pair, "", now) == nil })
	}
	if !trusted(c.pair) || !live.all(func(b bundle.Bundle) bool { return b.Has(c.cas) }) {
		k.heldSince = time.Time{}
	} else if k.heldSince.IsZero() || !k.heldCAs.Has(c.cas) {
		k.heldCAs, k.heldSince = c.cas, now
	}

	// A certificate from another CA waits until API servers have caught up with
	// the bundle, unless the one that is served is no better.
	current := k.serving.Load()
	if current == nil || sameIssuer(current, c.pair) || settled(c.cas) || now.After(current.Leaf.NotAfter) ||
		live.err == nil && !trusted(current) {
		k.serve(c.pair)
	}
	hasPredecessor := slices.ContainsFunc(live.bundles(), func(b bundle.Bundle) bool { return len(c.predecessors(b)) > 0 })
	k.wouldRetireCAs.Store(hasPredecessor)
	k.publishedCAs.Store(new(c.cas.PEM()))
	announce(k.loaded)

	// A leader of the first release would take another source's CA out again at once.
	leaderVersion, _ := k.election.leader()
	withhold := hasPredecessor && !k.leading && leaderVersion == ""
	// A development run retires nothing: the installed replicas come back after it.
	retire := k.leading && !k.RestoreOnExit && (!c.external || heldFor(retireDelay, c.cas))
	var lost bool
	if !withhold {
		result.Wrote, lost, err = live.write(ctx, func(text []byte) []byte { return c.bundleFor(text, retire) })
	}
	if retire && c.external && !k.droppedKeys {
		// A replica with Files can do without the right to a Secret.
		failure := k.dropCAKeys(ctx, c.cas)
		if k.droppedKeys = failure == nil || apierrors.IsForbidden(failure); !k.droppedKeys {
			err = errors.Join(err, failure)
		} else if failure != nil && hasPredecessor {
			k.logger().WithError(failure).Warn("the library's CA is retired, but its key may still be stored: delete ca.key from its Secret")
		}
	}
	// Until the rules are enforced, there may be no bundle to ask.
	if enforced && trusted(k.serving.Load()) {
		k.certificateReady.Store(true)
	}

	result.Due = c.due
	if withhold {
		result.Due = loop.Earlier(result.Due, now.Add(recheck))
	}
	for _, wait := range [...]time.Duration{k.source.settleTime(), retireDelay} {
		if over := k.heldSince.Add(wait); over.After(now) {
			result.Due = loop.Earlier(result.Due, over)
		}
	}
	if result.Wrote || lost {
		result.Due = loop.Earlier(result.Due, now.Add(loop.MinRetry))
	}
	return result, errors.Join(live.err, err)
}

func (k *certificateKeeper) serve(pair *tls.Certificate) {
	if old := k.serving.Swap(pair); old == nil || !old.Leaf.Equal(pair.Leaf) {
		k.logger().WithField("expires", pair.Leaf.NotAfter).Info("serving a new certificate")
	}
}

func sameIssuer(a, b *tls.Certificate) bool {
	return bytes.Equal(a.Leaf.RawIssuer, b.Leaf.RawIssuer) && bytes.Equal(a.Leaf.AuthorityKeyId, b.Leaf.AuthorityKeyId) &&
		(len(a.Leaf.AuthorityKeyId) > 0 || a.Leaf.Equal(b.Leaf)) // self-signed ones may share a name
}
