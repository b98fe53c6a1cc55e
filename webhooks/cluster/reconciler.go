package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/drain"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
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
	// HandlersReady, if set, returns nil once every handler is registered and can
	// answer. Until it first does, the Reconciler neither reads the routes nor
	// writes. Ready asks it too, so it must be quick, and safe for concurrent use.
	HandlersReady func(context.Context) error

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

	rulesUnready     atomic.Pointer[error] // nil until Start
	certificateReady atomic.Bool
	serving          atomic.Pointer[tls.Certificate]
	publishedCAs     atomic.Pointer[[]byte]
	wouldRetireCAs   atomic.Bool
	server           atomic.Pointer[drain.Server]
	errorLog         diag.Throttle
	warned           sync.Map
}

// Start runs until ctx ends, and then returns nil. It returns sooner only for a
// mistake that waiting would not mend, such as rules that the API server refuses.
//
// If a server.Server that uses GetCertificate or Ready is stopped with it, Start
// goes on until that has drained, so that no new rules reach it meanwhile.
func (r *Reconciler) Start(ctx context.Context) error {
	if r.Client == nil || r.WebHook == nil {
		return errors.New("start the reconciler: set Client and WebHook")
	}
	source, err := r.source()
	if err = cmp.Or(r.config().Validate(), r.CRDs.validate(), err); err != nil {
		return errors.Wrap(err, "start the reconciler")
	}
	r.rulesUnready.Store(&errNotRead)
	for r.HandlersReady != nil && r.HandlersReady(ctx) != nil {
		if !loop.Sleep(ctx, loop.MinRetry) {
			return nil
		}
	}
	rules := newRules(r)
	if r.RestoreOnExit {
		return rules.runAndRestore(ctx, source)
	}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(working)
	group.Go(func() error { return rules.run(running, source, newElection(rules), nil) })
	if loop.Await(running, ctx.Done()) {
		rules.leave(running)
	}
	stop()
	return group.Wait()
}

// run starts a replica's three loops, each once the one before allows it: the gate,
// the certificate, and the rules while the replica leads. source and election may be
// nil. So may beforeWriting, which is called once the API server would take the rules.
func (r *rules) run(ctx context.Context, source source, election *election, beforeWriting func(context.Context) error) error {
	gate := newGate(r, election)
	cert := &certificateKeeper{gate: gate, source: source, loaded: make(chan struct{})}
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
		if source != nil {
			group.Go(func() error { return cert.keep(ctx) })
			// A replica that cannot be called must neither write rules nor keep the Lease from one that can.
			if !loop.Await(ctx, cert.loaded) {
				return nil
			}
		}
		return election.campaign(ctx, func(term context.Context) error {
			cert.setLeading(true)
			defer cert.setLeading(false)
			return r.keep(term)
		})
	})
	return group.Wait()
}

// leave is what a replica does between being told to stop and stopping.
func (r *rules) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loop.MaxRetry)
	defer cancel()
	if _, err := r.withdraw(ctx); err != nil { // the leader may be gone already
		r.report(err)
	}
	r.server.Load().Wait()
}

// NeedLeaderElection tells controller-runtime to run the Reconciler on its leader
// alone, unless it has a Lease of its own or a certificate to provide.
func (r *Reconciler) NeedLeaderElection() bool {
	return r.Secret == nil && r.Files == nil && r.Lease == types.NamespacedName{}
}

// GetCertificate is for [tls.Config]. It serves from memory, and fails until the
// Reconciler has started and read its Secret or Files.
func (r *Reconciler) GetCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if hello != nil && hello.Context() != nil {
		r.server.CompareAndSwap(nil, drain.ServerOf(hello.Context()))
	}
	if pair := r.serving.Load(); pair != nil {
		return pair, nil
	}
	return nil, errors.New("there is no certificate yet: the reconciler has not read its Secret or Files")
}

// Ready is a readiness check. It passes once the webhook's checks are enforced, or
// will be when the version that leads has stopped, and the live CA bundles trust
// the certificate. After that only HandlersReady, or live rules that the webhook
// cannot answer, make it fail: losing the API server does not stop serving.
func (r *Reconciler) Ready(request *http.Request) error {
	ctx := cmp.Or(request, &http.Request{}).Context()
	r.server.CompareAndSwap(nil, drain.ServerOf(ctx))
	if r.HandlersReady != nil {
		if err := r.HandlersReady(ctx); err != nil {
			return errors.Wrap(err, "the handlers are not ready")
		}
	}
	switch unready := r.rulesUnready.Load(); {
	case unready == nil && r.NeedLeaderElection(): // a manager starts it on one replica only
		return nil
	case unready == nil:
		return errNotRead
	case *unready != nil || r.Secret == nil && r.Files == nil || r.certificateReady.Load():
		return *unready
	case r.serving.Load() == nil:
		return errNoCertificate
	}
	return errNotTrusted
}

func (r *Reconciler) config() registration.Config { return registration.Config(r.Config) }

func (r *Reconciler) logger() logrus.FieldLogger { return diag.Logger(r.WebHook.Logger) }

// warnOnce is for what every pass would find again.
func (r *Reconciler) warnOnce(field, value, message string) {
	if _, said := r.warned.LoadOrStore([...]string{value, message}, nil); !said {
		r.logger().WithField(field, value).Warn(message)
	}
}

func (r *Reconciler) report(err error) {
	if skipped, ok := r.errorLog.Allow(); ok {
		diag.WithSkipped(r.logger().WithError(err), skipped).Error("cannot reconcile; will try again")
	}
	if r.OnError != nil {
		r.OnError(err)
	}
}

func (r *Reconciler) configurations() []configuration {
	return configurationsOf(r.Client, r.config(), *cmp.Or(r.Adopt, &AdoptOptions{}))
}

// watches returns watchers for all that has a client configuration.
func (r *Reconciler) watches() (watches []loop.Watcher) {
	for _, c := range r.configurations() {
		watches = append(watches, c.watch)
	}
	for _, crd := range r.CRDs.objects() {
		watches = append(watches, crd.watch)
	}
	return watches
}
