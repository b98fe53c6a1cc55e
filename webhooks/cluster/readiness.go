package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/catalog"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/rollout"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

var (
	errNotRead   = errors.New("the reconciler has not read the live rules yet")
	errNoEntries = errors.New("the webhook's configurations have no entries for this version yet")
)

// A gate holds a replica back until its checks are enforced, or will be once it
// leads, and for as long as it cannot answer the live rules.
type gate struct {
	rules    *rules
	election *election         // nil: there is none
	handover *rollout.Handover // nil: no other version's rules are answered
	journal  *journal
	// handlersAreIn says that the program has vouched for its handlers, even if it has none.
	handlersAreIn bool
	// setUnready is told why the replica is held back, or nil.
	setUnready func(reason error)
	// setCalled is told whether each type that needs entries has some, of any version.
	setCalled func(bool)

	// vetted is closed once the API server would take the rules. Until then the
	// replica writes nothing.
	vetted chan struct{}
	// passed is closed once the rules are in force, or will be when this replica leads.
	passed chan struct{}

	// emptySince is when the configurations were first seen to have no entries.
	emptySince time.Time
	// rival is what the pass before saw of another version's leader, if it had only that to wait for.
	rival   renewal
	stalled atomic.Bool // only passes write it, and only isStalled reads it
}

func newGate(
	r *rules, e *election, j *journal, handlersAreIn bool, setUnready func(error), setCalled func(bool),
) *gate {
	g := &gate{
		rules:         r,
		election:      e,
		journal:       j,
		handlersAreIn: handlersAreIn,
		setUnready:    setUnready,
		setCalled:     setCalled,
		vetted:        make(chan struct{}),
		passed:        make(chan struct{}),
	}
	if e != nil && r.callers.adopt == nil {
		g.handover = &rollout.Handover{Mux: mounts.Of(r.wh)}
	}
	return g
}

func (g *gate) keep(ctx context.Context) error {
	l := loop.Loop{Pass: g.pass, Watches: g.rules.callers.watches(), Changed: g.rules.wh.Changed, Report: g.journal.report}
	if g.election != nil {
		l.Bell = g.election.holderChanged
	}
	return l.Run(ctx)
}

func (g *gate) pass(ctx context.Context) (loop.Result, error) {
	for _, path := range registration.AwaitedPaths(g.rules.wh.Paths()) {
		g.journal.warnOnce("path", path, "the path has a policy, but no handler yet: check its spelling")
	}
	rivalBefore := g.rival
	g.rival = renewal{}
	w, live, err := g.read(ctx)
	if err != nil {
		if !happened(g.passed) { // a replica that is ready stays so without the API server
			g.setUnready(err)
			g.setCalled(false)
		}
		return loop.Result{}, err
	}
	g.setCalled(w.eachTypeHas(func(goal int) bool { return g.callsWebHook(live[goal]) }))
	due, conflict := g.answerLiveRules(ctx, w, live)
	g.stalled.Store(conflict != nil)
	if conflict != nil {
		g.setUnready(conflict)
		return loop.Result{Due: due}, conflict
	}
	passes := happened(g.passed) || g.inForce(w, live)
	if !passes && mayAwaitItsTurn(w) {
		// A rollout stops the version that leads only once this replica is ready. But a leader that
		// has died still holds the Lease, and keeps no rules in force. So it has to be seen to renew.
		g.rival, err = g.election.rivalsRenewal(ctx)
		passes = !g.mayHaveBeenEmptied(w, live) && g.rival.follows(rivalBefore)
	}
	if passes {
		g.setUnready(nil)
		announce(g.passed)
		return loop.Result{Due: due}, nil
	}
	g.setUnready(errNoEntries)
	if g.rival.holder != "" {
		due = loop.Earlier(due, time.Now().Add(recheck))
	}
	return loop.Result{Due: due}, err
}

// isStalled reports whether the replica cannot answer the live rules. It is safe for any goroutine.
func (g *gate) isStalled() bool { return g.stalled.Load() }

// read returns what the replica wants, and the configuration of each of its goals.
func (g *gate) read(ctx context.Context) (wanted, []*registration.Configuration, error) {
	w, err := g.rules.wanted(ctx)
	if err != nil {
		if !happened(g.passed) && !errors.Is(err, catalog.ErrUnavailable) {
			err = loop.Fatal(err)
		}
		return w, nil, err
	}
	if !happened(g.passed) {
		if err := dryRun(ctx, w); err != nil {
			return w, nil, err
		}
		announce(g.vetted)
	}
	live, err := readAll(ctx, w.goals)
	return w, live, err
}

// dryRun has the API server judge the rules. It alone compiles their CEL.
func dryRun(ctx context.Context, w wanted) error {
	goals := slices.Clone(w.goals)
	for i := range goals {
		goals[i].dryRun = []string{metav1.DryRunAll}
	}
	_, _, err := reach(ctx, goals)
	refused := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	if refused || errors.Is(err, errTaken) {
		return loop.Fatal(err)
	}
	return cmp.Or(err, w.adoption.checkFound())
}

// answerLiveRules has the mux answer what another version has written, and says why if it cannot.
func (g *gate) answerLiveRules(
	ctx context.Context, w wanted, live []*registration.Configuration,
) (due time.Time, conflict error) {
	if g.handover == nil {
		return due, nil
	}
	if !happened(g.passed) {
		conflict = g.checkRegistered(w, live)
	}
	if conflict == nil {
		due, conflict = g.rules.follow(ctx, g.handover, live, w)
	}
	if g.handover.Active() {
		due = loop.Earlier(due, w.due)
	}
	return due, conflict
}

// checkRegistered fails while a live entry calls a handler that is yet to come: one
// that this version registers late, or any if there is none so far.
func (g *gate) checkRegistered(w wanted, live []*registration.Configuration) error {
	config := g.rules.callers.config
	paths := g.rules.wh.Paths()
	hasHandlers := g.handlersAreIn || slices.ContainsFunc(paths, func(p webhooks.PathInfo) bool { return p.Routes != nil })
	for _, c := range live {
		if hasHandlers && !g.rules.wrote(c) {
			continue
		}
		record := appliedIn(c)
		for _, e := range c.Webhooks {
			path := pathBelow(e.ClientConfig, config.URL)
			isAnswered := registration.Decides(infoAt(paths, path)) || w.spare.mayStayWithoutRoute(e.Name, path, record)
			if config.IsCalledBy(e) && !isAnswered {
				return errors.Errorf("the live rules call %s, which has no handler yet: "+
					"register it, or say with Options.Ready that none is to come", path)
			}
		}
	}
	return nil
}

// inForce reports whether each type that needs entries has this version's.
func (g *gate) inForce(w wanted, live []*registration.Configuration) bool {
	return w.eachTypeHas(func(goal int) bool {
		isCurrent := w.adoption != nil || g.rules.wrote(live[goal])
		return isCurrent && g.callsWebHook(live[goal])
	})
}

func (g *gate) callsWebHook(c *registration.Configuration) bool {
	return slices.ContainsFunc(c.Webhooks, g.rules.callers.config.IsCalledBy)
}

// mayAwaitItsTurn reports whether the replica's checks would be enforced once it led.
// Adopted entries have to be there already, if only parked, since no leader can add them.
func mayAwaitItsTurn(w wanted) bool {
	return w.adoption == nil || w.eachTypeHas(func(goal int) bool { return len(w.adoption.entriesByGoal[goal]) > 0 })
}

// mayHaveBeenEmptied reports whether the configurations are empty, and no living leader is known
// to want them so. A leader refills them at once, unless it has no routes or other configurations.
// That is taken to be so once they have been empty for longer than a dead leader's Lease lasts.
func (g *gate) mayHaveBeenEmptied(w wanted, live []*registration.Configuration) bool {
	hasEntries := func(c *registration.Configuration) bool { return len(c.Webhooks) > 0 }
	if w.adoption != nil || slices.ContainsFunc(live, hasEntries) {
		g.emptySince = time.Time{}
		return false
	}
	if g.emptySince.IsZero() {
		g.emptySince = time.Now()
	}
	return time.Since(g.emptySince) < leaseDuration
}

// announce closes event, unless it is closed. Only one goroutine may announce an event.
func announce(event chan struct{}) {
	if !happened(event) {
		close(event)
	}
}

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
