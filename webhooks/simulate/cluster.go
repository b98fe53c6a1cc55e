package simulate

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// Options describe the cluster. The zero value works.
type Options struct {
	// Objects are those that the cluster has, in any form that [Request.Object] takes. Handlers
	// find them through package lookup, with their defaults, and [Request.Apply] updates them.
	// No look-up finds an object while it is being created.
	Objects []any
	// Namespace is for the objects that name none, here and in requests. Empty means "default".
	Namespace string

	// Namespaces, and those among the objects, have the labels that selectors see. Any other
	// namespace has only kubernetes.io/metadata.name, which every one gets.
	Namespaces []corev1.Namespace
	// StrictNamespaces makes no guess at the labels of any other namespace. A look-up of the
	// request's own then fails, and a path that its selector skips for want of them gets a Failure.
	StrictNamespaces bool
	// CRDs give the resource, the scope, the versions and the schemas of custom kinds.
	// Without its CRD, a kind is namespaced. Its resource is that of a route whose
	// handler's type has the kind's name, or else its regular plural.
	CRDs []*unstructured.Unstructured
	// Mapper, such as a real cluster's, gives the resource and the scope of the kinds
	// that are neither built in nor among the CRDs.
	Mapper meta.RESTMapper
	// Conversion is the handler for CRDs with the strategy Webhook.
	Conversion http.Handler
	// Authorize answers the authorizer in match conditions. If it is nil, a
	// request that needs it is an error.
	Authorize func(authorizer.Attributes) bool

	// AllowUnknownFields is kubectl's --validate=false. A built-in kind then keeps the fields
	// that the program's libraries lack, and a custom resource loses those that its CRD
	// lacks. By default, such a field is an error. So is a kind that a built-in apiVersion lacks,
	// such as Deploymnet in apps/v1, if a rule covers some resource of that apiVersion.
	AllowUnknownFields bool
	// ReportAll runs every validator, whatever [webhooks.Policy.ReportAll] says, and
	// also where a match condition of another validating path has failed.
	ReportAll bool

	cliOptions //nolint:unused // clionly.Of reaches it
}

// Under these names, the embedded fields are not exported.
//
//nolint:unused // clionly.Of reaches those fields
type (
	cliOptions = clionly.Part[clionly.Options]
	cliCluster = clionly.Part[clionly.Cluster]
	cliRequest = clionly.Part[clionly.Request]
)

// A Cluster has the configurations of one WebHook, as they were when it was made.
// It is safe for concurrent use.
type Cluster struct {
	cliCluster //nolint:unused // clionly.Of reaches it

	handler              http.Handler
	maxDecoded           int64 // as in the WebHook
	options              Options
	forCLI               clionly.Options
	kinds                *kinds
	stock                stock
	namespaces           atomic.Pointer[namespaceSet]
	lookups              *snapshot.Snapshot
	configurations       *manifest.Set
	mutating, validating []*entry
}

// New returns an error for any configuration that Build refuses, and for a match
// condition that does not compile. It adds a middleware to wh, which passes every
// review through but the Cluster's own.
func New(wh *webhooks.WebHook, o Options) (*Cluster, error) {
	known, err := kindsOf(wh, o)
	if err != nil {
		return nil, err
	}
	mapper := registration.Mapper{Find: known.mappings}
	set, err := manifest.Build(wh, manifest.Config{Name: "simulated", URL: "https://localhost", Mapper: mapper})
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		handler:        wh,
		maxDecoded:     codec.MaxDecoded(wh.MaxDecodedBytes),
		options:        o,
		forCLI:         *clionly.Of(&o),
		kinds:          known,
		configurations: set,
	}
	c.lookups = cmp.Or(c.forCLI.Lookups, &snapshot.Snapshot{List: c.list, Get: c.get})
	if err := c.takeStock(); err != nil {
		return nil, err
	}
	*clionly.Of(c) = clionly.Cluster{Lookups: c.lookups, Unsupplied: c.stock.unsupplied(mounts.Of(wh).Dependencies())}
	c.takeNamespaces(context.Background())
	c.lookups.Fill(context.Background(), wh) // a long list must not use up a review's time
	c.mutating, err = entriesOf(&set.Mutating, webhooks.Mutating)
	if err != nil {
		return nil, err
	}
	c.validating, err = entriesOf(registration.FromValidating(&set.Validating), webhooks.Validating)
	if err != nil {
		return nil, err
	}
	wh.UseOutermost(c.observe)
	return c, nil
}

func entriesOf(configuration *registration.Configuration, t webhooks.Type) (entries []*entry, err error) {
	for _, hook := range configuration.Webhooks {
		e, err := newEntry(hook, t)
		if err != nil {
			return nil, errors.Wrapf(err, "the path %s", registration.PathOf(hook.ClientConfig))
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Configurations returns a copy of the webhook configurations that the cluster has.
func (c *Cluster) Configurations() manifest.Set {
	return manifest.Set{
		Validating: *c.configurations.Validating.DeepCopy(),
		Mutating:   *c.configurations.Mutating.DeepCopy(),
	}
}
