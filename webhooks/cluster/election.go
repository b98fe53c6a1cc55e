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
	"github.com/sirupsen/logrus"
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
	leaseDuration, renewDeadline, retryPeriod = 10 * time.Second, 7 * time.Second, time.Second

	// A candidate tries every 2.2 retry periods at the longest.
	headStart = 3 * retryPeriod

	// versionMark leads the version of the routes in a holder's identity. It is a stored format.
	versionMark = "_routes-"
)

// An election is client-go's, with one more rule: a replica that would change
// the rules leaves a free Lease to the others at first. So in a rollout the Lease
// stays with the old version while any of it runs, and new rules never reach a
// replica that does not know them.
//
// It stands in for the Lease client, and only the elector's goroutine uses that.
// Others may call leader.
type election struct {
	typedcoordinationv1.LeaseInterface
	lease       object[*coordinationv1.Lease]
	identity    string
	wouldChange func(ctx context.Context, hadLeader bool) bool
	logger      logrus.FieldLogger
	report      func(error)

	holder, version  string    // as last seen
	freeSince        time.Time // zero: not known to be free
	created, wasHeld bool
	seenHolder       atomic.Pointer[string]
	holderChanged    loop.Bell
}

// newElection returns nil if there is to be none.
func newElection(r *rules) *election {
	name := r.Lease
	if name == (types.NamespacedName{}) && r.Secret != nil {
		name.Namespace, name.Name = r.secretName()
	} else if name == (types.NamespacedName{}) && r.Files != nil {
		name.Namespace, name.Name = r.Config.Service.Namespace, r.Config.Service.Name
	}
	if name == (types.NamespacedName{}) {
		return nil
	}
	host, _ := os.Hostname() // for people to read
	client := r.Client.CoordinationV1().Leases(name.Namespace)
	return &election{
		LeaseInterface: client, lease: object[*coordinationv1.Lease]{api: client, resource: coordinationv1.Resource("leases"), namespace: name.Namespace, name: name.Name},
		identity:    host + "_" + rand.Text() + versionMark + r.candidacy(),
		wouldChange: r.wouldChange, logger: r.logger(), report: r.report, holderChanged: loop.NewBell(),
	}
}

// campaign runs lead whenever this replica holds the Lease, until ctx ends. With a
// nil e the replica always leads.
func (e *election) campaign(ctx context.Context, lead func(context.Context) error) (err error) {
	if e == nil {
		return lead(ctx)
	}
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
			LeaseMeta: metav1.ObjectMeta{Namespace: e.lease.namespace, Name: e.lease.name},
			Client:    e, LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity},
		},
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { elected <- term }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return errors.Wrap(err, "start the election")
	}
	// Its errors are reported here. client-go v0.33 ignores this logger, and tells klog too.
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
		e.logger.Infof("leading, as the holder of %s", e.lease)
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
func (e *election) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	e.holder = ""
	lease, err := e.Update(ctx, lease, metav1.UpdateOptions{})
	e.created = e.created || err == nil
	return lease, err
}

func (e *election) Update(ctx context.Context, lease *coordinationv1.Lease, o metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	if holderOf(lease) == e.identity && e.holder != e.identity {
		e.freeSince = cmp.Or(e.freeSince, time.Now())
		if time.Since(e.freeSince) < headStart && e.wouldChange(ctx, e.wasHeld) {
			return nil, errors.New("replicas with the live rules go first")
		}
	}
	lease, err := e.LeaseInterface.Update(ctx, lease, o)
	return e.observe(ctx, "update", lease, err)
}

func (e *election) observe(ctx context.Context, verb string, lease *coordinationv1.Lease, err error) (*coordinationv1.Lease, error) {
	if err != nil {
		// Invalid is how the loser of a race to create it is told.
		if expected := lostRace(err) || apierrors.IsInvalid(err) || verb == "get" && apierrors.IsNotFound(err); !expected && ctx.Err() == nil {
			e.report(e.lease.wrap(verb, err))
		}
		return nil, err
	}
	if holder := holderOf(lease); holder != e.holder && holder != "" && holder != e.identity {
		e.logger.WithField("leader", holder).Infof("another replica holds %s, and writes the rules", e.lease)
	}
	if lease.ResourceVersion != e.version {
		e.freeSince = time.Time{}
	}
	e.holder, e.version = holderOf(lease), lease.ResourceVersion
	e.wasHeld = lease.Spec.RenewTime != nil
	if last := e.seenHolder.Swap(new(e.holder)); last == nil || *last != e.holder {
		e.holderChanged.Ring()
	}
	return lease, nil
}

// leader returns the version of the Lease's holder, as last seen. The first release
// names none. e may be nil.
func (e *election) leader() (version string, held bool) {
	if e == nil || e.seenHolder.Load() == nil {
		return "", false
	}
	holder := *e.seenHolder.Load()
	_, version, _ = strings.Cut(holder, versionMark)
	return version, holder != ""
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
