package cluster

import (
	"cmp"
	"context"
	"slices"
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
	*rules
	election *election         // nil: there is none
	handover *rollout.Handover // nil: no other version's rules are answered

	// vetted is closed once the API server would take the rules. Until then the
	// replica writes nothing. enforced is closed after it.
	vetted, enforced chan struct{}
	// certificateBell wakes the certificate's loop.
	certificateBell loop.Bell
}

func newGate(r *rules, e *election) *gate {
	g := &gate{rules: r, election: e, vetted: make(chan struct{}), enforced: make(chan struct{}), certificateBell: loop.NewBell()}
	if e != nil && r.Adopt == nil {
		g.handover = &rollout.Handover{Mux: mounts.Of(r.WebHook)}
	}
	return g
}

func (g *gate) keep(ctx context.Context) error {
	var bell loop.Bell
	if g.election != nil {
		bell = g.election.holderChanged
	}
	return loop.Loop{Watches: g.watches(), Bell: bell, Changed: g.WebHook.Changed, Report: g.report, Pass: func(ctx context.Context) (loop.Result, error) {
		for _, path := range registration.AwaitedPaths(g.WebHook.Paths()) {
			g.warnOnce("path", path, "the path has a policy, but no handler yet: check its spelling")
		}
		if happened(g.enforced) && g.handover == nil {
			return loop.Result{}, nil
		}
		due, err := g.pass(ctx)
		if err != nil && !happened(g.enforced) {
			g.rulesUnready.Store(&err)
		}
		return loop.Result{Due: due}, err
	}}.Run(ctx)
}

func (g *gate) pass(ctx context.Context) (due time.Time, err error) {
	w, err := g.wanted(ctx)
	if !happened(g.enforced) {
		if err = dryRun(ctx, w, err); err != nil {
			return due, err
		}
		announce(g.vetted)
	}
	var live []*registration.Configuration
	if err == nil {
		live, err = readAll(ctx, w.goals)
	}
	if err == nil && g.handover != nil && !happened(g.enforced) {
		err = g.checkRegistered(w, live)
	}
	if err == nil && g.handover != nil {
		if due, err = g.follow(ctx, g.handover, live, w.set); err != nil {
			g.rulesUnready.Store(&err)
		}
	}
	switch {
	case err != nil:
	case happened(g.enforced) || g.inForce(w, live) || g.awaitsItsTurn(w):
		g.rulesUnready.Store(new(error))
		if !happened(g.enforced) {
			close(g.enforced)
			g.certificateBell.Ring()
		}
	default:
		g.rulesUnready.Store(&errNoEntries)
	}
	if g.handover.Active() {
		due = loop.Earlier(due, w.due)
	}
	return due, err
}

// checkRegistered fails while a live entry calls a handler that is yet to come: one
// that this version registers late, or any if there is none so far.
func (g *gate) checkRegistered(w wanted, live []*registration.Configuration) error {
	paths := g.WebHook.Paths()
	none := g.HandlersReady == nil && !slices.ContainsFunc(paths, func(p webhooks.PathInfo) bool { return p.Routes != nil })
	for _, c := range live {
		for _, e := range c.Webhooks {
			path := pathBelow(e.ClientConfig, g.Config.URL)
			if (none || c.Annotations[versionAnnotation] == g.version) && g.config().IsCalledBy(e) && !registration.Decides(infoAt(paths, path)) && !w.set.Keep(path) {
				return errors.Errorf("the live rules call %s, which has no handler yet: register it, or say with Options.Ready that none is to come", path)
			}
		}
	}
	return nil
}

// dryRun has the API server judge the rules. It alone compiles their CEL.
func dryRun(ctx context.Context, w wanted, buildErr error) error {
	if errors.Is(buildErr, catalog.ErrUnavailable) {
		return buildErr
	} else if buildErr != nil {
		return loop.Fatal(buildErr)
	}
	goals := slices.Clone(w.goals)
	for i := range goals {
		goals[i].dryRun = []string{metav1.DryRunAll}
	}
	_, _, err := reach(ctx, goals)
	if errors.Is(err, errTaken) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
		return loop.Fatal(err)
	}
	return cmp.Or(err, w.adoption.checkFound())
}

// inForce reports whether each type that needs entries has this version's.
func (g *gate) inForce(w wanted, live []*registration.Configuration) bool {
	return w.eachTypeHas(func(goal int) bool {
		return (g.Adopt != nil || live[goal].Annotations[versionAnnotation] == g.version) && slices.ContainsFunc(live[goal].Webhooks, g.config().IsCalledBy)
	})
}

// awaitsItsTurn reports whether another version leads, which a rollout stops only
// once this replica is ready. Adopted entries have to be there already, if only
// parked, since no leader can add them.
func (g *gate) awaitsItsTurn(w wanted) bool {
	version, held := g.election.leader()
	return held && version != g.candidacy() && (g.Adopt == nil || w.eachTypeHas(func(goal int) bool { return len(w.adoption.entries[goal]) > 0 }))
}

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
