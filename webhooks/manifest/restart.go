package manifest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// checkRestartable refuses an entry that, once the webhook is down, would block
// what it takes to start the webhook again.
func (c Config) checkRestartable(e *registration.Entry) error {
	if c.URL != "" || *e.FailurePolicy != v1.Fail || len(e.MatchConditions) > 0 {
		return nil
	}
	b, err := newBlockade(e)
	if err != nil {
		return err
	}
	// The cluster's network and DNS have to restart too, so kube-system is always advised.
	exempt := []string{c.Service.Namespace, metav1.NamespaceSystem}
	if b.coversResource(leases) {
		exempt = append(exempt, corev1.NamespaceNodeLease)
	}
	mend := "set Policy.NamespaceSelector to " + exceptNamespacesCall(exempt)

	for _, need := range registration.Essentials() {
		selected := b.objects.Matches(labels.Set(c.Labels)) || need.Bare && b.objects.Matches(labels.Set{})
		if selected && b.coversNamespace(c.Service.Namespace) && b.coversResource(need.GroupResource) {
			return errors.Errorf("it fails closed on %s in the webhook's own namespace, so the webhook could never restart: %s",
				need.Resource, mend)
		}
	}
	for _, system := range systemLeases {
		if b.objects.Matches(labels.Set{}) && b.coversNamespace(system.namespace) && b.coversResource(leases) {
			return errors.Errorf("it fails closed on leases in %s, so while the webhook is down %s: %s",
				system.namespace, system.harm, mend)
		}
	}
	return nil
}

var leases = schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}

// systemLeases are where Kubernetes renews Leases of its own, which need have no labels.
var systemLeases = []struct{ namespace, harm string }{
	{corev1.NamespaceNodeLease, "every node's heartbeat would stop"},
	{metav1.NamespaceSystem, "the scheduler and the controller manager would stop"},
}

// A blockade is the writes that a fail-closed entry refuses while its webhook is down.
type blockade struct {
	rules               []rule
	namespaces, objects labels.Selector
}

func newBlockade(e *registration.Entry) (blockade, error) {
	namespaces, namespaceErr := metav1.LabelSelectorAsSelector(e.NamespaceSelector)
	objects, objectErr := metav1.LabelSelectorAsSelector(e.ObjectSelector)
	return blockade{e.Rules, namespaces, objects}, errors.WithStack(cmp.Or(namespaceErr, objectErr))
}

// coversNamespace goes by the name, which is the only label that a namespace is known to have.
func (b blockade) coversNamespace(name string) bool {
	return b.namespaces.Matches(labels.Set{corev1.LabelMetadataName: name})
}

func (b blockade) coversResource(resource schema.GroupResource) bool {
	target := rulematch.TargetOf(resource.Group, resource.Resource)
	return slices.ContainsFunc(b.rules, func(r rule) bool {
		writes := rulematch.ListsOverlap(r.Operations, []v1.OperationType{v1.Create, v1.Update})
		return writes && *r.Scope != v1.ClusterScope && target.CoveredBy(r.Rule)
	})
}

// exceptNamespacesCall returns Go code for an error's advice.
func exceptNamespacesCall(names []string) string {
	var quoted []string
	for _, name := range names {
		if text := strconv.Quote(name); !slices.Contains(quoted, text) {
			quoted = append(quoted, text)
		}
	}
	return "manifest.ExceptNamespaces(" + strings.Join(quoted, ", ") + ")"
}

// ExceptNamespaces returns a selector for all namespaces but the given ones.
func ExceptNamespaces(name string, more ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
		Key:      corev1.LabelMetadataName,
		Operator: metav1.LabelSelectorOpNotIn,
		Values:   append([]string{name}, more...),
	}}}
}
