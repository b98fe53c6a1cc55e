package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	stderrors "errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// A Reconciler keeps a webhook's configurations current for as long as it runs.
// It repairs drift, follows handlers that come and go, backs off from a fight
// with another writer, and waits out an API server that is away.
//
// With Secret or Files it also provides the serving certificate, and keeps every
// configuration and CRD trusting it.
//
// It starts once, and is a Runnable to controller-runtime. It logs to the
// WebHook's logger. Client, WebHook and Config.Name are required.
type Reconciler struct {
	Client  kubernetes.Interface
	WebHook *webhooks.WebHook
	// Config is as for [manifest.Build]. With a nil Mapper, kinds are resolved
	// through discovery, and one that is installed later gets its rule then.
	Config manifest.Config
	// Adopt, if set, has the Reconciler [Adopt] the configurations. Otherwise it
	// builds them, and calls [Apply].
	Adopt *AdoptOptions

	// Secret, if set, is where all replicas share a CA and a certificate.
	Secret *Secret
	// Files, instead, is a certificate that something else renews. Its ca.crt, if
	// any, is added to the CA bundles.
	Files *certs.Files

	// CRDs, if set, are kept calling the webhook for conversion.
	CRDs *CRDs

	// Lease elects the one replica that writes the rules, so that two versions
	// never fight, and has a new version answer the old one's rules meanwhile.
	// If empty, and there is a Secret or Files, it has the Secret's name, or else
	// the Service's. With none, the Reconciler always writes.
	Lease types.NamespacedName

	// RestoreOnExit, for development, has the Reconciler write nothing until it
	// leads, and undo its writes when it stops.
	RestoreOnExit bool

	// OnError, if set, is told of each failed attempt, which is also logged and retried.
	OnError func(error)

	trust      atomic.Pointer[trust]
	answerable atomic.Bool // the webhook can answer the live rules
	errorLog   logging.Throttle
}

// Start runs until ctx ends, and then returns nil. It returns sooner only for a
// mistake that waiting would not mend, such as routes that do not build.
func (r *Reconciler) Start(ctx context.Context) error {
	if r.Client == nil || r.WebHook == nil {
		return errors.New("start the reconciler: set Client and WebHook")
	}
	source, err := r.source()
	if err = cmp.Or(r.Config.Validate(), r.CRDs.validate(), err); err != nil {
		return errors.Wrap(err, "start the reconciler")
	}
	rules := newRules(r)
	expectEntries, err := rules.check(ctx)
	if err != nil {
		return err
	}
	election := r.election(rules.wouldChange)
	undo := &undo{Reconciler: r, source: source, election: election}

	group, running := errgroup.WithContext(ctx)
	answerable := make(chan struct{})
	begun := sync.OnceFunc(func() { r.answerable.Store(true); close(answerable) })
	if election != nil && r.Adopt == nil && !r.RestoreOnExit {
		rules.version = versionOf(r.WebHook)
		h := &handover{rules: newRules(r)}
		h.version = rules.version
		group.Go(func() error { return h.keep(running, begun) })
	} else {
		begun()
	}
	if source != nil {
		rules.trust = newTrust(r, source, election, expectEntries)
		r.trust.Store(rules.trust)
		group.Go(func() error {
			if !await(running, answerable) {
				return nil
			}
			return rules.trust.keep(running)
		})
	}
	lead := func(term context.Context) (err error) {
		if err := undo.begin(term); err != nil {
			return err
		}
		// Rules would fail every request until this replica can be called.
		if source == nil || rules.trust.lead(term) {
			err = rules.keep(term)
		}
		rules.trust.follow()
		if running.Err() != nil { // the next leader must find the cluster as it was
			err = stderrors.Join(err, undo.run(ctx))
		}
		return err
	}
	group.Go(func() error {
		switch {
		case election == nil:
			return lead(running)
		// A replica that cannot serve must not keep the Lease from one that can.
		case !await(running, answerable), source != nil && !r.RestoreOnExit && !await(running, rules.trust.loaded):
			return nil
		}
		return election.campaign(running, lead)
	})
	err = stderrors.Join(group.Wait(), undo.run(ctx))
	if r.RestoreOnExit && election != nil {
		err = stderrors.Join(err, election.deleteIfCreated(ctx))
	}
	return err
}

// await reports false if ctx ends first.
func await(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// NeedLeaderElection tells controller-runtime to run the Reconciler on its leader
// alone, unless it has a Lease of its own or a certificate to provide.
func (r *Reconciler) NeedLeaderElection() bool {
	return r.Secret == nil && r.Files == nil && r.Lease == types.NamespacedName{}
}

// GetCertificate is for [tls.Config]. It serves from memory, and fails until the
// Reconciler has started and read its Secret or Files.
func (r *Reconciler) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if t := r.trust.Load(); t != nil {
		if pair := t.serving.Load(); pair != nil {
			return pair, nil
		}
	}
	return nil, errors.New("there is no certificate yet: the reconciler has not read its Secret or Files")
}

// Ready is a readiness check. It passes once the webhook can answer the live rules
// and their CA bundles trust the certificate, and then for good: losing the API
// server does not stop serving.
func (r *Reconciler) Ready(*http.Request) error {
	if r.Secret == nil && r.Files == nil {
		if r.Lease != (types.NamespacedName{}) && !r.answerable.Load() {
			return errors.New("the reconciler has not read the live rules yet")
		}
		return nil
	}
	if t := r.trust.Load(); t != nil {
		return *t.unready.Load()
	}
	return errNoCertificate
}

func (r *Reconciler) logger() logrus.FieldLogger { return logging.OrStandard(r.WebHook.Logger) }

func (r *Reconciler) report(err error) {
	if skipped, ok := r.errorLog.Allow(); ok {
		logging.WithSkipped(r.logger().WithError(err), skipped).Error("cannot reconcile; will try again")
	}
	if r.OnError != nil {
		r.OnError(err)
	}
}

// watches returns watchers for all that has a client configuration.
func (r *Reconciler) watches() (watches []watcher) {
	for _, c := range configurationsOf(r.Client, r.Config) {
		watches = append(watches, c.watch)
	}
	for _, crd := range r.CRDs.objects() {
		watches = append(watches, crd.watch)
	}
	return watches
}
