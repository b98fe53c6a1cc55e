package simulate

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

var namespaces = corev1.Resource("namespaces")

// A namespaceSet has the Namespaces of a Cluster, by name. Once the Cluster has it, it does not change.
type namespaceSet map[string]knownNamespace

type knownNamespace struct {
	*corev1.Namespace
	// afterManifests has the labels that each of its manifests left it with.
	afterManifests []labels.Set
}

func (set namespaceSet) put(namespace *corev1.Namespace, afterManifests []labels.Set) {
	set[namespace.Name] = knownNamespace{namespace, afterManifests}
}

func completed(namespace *corev1.Namespace) *corev1.Namespace {
	namespace.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}
	namespace.Namespace = ""
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	return namespace
}

// decodeNamespace returns as much as fits the type. The rest is refused when the Namespace is sent.
func decodeNamespace(raw []byte) *corev1.Namespace {
	namespace := &corev1.Namespace{}
	_ = codec.Unmarshal(raw, namespace)
	return completed(namespace)
}

// takeNamespaces gathers those of the Options, once the stock is taken.
func (c *Cluster) takeNamespaces(ctx context.Context) {
	set := namespaceSet{}
	for _, s := range c.stock.byResource[namespaces] {
		set.put(decodeNamespace(c.outcome(ctx, s).JSON), nil)
	}
	for _, namespace := range c.options.Namespaces {
		set.put(completed(namespace.DeepCopy()), nil)
	}
	c.namespaces.Store(&set)
}

// namespace returns the Namespace of that name. If the cluster was not given it, it has only its name.
func (c *Cluster) namespace(name string) (namespace knownNamespace, isGiven bool) {
	if found, ok := (*c.namespaces.Load())[name]; ok {
		return found, true
	}
	bare := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return knownNamespace{Namespace: completed(bare)}, false
}

// An Applied is what [Cluster.Send] would return for one manifest.
type Applied struct {
	Result *Result
	Err    error
}

// ApplyNamespaces sends the manifests of Namespaces in order, each as a dry run with [Request.Apply],
// so that a second manifest updates what the first has made. From then on, selectors and look-ups see
// those Namespaces, and the manifests among [Options.Objects], as the mutators have left them.
//
// A Namespace that has a uid came from a cluster, so it counts as being there before any manifest.
// Call ApplyNamespaces once, before Send.
func (c *Cluster) ApplyNamespaces(ctx context.Context, user authenticationv1.UserInfo, manifests ...any) []Applied {
	live := map[string]*liveObject{}
	for _, s := range c.stock.byResource[namespaces] {
		if existing := c.liveObjectIn(ctx, s, user); existing != nil {
			live[existing.Metadata.Name] = existing
		}
	}
	applied := make([]Applied, len(manifests))
	sources := make([]standin.Object, len(manifests))
	for i, manifest := range manifests {
		sources[i], applied[i].Err = readNamespace(manifest)
		if isStored(sources[i]) {
			live[sources[i].Metadata.Name] = fromCluster(sources[i])
		}
	}

	afterManifests := map[string][]labels.Set{}
	for i, source := range sources {
		name := source.Metadata.Name
		request := Request{Object: source.JSON, User: user, DryRun: true, Apply: true}
		switch {
		case applied[i].Err != nil:
		case isStored(source) || name == "":
			applied[i].Result, applied[i].Err = c.Send(ctx, request)
		default:
			applied[i], live[name] = c.applyNamespace(ctx, request, source, live[name])
			afterManifests[name] = append(afterManifests[name], decodeNamespace(live[name].JSON).Labels)
		}
	}

	set := maps.Clone(*c.namespaces.Load())
	for name, namespace := range live {
		set.put(decodeNamespace(namespace.JSON), afterManifests[name])
	}
	c.namespaces.Store(&set)
	c.lookups.Forget(namespaces)
	return applied
}

func readNamespace(manifest any) (standin.Object, error) {
	source, err := standin.Read(manifest)
	if err == nil && source.Kind != corev1.SchemeGroupVersion.WithKind("Namespace") {
		return standin.Object{}, errors.Errorf("want a Namespace, got a %.128s", source.Kind.Kind)
	}
	return source, err
}

// applyNamespace applies manifest to before, which may be nil. A denied manifest takes effect too,
// so that the objects in its namespace are judged as they will be once it is mended.
func (c *Cluster) applyNamespace(
	ctx context.Context, request Request, manifest standin.Object, before *liveObject,
) (Applied, *liveObject) {
	after := &liveObject{Object: manifest, lastApplied: manifest.JSON}
	r, err := c.begin(ctx, request, before)
	if err != nil {
		return Applied{Err: err}, after
	}
	result, err := r.finish()
	if r.refusal != nil && before != nil {
		return Applied{result, err}, before
	}
	after.JSON = r.object.json()
	return Applied{result, err}, after
}

// ownNamespace answers a look-up of the request's namespace, which exists whether or not the cluster was given it.
func (c *Cluster) ownNamespace(name string) ([]byte, error) {
	namespace, isGiven := c.namespace(name)
	if !isGiven && c.options.StrictNamespaces {
		return nil, errors.New("the rule needs " + askFor(name))
	}
	return encode(namespace.Namespace), nil
}

// askFor ends a sentence about a namespace that the cluster was not given.
func askFor(namespace string) string {
	return "the labels of the namespace " + namespace + ": add that Namespace to the input, or to --with"
}

// isInNamespaces passes every cluster-scoped object but a Namespace, which counts by its own labels.
func (r *run) isInNamespaces(selector labels.Selector) bool {
	name, _ := r.target()
	switch {
	case selector.Empty() || name == "" && !r.isForNamespaces():
		return true
	case r.isForNamespaces() && r.subresource == "":
		return r.subject().isSelectedBy(selector)
	}
	namespace, _ := r.cluster.namespace(name)
	return selector.Matches(labels.Set(namespace.Labels))
}

// doubtAbout returns why selector, which does not match the request's namespace here, might
// match it in a cluster. It returns "" if there is no such doubt.
func (r *run) doubtAbout(selector labels.Selector) string {
	if !r.cluster.options.StrictNamespaces || r.namespace == "" {
		return ""
	}
	namespace, isGiven := r.cluster.namespace(r.namespace)
	matches := func(earlier labels.Set) bool { return selector.Matches(earlier) }
	switch {
	case !isGiven && !rulesOutName(selector, r.namespace):
		return "its namespaceSelector needs " + askFor(r.namespace)
	case slices.ContainsFunc(namespace.afterManifests, matches):
		return "its namespaceSelector matches one manifest of the Namespace " + r.namespace +
			" and not a later one, so the verdict depends on the order: give the manifests the same labels"
	}
	return ""
}

// rulesOutName reports whether selector matches no namespace of that name, whatever its other labels.
func rulesOutName(selector labels.Selector, name string) bool {
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == corev1.LabelMetadataName && !r.Matches(labels.Set{corev1.LabelMetadataName: name})
	})
}
