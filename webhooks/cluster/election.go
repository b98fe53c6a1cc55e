package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/pkg/errors"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
)

const (
	leaseDuration = 10 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = time.Second

	// yieldTime is how long a replica that would change the rules leaves a free Lease to
	// others. A candidate tries every 2.2 retry periods at the longest.
	yieldTime = 3 * retryPeriod
	// stalledYieldTime is the same for a replica that cannot answer the live rules. Another may
	// find the Lease expired two tries later, wait its yieldTime, and then need one more try.
	stalledYieldTime = 10 * retryPeriod

	// versionMark leads the version of the routes in a holder's identity. It is a stored format.
	versionMark = "_routes-"
)

// A patience returns how long a replica leaves a free Lease to the others. hadLeader
// says whether anyone has held the Lease before.
type patience func(ctx context.Context, hadLeader bool) time.Duration

// An election is client-go's, with one more rule: a replica that would change
// the rules leaves a free Lease to the others at first. So in a rollout the Lease
// stays with the old version while any of it runs, and new rules never reach a
// replica that does not know them. A replica that is stalled waits longer still, since
// its rules could turn a ready replica of a third version unready.
//
// It stands in for the Lease client, and only the elector's goroutine uses that.
// Its other methods say if they are safe for any goroutine.
type election struct {
	typedcoordinationv1.LeaseInterface
	lease     object[*coordinationv1.Lease]
	identity  string
	candidacy string // the end of identity
	journal   *journal
	patience  patience

	holder, resourceVersion string    // as last seen
	freeSince               time.Time // zero: not known to be free
	created, wasHeld        bool
	seenHolder              atomic.Pointer[string]
	holderChanged           loop.Bell
}

// newElection takes the candidacy of the replica's rules.
func newElection(client Client, name types.NamespacedName, candidacy string, j *journal) *election {
	host, _ := os.Hostname() // for people to read
	leases := client.CoordinationV1().Leases(name.Namespace)
	return &election{
		LeaseInterface: leases,
		lease: object[*coordinationv1.Lease]{
			api: leases, resource: coordinationv1.Resource("leases"), namespace: name.Namespace, name: name.Name,
		},
		identity:      host + "_" + rand.Text() + versionMark + candidacy,
		candidacy:     candidacy,
		journal:       j,
		holderChanged: loop.NewBell(),
	}
}

// campaign runs lead whenever this replica holds the Lease, until ctx ends. With a
// nil e the replica always leads.
func (e *election) campaign(ctx context.Context, p patience, lead func(context.Context) error) (err error) {
	if e == nil {
		return lead(ctx)
	}
	e.patience = p
	for ctx.Err() == nil && err == nil {
		err = e.term(ctx, lead)
	}
	return err
}

// term gives the Lease up only after lead has returned.
func (e *election) term(ctx context.Context, lead func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.lease.namespace, Name: e.lease.name},
			Client:     e,
			LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity},
		},
		LeaseDuration:   leaseDuration,
		RenewDeadline:   renewDeadline,
		RetryPeriod:     retryPeriod,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return errors.Wrap(err, "start the election")
	}
	// The elector's errors are reported by observe. client-go v0.33 ignores this logger, and tells klog too.
	running, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(running)
	}()
	defer func() {
		stop()
		<-stopped
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		e.journal.logger.Infof("leading, as the holder of %s", e.lease)
		leading, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(term, cancel)()
		return lead(leading)
	}
}

func (e *election) Leases(string) typedcoordinationv1.LeaseInterface { return e }

func (e *election) Get(ctx context.Context, name string, o metav1.GetOptions) (*coordinationv1.Lease, error) {
	lease, err := e.LeaseInterface.Get(ctx, name, o)
	return e.observe(ctx, "get", lease, err)
}

// Create is a PUT, because RBAC can restrict that by name, and a POST not. With
// no resource version it cannot replace a Lease that exists.
func (e *election) Create(
	ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions,
) (*coordinationv1.Lease, error) {
	e.holder = ""
	lease, err := e.Update(ctx, lease, metav1.UpdateOptions{})
	e.created = e.created || err == nil
	return lease, err
}

func (e *election) Update(
	ctx context.Context, lease *coordinationv1.Lease, o metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	if holderOf(lease) == e.identity && e.holder != e.identity {
		e.freeSince = cmp.Or(e.freeSince, time.Now())
		if time.Since(e.freeSince) < e.patience(ctx, e.wasHeld) {
			return nil, errors.New("replicas that answer the live rules go first")
		}
	}
	lease, err := e.LeaseInterface.Update(ctx, lease, o)
	return e.observe(ctx, "update", lease, err)
}

func (e *election) observe(
	ctx context.Context, verb string, lease *coordinationv1.Lease, err error,
) (*coordinationv1.Lease, error) {
	if err != nil {
		// Invalid is how the loser of a race to create the Lease is told.
		expected := lostRace(err) || apierrors.IsInvalid(err) || verb == "get" && apierrors.IsNotFound(err)
		if !expected && ctx.Err() == nil {
			e.journal.report(e.lease.wrap(verb, err))
		}
		return nil, err
	}
	if holder := holderOf(lease); holder != e.holder && holder != "" && holder != e.identity {
		e.journal.logger.WithField("leader", holder).Infof("another replica holds %s, and writes the rules", e.lease)
	}
	if lease.ResourceVersion != e.resourceVersion {
		e.freeSince = time.Time{}
	}
	e.holder = holderOf(lease)
	e.resourceVersion = lease.ResourceVersion
	e.wasHeld = lease.Spec.RenewTime != nil
	if last := e.seenHolder.Swap(new(e.holder)); last == nil || *last != e.holder {
		e.holderChanged.Ring()
	}
	return lease, nil
}

// leaderVersion returns the candidacy of the Lease's holder, as last seen. The first
// release names none. It is safe for any goroutine, and e may be nil.
func (e *election) leaderVersion() string {
	if e == nil || e.seenHolder.Load() == nil {
		return ""
	}
	return candidacyOf(*e.seenHolder.Load())
}

// A renewal is who held the Lease, and when that holder last wrote it.
type renewal struct {
	holder string
	at     time.Time
}

// follows reports whether one holder has renewed in between. It compares no two machines' clocks.
func (r renewal) follows(before renewal) bool {
	return r.holder != "" && r.holder == before.holder && !r.at.Equal(before.at)
}

// rivalsRenewal returns the zero value unless another version holds the Lease. It asks
// afresh, and is safe for any goroutine. e may be nil.
func (e *election) rivalsRenewal(ctx context.Context) (renewal, error) {
	if e == nil {
		return renewal{}, nil
	}
	lease, err := e.lease.get(ctx)
	if err != nil {
		return renewal{}, ignoreNotFound(err)
	}
	holder := holderOf(lease)
	if holder == "" || candidacyOf(holder) == e.candidacy || lease.Spec.RenewTime == nil {
		return renewal{}, nil
	}
	return renewal{holder, lease.Spec.RenewTime.Time}, nil
}

func candidacyOf(identity string) string {
	_, candidacy, _ := strings.Cut(identity, versionMark)
	return candidacy
}

// isHeldByAnother asks afresh, and is safe for any goroutine. e may be nil.
func (e *election) isHeldByAnother(ctx context.Context) bool {
	if e == nil {
		return false
	}
	lease, err := e.lease.get(ctx)
	return err == nil && holderOf(lease) != "" && holderOf(lease) != e.identity
}

func holderOf(lease *coordinationv1.Lease) string {
	return *cmp.Or(lease.Spec.HolderIdentity, new(string))
}
