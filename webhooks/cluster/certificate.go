package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

var (
	errNoCertificate = errors.New("there is no certificate yet")
	errNotTrusted    = errors.New("the live CA bundles do not trust the certificate yet")
)

// A certificateKeeper runs on every replica that has a source. It serves a certificate
// that the cluster trusts, and has the cluster trust the source's CAs. Each pass reads,
// has decide say what to do, and does that.
type certificateKeeper struct {
	source      source
	callers     callers
	journal     *journal
	keyPlaces   []types.NamespacedName // Secrets where the library's CA may have left its keys
	development bool
	bell        loop.Bell

	passing     sync.Mutex // is held through a pass, and guards the four below
	leading     bool
	droppedKeys bool
	hold        hold
	arrival     arrival

	latest atomic.Pointer[certificateStatus] // only passes write it, and only status reads it
}

// A certificateStatus is what the keeper has come to.
type certificateStatus struct {
	serving *tls.Certificate
	cas     []byte // the source's, in PEM
	// hasPredecessor says that, as the leader, the replica would retire a CA.
	hasPredecessor bool
	// wasTrusted stays set once every bundle has trusted the certificate, for as long as its arrival asks.
	wasTrusted bool
}

// certificateSignals are how one run of a keeper meets the rest of the replica.
type certificateSignals struct {
	// enforced is closed once the rules are. Until then there may be no bundle to ask.
	enforced <-chan struct{}
	// The keeper closes loaded once it has something to serve and to publish.
	loaded chan struct{}
	// leaderVersion returns "" if no leader names one.
	leaderVersion func() string
}

// status is safe for any goroutine. k may be nil.
func (k *certificateKeeper) status() certificateStatus {
	if k == nil {
		return certificateStatus{}
	}
	return *cmp.Or(k.latest.Load(), &certificateStatus{})
}

// setLeading returns once no pass is writing in the other role.
func (k *certificateKeeper) setLeading(leading bool) {
	k.passing.Lock()
	defer k.passing.Unlock()
	k.leading = leading
	k.bell.Ring()
}

func (k *certificateKeeper) keep(ctx context.Context, signals certificateSignals) error {
	watchEnforced := func(ctx context.Context, wake func(), _ func(error)) {
		if loop.Await(ctx, signals.enforced) {
			wake()
		}
	}
	return loop.Loop{
		Pass:    func(ctx context.Context) (loop.Result, error) { return k.pass(ctx, signals) },
		Watches: append(k.callers.watches(), k.source.watch, watchEnforced),
		Bell:    k.bell,
		MaxHold: k.source.settleTime(),
		Logger:  k.journal.logger,
		Report:  k.journal.report,
	}.Run(ctx)
}

func (k *certificateKeeper) pass(ctx context.Context, signals certificateSignals) (loop.Result, error) {
	k.passing.Lock()
	defer k.passing.Unlock()
	enforced := happened(signals.enforced) // before the bundles are read, so that they are those of the rules
	s, err := k.read(ctx)
	if err != nil {
		return loop.Result{}, err
	}
	s.leaderHasVersion = signals.leaderVersion() != ""

	d := decide(s)

	k.hold = d.hold
	k.serve(s.offered, d)
	announce(signals.loaded)
	result, writeErr := k.publish(ctx, s, d)
	dropErr := k.dropKeys(ctx, s.offered, d)
	// This comes after publish, which forgets the bundle of a CRD that it cannot write yet.
	k.arrival = k.arrival.after(s, d)
	switch from := k.arrival.trustedFrom(s.settleTime); {
	case from.After(s.now):
		result.Due = loop.Earlier(result.Due, from)
	case enforced && !from.IsZero():
		status := k.status()
		status.wasTrusted = true
		k.latest.Store(&status)
	}
	return result, errors.Join(s.live.err, writeErr, dropErr)
}

// read takes the bundles before the source, and publish writes them only if they have
// not changed since. So no replica can bring back a CA that has been retired.
func (k *certificateKeeper) read(ctx context.Context) (situation, error) {
	s := situation{
		live:        k.callers.readBundles(ctx),
		serving:     k.status().serving,
		hold:        k.hold,
		settleTime:  k.source.settleTime(),
		leading:     k.leading,
		development: k.development,
	}
	settled := func(cas bundle.Bundle) bool { return s.hold.hasLasted(s.settleTime, cas, s.live, time.Now()) }
	offered, err := k.source.load(ctx, s.live.union(), settled)
	_, isUnusable := errors.AsType[unusable](err)
	if s.serving == nil && (isUnusable || apierrors.IsInvalid(err)) {
		err = loop.Fatal(err)
	}
	s.offered = offered
	s.now = time.Now()
	return s, err
}

func (k *certificateKeeper) serve(offered credentials, d decision) {
	before := k.status()
	k.latest.Store(&certificateStatus{
		serving:        d.serve,
		cas:            offered.cas.PEM(),
		hasPredecessor: d.hasPredecessor,
		wasTrusted:     before.wasTrusted,
	})
	if before.serving == nil || !before.serving.Leaf.Equal(d.serve.Leaf) {
		k.journal.logger.WithField("expires", d.serve.Leaf.NotAfter).Info("serving a new certificate")
	}
}

func (k *certificateKeeper) publish(ctx context.Context, s situation, d decision) (loop.Result, error) {
	if !d.publish {
		return loop.Result{Due: d.due}, nil
	}
	wrote, lost, err := s.live.write(ctx, func(text []byte) []byte { return s.offered.bundleFor(text, d.retire) })
	result := loop.Result{Wrote: wrote, Due: d.due}
	if wrote || lost {
		result.Due = loop.Earlier(d.due, s.now.Add(loop.MinRetry))
	}
	return result, err
}

// dropKeys deletes the keys of the library's CA, once an external one has replaced it.
func (k *certificateKeeper) dropKeys(ctx context.Context, offered credentials, d decision) error {
	if !d.retire || !offered.external || k.droppedKeys {
		return nil
	}
	err := dropCAKeys(ctx, k.callers.client, k.keyPlaces, offered.cas)
	// A replica with Files can do without the right to a Secret.
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	k.droppedKeys = true
	if err != nil && d.hasPredecessor {
		k.journal.logger.WithError(err).
			Warn("the library's CA is retired, but its key may still be stored: delete ca.key from its Secret")
	}
	return nil
}
