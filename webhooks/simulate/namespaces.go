package simulate

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"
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
	// It has at most one more than maxEarlier.
	earlier []*corev1.Namespace
}

// maxEarlier bounds how often each object in a namespace is judged again.
const maxEarlier = 32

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
	losesLabel := s.isApplied && !labels.SelectorFromValidatedSet(s.given.Labels).Matches(labels.Set(namespace.Labels))
	isRepeat := func(earlier *corev1.Namespace) bool {
		return maps.Equal(earlier.Labels, s.given.Labels) && maps.Equal(earlier.Annotations, s.given.Annotations)
	}
	if losesLabel && len(s.earlier) <= maxEarlier && !slices.ContainsFunc(s.earlier, isRepeat) {
		s.earlier = append(s.earlier, s.given)
	}
	return namespaceState{given: namespace, existing: s.existing, isApplied: true, earlier: s.earlier}
}

// gravestUnder sends request again under each earlier form of its Namespace, and returns the gravest of all results.
func (c *Cluster) gravestUnder(
	ctx context.Context, state namespaceState, request Request, live *liveObject, gravest *Result,
) (*Result, error) {
	if len(state.earlier) > maxEarlier {
		return nil, errors.Errorf("over %d manifests of the Namespace %.64s undo each other's labels: "+
			"give them the same labels, or keep one", maxEarlier, state.given.Name)
	}
	for _, namespace := range state.earlier {
		r, err := c.begin(ctx, request, live)
		if err != nil {
			return nil, err
		}
		r.namespaceState = namespaceState{given: namespace}
		result, err := r.finish()
		if err != nil {
			return nil, err
		}
		if result.gravity() > gravest.gravity() {
			gravest = result
		}
	}
	return gravest, nil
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
