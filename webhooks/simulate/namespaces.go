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
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

var namespaces = corev1.Resource("namespaces")

// A namespaceSet has the Namespaces of a Cluster, by name. Once the Cluster has it, it does not change.
type namespaceSet map[string]namespaceState

// A namespaceState is what a Cluster knows of one namespace.
type namespaceState struct {
	// given is nil if the Cluster was not given the Namespace, or has refused its manifest.
	given   *corev1.Namespace
	refusal error
	// existing is the Namespace as it was before any manifest was applied, or nil if it is new.
	existing *corev1.Namespace
	// isApplied says that given comes from one of the manifests of ApplyNamespaces.
	isApplied bool
	// earlier has the Namespace as such a manifest left it, where the next one took a label away or changed it.
	earlier []*corev1.Namespace
}

func completed(namespace *corev1.Namespace) *corev1.Namespace {
	namespace.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}
	namespace.Namespace = ""
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	return namespace
}

// decodeNamespace returns as much as fits the type. The rest is refused when the Namespace is sent.
func decodeNamespace(source standin.Object) *corev1.Namespace {
	namespace := &corev1.Namespace{}
	_ = codec.Unmarshal(source.JSON, namespace)
	namespace.Name = source.Metadata.Name
	return completed(namespace)
}

// takeNamespaces gathers those of the Options, once the stock is taken.
func (c *Cluster) takeNamespaces(ctx context.Context) {
	c.namespaces.Store(&namespaceSet{}) // for the requests that applying a manifest makes
	set := namespaceSet{}
	for _, s := range c.stock.byResource[namespaces] {
		namespace := c.outcome(ctx, s)
		state := namespaceState{given: decodeNamespace(namespace)}
		if s.existing != nil {
			state.existing = decodeNamespace(*s.existing)
		}
		set[namespace.Metadata.Name] = state
	}
	for _, namespace := range c.options.Namespaces {
		set[namespace.Name] = namespaceState{given: completed(namespace.DeepCopy())}
	}
	c.namespaces.Store(&set)
}

func (c *Cluster) stateOf(namespace string) namespaceState { return (*c.namespaces.Load())[namespace] }

// named returns the Namespace. If the cluster was not given it, it has only its name.
func (s namespaceState) named(name string) *corev1.Namespace {
	if s.given != nil {
		return s.given
	}
	return completed(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

// after returns the state once a manifest has been applied, and has made namespace.
func (s namespaceState) after(namespace *corev1.Namespace) namespaceState {
	if s.isApplied && !labels.SelectorFromValidatedSet(s.given.Labels).Matches(labels.Set(namespace.Labels)) {
		s.earlier = append(s.earlier, s.given)
	}
	return namespaceState{given: namespace, existing: s.existing, isApplied: true, earlier: s.earlier}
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
// If one manifest takes away or changes a label of an earlier one, an object may be applied on
// either side of it. Send then judges the object both ways, and returns the graver result.
//
// A Namespace that has a uid came from a cluster, so it counts as being there before any manifest.
// Call ApplyNamespaces once, before Send.
func (c *Cluster) ApplyNamespaces(ctx context.Context, user authenticationv1.UserInfo, manifests ...any) []Applied {
	a := namespaceApplier{cluster: c, set: maps.Clone(*c.namespaces.Load()), live: map[string]*liveObject{}}
	for _, s := range c.stock.byResource[namespaces] {
		existing, refusal := c.liveObjectIn(ctx, s, user)
		if existing != nil {
			a.store(existing)
		} else if refusal != nil {
			a.set[s.existing.Metadata.Name] = namespaceState{refusal: refusal}
		}
	}
	applied := make([]Applied, len(manifests))
	sources := make([]standin.Object, len(manifests))
	for i, manifest := range manifests {
		sources[i], applied[i].Err = readNamespace(manifest)
		if isStored(sources[i]) {
			a.store(fromCluster(sources[i]))
		}
	}
	for i, source := range sources {
		request := Request{Object: source.JSON, User: user, DryRun: true, Apply: true}
		switch {
		case applied[i].Err != nil:
		case isStored(source) || source.Metadata.Name == "":
			applied[i].Result, applied[i].Err = c.Send(ctx, request)
		default:
			applied[i].Result, applied[i].Err = a.apply(ctx, request, source)
		}
	}
	c.namespaces.Store(&a.set)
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

// A namespaceApplier has the Namespaces as they are between two manifests.
type namespaceApplier struct {
	cluster *Cluster
	set     namespaceSet
	live    map[string]*liveObject
}

func (a namespaceApplier) store(namespace *liveObject) {
	a.live[namespace.Metadata.Name] = namespace
	decoded := decodeNamespace(namespace.Object)
	a.set[namespace.Metadata.Name] = namespaceState{given: decoded, existing: decoded}
}

// apply lets a denied manifest take effect too, so that the objects in its namespace are judged
// as they will be once it is mended. A manifest that the API server would refuse takes none.
func (a namespaceApplier) apply(ctx context.Context, request Request, manifest standin.Object) (*Result, error) {
	name := manifest.Metadata.Name
	r, err := a.cluster.begin(ctx, request, a.live[name])
	if err != nil {
		return nil, err
	}
	result, err := r.finish()
	if r.refusal != nil {
		if a.live[name] == nil {
			a.set[name] = namespaceState{refusal: r.refusal}
		}
		return result, err
	}
	after := &liveObject{Object: manifest, lastApplied: manifest.JSON}
	after.JSON = r.object.json()
	a.live[name] = after
	a.set[name] = a.set[name].after(decodeNamespace(after.Object))
	return result, err
}

// ownNamespace answers a look-up of the request's namespace, which exists whether or not the cluster
// was given it. It returns nil if the listed Namespace, which is decoded already, is the right one.
func (c *Cluster) ownNamespace(name string, state namespaceState) ([]byte, error) {
	switch {
	case state.given == nil && c.options.StrictNamespaces:
		return nil, errors.New("the rule " + state.needsLabels(name))
	case state.given != nil && state.given == c.stateOf(name).given:
		return nil, nil
	}
	return encode(state.named(name)), nil
}

// needsLabels ends a sentence about a namespace that is not given.
func (s namespaceState) needsLabels(name string) string {
	needs := "needs the labels of the namespace " + name
	if s.refusal != nil {
		return needs + ", whose manifest is not valid: " + s.refusal.Error()
	}
	return needs + ": add that Namespace to the input, or to --with"
}

// isInNamespaces passes every cluster-scoped object but a Namespace, which counts by its own labels.
func (r *run) isInNamespaces(selector labels.Selector) bool {
	name, _ := r.target()
	switch {
	case selector.Empty() || name == "" && !r.isForNamespaces():
		return true
	case r.isForNamespaces() && r.subresource == "":
		return r.subject().isSelectedBy(selector)
	case r.cluster.options.StrictNamespaces && r.namespaceState.refusal != nil && registration.NeedsLabels(selector):
		return false // and doubtAbout says why
	}
	return selector.Matches(labels.Set(r.namespaceState.named(name).Labels))
}

// doubtAbout returns why selector, which does not match the request's namespace here, might
// match it in a cluster. It returns "" if there is no such doubt.
func (r *run) doubtAbout(selector labels.Selector) string {
	if !r.cluster.options.StrictNamespaces || r.namespace == "" {
		return ""
	}
	if r.namespaceState.given != nil || rulesOutName(selector, r.namespace) {
		return ""
	}
	return "its namespaceSelector " + r.namespaceState.needsLabels(r.namespace)
}

// rulesOutName reports whether selector matches no namespace of that name, whatever its other labels.
func rulesOutName(selector labels.Selector, name string) bool {
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == corev1.LabelMetadataName && !r.Matches(labels.Set{corev1.LabelMetadataName: name})
	})
}
