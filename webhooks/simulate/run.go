package simulate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// A run is one request on its way through the paths.
type run struct {
	cluster *Cluster
	ctx     context.Context
	request Request // with its operation and its user filled in

	object, old *object
	kind        schema.GroupVersionKind
	known       kind // of the resource
	resource    schema.GroupVersionResource
	subresource string
	namespace   string // of the objects
	// namespaceState is what selectors and look-ups see of the request's namespace.
	namespaceState namespaceState
	// refusal is why the API server would not take the object. It counts only once a
	// path is about to be called: what no rule covers is none of the webhook's business.
	refusal error

	result Result
}

// begin prepares request as the API server does before admission. With Request.Apply,
// live is the object that the manifest updates, or nil.
func (c *Cluster) begin(ctx context.Context, request Request, live *liveObject) (*run, error) {
	request.Namespace = cmp.Or(request.Namespace, c.options.Namespace)
	var unappliable error
	if request.Apply && request.OldObject == nil {
		request.Object, request.OldObject, unappliable = c.asApplied(ctx, request.Object, live)
	}
	operation, err := operationOf(request)
	if err != nil {
		return nil, err
	}
	request.Operation = operation
	if request.User.Username == "" {
		request.User.Username = "test-user"
		request.User.Groups = append(slices.Clip(request.User.Groups), user.AllAuthenticated)
	}
	r := &run{cluster: c, ctx: ctx, request: request, refusal: unappliable}

	// The old object is a stored one, so any field of it is one that the cluster knows.
	r.old, err = r.take(request.OldObject, true)
	if err != nil {
		return nil, errors.Wrap(err, "the old object")
	}
	allowUnknown := c.options.AllowUnknownFields || live != nil // a merged object has the stored one's fields
	r.object, err = r.take(request.Object, allowUnknown)
	if err != nil {
		return nil, err
	}
	r.kind = r.subject().kind
	if err := r.findResource(); err != nil {
		return nil, err
	}
	r.placeInNamespace()
	namespace, _ := r.target()
	r.namespaceState = c.stateOf(namespace)
	return r, nil
}

// take reads an object of the request, which may be nil. An object that the API server
// would refuse is kept as it was written, for the selectors.
func (r *run) take(given any, allowUnknown bool) (*object, error) {
	if given == nil {
		return nil, nil
	}
	source, err := standin.Read(given)
	if err != nil {
		return nil, err
	}
	if r.request.Stored {
		return asStored(source), nil
	}
	o, refusal := r.cluster.read(source, allowUnknown)
	if refusal == nil {
		return o, nil
	}
	r.refusal = refused(refusal)
	written, err := decodeUntyped(source.JSON)
	return &object{kind: source.Kind, value: written}, err
}

func refused(cause error) error { return errors.Wrap(cause, "a cluster would refuse the object") }

func (r *run) findResource() error {
	r.resource = r.request.Resource
	r.resource.Resource, r.subresource, _ = strings.Cut(r.resource.Resource, "/")
	if !r.resource.Empty() {
		r.known = r.cluster.kinds.named[r.resource.GroupResource()]
		return nil
	}
	r.known = r.cluster.kinds.find(r.kind.GroupKind())
	r.resource = r.kind.GroupVersion().WithResource(r.known.resource)
	return r.cluster.kinds.checkServable(r.kind)
}

func (r *run) placeInNamespace() {
	metadata, _ := r.subject().metadata()
	r.namespace = cmp.Or(metadata.GetNamespace(), r.request.Namespace)
	scopeIsOpen := !r.known.isCertain() && !r.request.Resource.Empty()
	switch {
	case scopeIsOpen: // whoever names the resource shows the scope by naming a namespace
	case r.known.namespaced:
		r.namespace = cmp.Or(r.namespace, metav1.NamespaceDefault)
	default:
		r.namespace = ""
	}
	for _, o := range []*object{r.object, r.old} {
		if o != nil && !r.request.Stored && r.request.Operation != admissionv1.Connect {
			o.editMetadata().SetNamespace(r.namespace)
		}
	}
}

// subject returns the request's object or, on DELETE, its old object.
func (r *run) subject() *object { return cmp.Or(r.object, r.old) }

func (r *run) isForNamespaces() bool {
	return r.resource.GroupResource() == namespaces
}

// target returns the namespace and the name that a review has now, as a patch can change a name.
func (r *run) target() (namespace, name string) {
	metadata, _ := r.subject().metadata()
	name = cmp.Or(r.request.Name, metadata.GetName())
	if r.isForNamespaces() {
		return name, name
	}
	return r.namespace, name
}

// writesObject reports whether the request is one that the object's own kind has rules for.
func (r *run) writesObject() bool {
	return r.object != nil && r.refusal == nil && r.subresource == "" && r.request.Operation != admissionv1.Connect
}

func (r *run) creates() bool { return r.writesObject() && r.old == nil }

func (r *run) takingPart(entries []*entry) []*entry {
	paths := clionly.Of(&r.request).Paths
	if paths == nil {
		return entries
	}
	isLeftOut := func(e *entry) bool { return !slices.Contains(paths, e.path) }
	return slices.DeleteFunc(slices.Clone(entries), isLeftOut)
}

// end records the first denial, or else the first failure. Of validating paths, a
// cluster reports whichever answers first.
func (r *run) end(outcome webhooks.Outcome, status *apierrors.StatusError) {
	if r.result.Status == nil || r.result.Outcome == webhooks.OutcomeFailed && outcome == webhooks.OutcomeDenied {
		r.result.Outcome = outcome
		r.result.Status = &status.ErrStatus
	}
}
