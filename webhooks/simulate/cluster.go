package simulate

import (
	"context"
	"net/http"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// Options describe the cluster. The zero value works.
type Options struct {
	// Namespaces have the labels that selectors see. Any other namespace has only
	// kubernetes.io/metadata.name, which every one gets.
	Namespaces []corev1.Namespace
	// CRDs give the resource, the scope and the versions of custom kinds. Without
	// its CRD, a kind is namespaced, and has the resource of a route whose handler's
	// type has the kind's name.
	CRDs []*unstructured.Unstructured
	// Discovered is what a real cluster says that it serves, and stands in for its CRDs.
	Discovered []*metav1.APIResourceList
	// Conversion is the handler for CRDs with the strategy Webhook.
	Conversion http.Handler
	// Authorize answers the authorizer in match conditions. If it is nil, a
	// request that needs it is an error.
	Authorize func(authorizer.Attributes) bool
}

// A Cluster has the configurations of one WebHook, as they were when it was made.
// It is safe for concurrent use.
type Cluster struct {
	options              Options
	kinds                kinds
	namespaces           cache.Indexer
	mutating, validating []*entry
}

// New returns an error for any configuration that Build refuses, and for a match
// condition that does not compile.
func New(wh *webhooks.WebHook, o Options) (*Cluster, error) {
	known, err := kindsOf(wh, o)
	if err != nil {
		return nil, err
	}
	set, err := manifest.Build(wh, manifest.Config{Name: "simulated", URL: "https://localhost", Mapper: registration.Mapper{Find: known.mappings}})
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: o, kinds: known, namespaces: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)}
	for _, n := range o.Namespaces {
		c.addNamespace(n.DeepCopy())
	}
	for _, hook := range set.Mutating.Webhooks {
		c.mutating = append(c.mutating, &entry{hook: hook, mutates: true})
	}
	for _, hook := range registration.FromValidating(&set.Validating).Webhooks {
		c.validating = append(c.validating, &entry{hook: hook})
	}
	for _, e := range slices.Concat(c.mutating, c.validating) {
		if err := e.load(wh, listers.NewNamespaceLister(c.namespaces)); err != nil {
			return nil, errors.Wrapf(err, "the path %s", e.path)
		}
	}
	return c, nil
}

func (c *Cluster) addNamespace(n *corev1.Namespace) {
	n.Namespace = ""
	metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
	_ = c.namespaces.Add(n) // its key cannot fail
}

// ValidatingRules returns the rules of each validating path, which are only to be read.
func (c *Cluster) ValidatingRules() map[string][]v1.RuleWithOperations {
	rules := map[string][]v1.RuleWithOperations{}
	for _, e := range c.validating {
		rules[e.path] = e.hook.Rules
	}
	return rules
}

// Namespaces returns those of the simulated cluster, to a handler that gets ctx
// from [Cluster.Send]. In a real review it returns nil.
func Namespaces(ctx context.Context) listers.NamespaceLister {
	if r := runOf(ctx); r != nil {
		return listers.NewNamespaceLister(r.cluster.namespaces)
	}
	return nil
}
