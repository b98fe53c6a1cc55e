package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"sync/atomic"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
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
//
// If a route that is added later makes the rules invalid, they stay as they were, and
// the error is logged. A rule for a resource that the cluster lacks gets a warning, and
// so does each selector expression that someone else has added, which is kept.
//
// # Rights
//
// RBAC can restrict each of these to the object's name:
//
//   - The configurations: get, watch and update. Unless they are installed, also create,
//     which cannot be restricted.
//   - The namespace of Config.Service, without Adopt: get and watch, to remove the entries
//     when it is deleted. Without these rights the Reconciler logs a warning.
//   - The Secret: get, watch, update, create and patch. With Files instead, get and update,
//     to delete the key of a CA that the files replace.
//   - The Lease: get, update and create.
//   - The CRDs: get, watch and update.
//   - With RestoreOnExit: delete, on whatever the Reconciler creates.
type Reconciler struct {
	Client  Client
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
	// the Service's. With none, the Reconciler always writes. If you rename the Secret,
	// set Lease to the old name, or each version elects a leader of its own.
	Lease types.NamespacedName

	// RestoreOnExit, for development, has the Reconciler write nothing until it
	// leads, and undo its writes when it stops. It undoes nothing if another process has
	// taken the Lease meanwhile. If that one restores too, it restores these writes.
	RestoreOnExit bool

	// OnError, if set, is told of each failed attempt, which is also logged and retried.
	OnError func(error)

	started atomic.Bool
	replica atomic.Pointer[replica] // nil until the handlers are ready
	server  atomic.Pointer[drain.Server]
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
	source, sourceErr := r.source()
	served, discoveryErr := discoveryOf(r.Client)
	if err := cmp.Or(r.config().Validate(), r.CRDs.validate(), sourceErr, discoveryErr); err != nil {
		return errors.Wrap(err, "start the reconciler")
	}
	r.started.Store(true)
	for r.HandlersReady != nil && r.HandlersReady(ctx) != nil {
		if !loop.Sleep(ctx, loop.MinRetry) {
			return nil
		}
	}
	p := newReplica(r, source, served)
	r.replica.Store(p)
	if r.RestoreOnExit {
		return p.runAndRestore(ctx, source)
	}
	return p.runAndLeave(ctx, func() { r.server.Load().Wait() })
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
	if p := r.replica.Load(); p != nil {
		if pair := p.certificate.status().serving; pair != nil {
			return pair, nil
		}
	}
	return nil, errors.New("there is no certificate yet: the reconciler has not read its Secret or Files")
}

// Ready is a readiness check. It passes once the webhook's checks are enforced, or
// will be when the version that leads has stopped, and the live CA bundles trust
// the certificate. After that only HandlersReady, or live rules that the webhook
// cannot answer, make it fail: losing the API server does not stop serving.
//
// Another version counts as leading only once it is seen to renew the Lease, and
// configurations that it leaves empty count only after ten seconds. If a bundle has another
// CA too, API servers get five seconds to notice this one. If a manager runs the
// Reconciler on its leader alone, Ready passes on the other replicas without asking.
func (r *Reconciler) Ready(request *http.Request) error {
	ctx := cmp.Or(request, &http.Request{}).Context()
	r.server.CompareAndSwap(nil, drain.ServerOf(ctx))
	if r.HandlersReady != nil {
		if err := r.HandlersReady(ctx); err != nil {
			return errors.Wrap(err, "the handlers are not ready")
		}
	}
	if p := r.replica.Load(); p != nil {
		return p.ready()
	}
	if !r.started.Load() && r.NeedLeaderElection() { // a manager starts it on one replica only
		return nil
	}
	return errNotRead
}

// InForce reports whether the cluster calls the webhook: whether each type of
// configuration that the handlers need has entries for it, of this version or another.
// It is false until the Reconciler has read them, and a ready replica that loses the
// API server keeps its last answer. Pass it to ObserveRules in package metrics.
func (r *Reconciler) InForce() bool {
	p := r.replica.Load()
	return p != nil && p.isCalled.Load()
}

func (r *Reconciler) config() registration.Config { return registration.Config(r.Config) }

// leaseName returns the zero value if there is to be no election.
func (r *Reconciler) leaseName() types.NamespacedName {
	switch {
	case r.Lease != types.NamespacedName{}:
		return r.Lease
	case r.Secret != nil:
		return r.secretName()
	case r.Files != nil:
		return r.serviceName()
	}
	return types.NamespacedName{}
}

func (r *Reconciler) serviceName() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Config.Service.Namespace, Name: r.Config.Service.Name}
}
