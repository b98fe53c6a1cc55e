package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A replica is a Reconciler that has started. It owns the parts, and hands each
// what it needs of the others.
type replica struct {
	journal     *journal
	callers     callers
	rules       *rules
	election    *election          // nil: there is none
	certificate *certificateKeeper // nil: the replica provides none
	// handlersAreIn says that HandlersReady has passed.
	handlersAreIn bool

	// rulesUnready points to nil once the gate has let the replica through.
	rulesUnready atomic.Pointer[error]
	// isCalled is what Reconciler.InForce reports.
	isCalled atomic.Bool
}

// newReplica takes the routes that r has now as the replica's version. source may be nil.
func newReplica(r *Reconciler, source source, served discovery.DiscoveryInterface) *replica {
	p := &replica{
		journal:       &journal{logger: diag.Logger(r.WebHook.Logger), onError: r.OnError},
		callers:       callers{client: r.Client, config: r.config(), adopt: r.Adopt, crds: r.CRDs},
		handlersAreIn: r.HandlersReady != nil,
	}
	p.setRulesUnready(errNotRead)
	p.rules = newRules(r.WebHook, p.callers, served, p.journal, p.publishedCAs)
	if lease := r.leaseName(); lease != (types.NamespacedName{}) {
		p.election = newElection(r.Client, lease, p.rules.candidacy(), p.journal)
	}
	if source != nil {
		p.certificate = &certificateKeeper{
			source:      source,
			callers:     p.callers,
			journal:     p.journal,
			keyPlaces:   r.caKeyPlaces(),
			development: r.RestoreOnExit,
			bell:        loop.NewBell(),
		}
	}
	return p
}

// runAndLeave runs until ctx ends, and then for as long as drained blocks.
func (p *replica) runAndLeave(ctx context.Context, drained func()) error {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(working)
	group.Go(func() error { return p.run(running, p.election, nil) })
	if loop.Await(running, ctx.Done()) {
		p.withdraw(running)
		drained()
	}
	stop()
	return group.Wait()
}

// withdraw is for a replica that stops along with its namespace: the leader may be gone already.
func (p *replica) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loop.MaxRetry)
	defer cancel()
	if _, err := p.rules.withdraw(ctx); err != nil {
		p.journal.report(err)
	}
}

// run starts a replica's three loops, each once the one before allows it: the gate,
// the certificate, and the rules while the replica leads. election may be nil. So may
// beforeWriting, which is called once the API server would take the rules.
func (p *replica) run(ctx context.Context, election *election, beforeWriting func(context.Context) error) error {
	gate := newGate(p.rules, election, p.journal, p.handlersAreIn, p.setRulesUnready, p.isCalled.Store)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return gate.keep(ctx) })
	group.Go(func() error {
		if !loop.Await(ctx, gate.vetted) {
			return nil
		}
		if beforeWriting != nil {
			if err := beforeWriting(ctx); err != nil {
				return err
			}
		}
		if p.certificate != nil {
			loaded := make(chan struct{})
			signals := certificateSignals{enforced: gate.passed, loaded: loaded, leaderVersion: election.leaderVersion}
			group.Go(func() error { return p.certificate.keep(ctx, signals) })
			// A replica that cannot be called must neither write rules nor keep the Lease from one that can.
			if !loop.Await(ctx, loaded) {
				return nil
			}
		}
		patience := func(ctx context.Context, hadLeader bool) time.Duration {
			if gate.isStalled() {
				return stalledYieldTime
			}
			return p.patience(ctx, hadLeader)
		}
		return election.campaign(ctx, patience, p.lead)
	})
	return group.Wait()
}

func (p *replica) lead(term context.Context) error {
	if p.certificate != nil {
		p.certificate.setLeading(true)
		defer p.certificate.setLeading(false)
	}
	return p.rules.keep(term)
}

// patience returns how long a replica that is not stalled leaves a free Lease to the others.
func (p *replica) patience(ctx context.Context, hadLeader bool) time.Duration {
	hasRules, differ := p.rules.compare(ctx)
	if !hasRules && !hadLeader { // a first install, where there is nothing to break
		return 0
	}
	if differ || p.callers.wouldPointCRDs(ctx) || p.certificate.status().hasPredecessor {
		return yieldTime
	}
	return 0
}

func (p *replica) publishedCAs() []byte { return p.certificate.status().cas }

func (p *replica) setRulesUnready(reason error) { p.rulesUnready.Store(&reason) }

// ready is Reconciler.Ready, but for the handlers.
func (p *replica) ready() error {
	if reason := *p.rulesUnready.Load(); reason != nil {
		return reason
	}
	switch status := p.certificate.status(); {
	case p.certificate == nil || status.wasTrusted:
		return nil
	case status.serving == nil:
		return errNoCertificate
	}
	return errNotTrusted
}
