package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/internal/bundle"
)

var (
	errNoCertificate = errors.New("there is no certificate yet")
	errNoEntries     = errors.New("the webhook's configurations have no entries yet")
	errNotTrusted    = errors.New("the live CA bundles do not trust the certificate yet")
)

// recheck is how often to look for what no watch reports: a change of leader.
const recheck = 500 * time.Millisecond

// trust is every replica's part of a Reconciler. It serves a certificate that
// the cluster trusts, and has the cluster trust the source's CAs.
type trust struct {
	*Reconciler
	source        source
	election      *election // may be nil
	expectEntries bool
	started       time.Time

	passing sync.Mutex
	leading bool

	serving   atomic.Pointer[tls.Certificate]
	published atomic.Pointer[[]byte]
	unready   atomic.Pointer[error]
	loaded    chan struct{} // closed once serving and published are set

	// Every holder has had heldCAs since heldSince.
	heldCAs   bundle.Bundle
	heldSince time.Time
}

func newTrust(r *Reconciler, s source, e *election, expectEntries bool) *trust {
	t := &trust{Reconciler: r, source: s, election: e, expectEntries: expectEntries, started: time.Now(), loaded: make(chan struct{})}
	t.unready.Store(&errNoCertificate)
	return t
}

// lead waits for a certificate, and reports false if ctx ends first.
func (t *trust) lead(ctx context.Context) bool {
	t.setLeading(true)
	return await(ctx, t.loaded)
}

// follow returns once no pass is writing as the leader. t may be nil.
func (t *trust) follow() {
	if t != nil {
		t.setLeading(false)
	}
}

func (t *trust) setLeading(leading bool) {
	t.passing.Lock()
	defer t.passing.Unlock()
	t.leading = leading
}

func (t *trust) keep(ctx context.Context) error {
	return loop{
		pass: t.pass, watches: append(t.watches(), t.source.watch),
		maxHold: t.source.settleTime(), logger: t.logger(), report: t.report,
	}.run(ctx)
}

// pass reads the holders before the source, and writes them only if they have not
// changed since. So no replica can put an older bundle over a newer one.
func (t *trust) pass(ctx context.Context) (result passResult, err error) {
	t.passing.Lock()
	defer t.passing.Unlock()
	readOnly := t.RestoreOnExit && !t.leading
	h := t.readHolders(ctx)
	settled := func(cas bundle.Bundle) bool {
		return !t.heldSince.IsZero() && time.Since(t.heldSince) >= t.source.settleTime() && t.heldCAs.Has(cas) &&
			h.all(func(b bundle.Bundle) bool { return b.Has(cas) })
	}
	c, err := t.source.load(ctx, h.union(), settled, readOnly)
	if err != nil && readOnly { // the leader has yet to issue one for this host
		return passResult{due: time.Now().Add(recheck)}, nil
	}
	if err != nil {
		if _, ok := errors.AsType[unusable](err); t.serving.Load() == nil && (ok || apierrors.IsInvalid(err)) {
			err = fatal{err}
		}
		return result, err
	}
	now := time.Now()
	trusted := func(pair *tls.Certificate) bool {
		return h.all(func(b bundle.Bundle) bool { return b.Verify(pair, "", now) == nil })
	}
	if !trusted(c.pair) || !h.all(func(b bundle.Bundle) bool { return b.Has(c.cas) }) {
		t.heldSince = time.Time{}
	} else if t.heldSince.IsZero() || !t.heldCAs.Has(c.cas) {
		t.heldCAs, t.heldSince = c.cas, now
	}

	// A certificate from another CA waits until API servers have caught up with
	// the bundle, unless the one that is served is no better.
	current := t.serving.Load()
	if current == nil || sameIssuer(current, c.pair) || settled(c.cas) || now.After(current.Leaf.NotAfter) ||
		h.err == nil && !trusted(current) {
		t.serve(c.pair)
	}
	if t.published.Swap(new(c.cas.PEM())) == nil {
		close(t.loaded)
	}
	t.updateReadiness(h, trusted(t.serving.Load()))

	// Replicas on the library's own CA would take an external one out again at once.
	withhold := readOnly || c.external && !t.leading && t.election != nil && slices.ContainsFunc(h.union(), bundle.IsOwnCA)
	var lost bool
	if result.due = c.due; !withhold {
		result.wrote, lost, err = h.write(ctx, func(text []byte) []byte { return c.bundleFor(text, now) })
	}
	if withhold && t.heldSince.IsZero() || readOnly || *t.unready.Load() != nil {
		result.due = earlier(result.due, now.Add(recheck))
	}
	if settles := t.heldSince.Add(t.source.settleTime()); settles.After(now) {
		result.due = earlier(result.due, settles)
	}
	if result.wrote || lost {
		result.due = earlier(result.due, now.Add(minRetry))
	}
	return result, errors.Join(h.err, err)
}

func (t *trust) serve(pair *tls.Certificate) {
	if old := t.serving.Swap(pair); old == nil || !old.Leaf.Equal(pair.Leaf) {
		t.logger().WithField("expires", pair.Leaf.NotAfter).Info("serving a new certificate")
	}
}

func sameIssuer(a, b *tls.Certificate) bool {
	return bytes.Equal(a.Leaf.RawIssuer, b.Leaf.RawIssuer) && bytes.Equal(a.Leaf.AuthorityKeyId, b.Leaf.AuthorityKeyId) &&
		(len(a.Leaf.AuthorityKeyId) > 0 || a.Leaf.Equal(b.Leaf)) // self-signed ones may share a name
}

func (t *trust) updateReadiness(h *holders, trusted bool) {
	switch {
	case *t.unready.Load() == nil:
	case !trusted:
		t.unready.Store(&errNotTrusted)
	// A leader of the version before may have none to write, and stays until this one is ready.
	case t.expectEntries && len(h.bundles) == 0 && (t.election == nil || !t.election.othersLead.Load() || time.Since(t.started) < headStart):
		t.unready.Store(&errNoEntries)
	default:
		t.unready.Store(new(error))
	}
}

func (c credentials) bundleFor(current []byte, now time.Time) []byte {
	if !c.external {
		return c.cas.PEM()
	}
	if live := bundle.Parse(current); !live.Has(c.cas) {
		return live.With(c.cas...).Unexpired(now).PEM()
	}
	return current
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
