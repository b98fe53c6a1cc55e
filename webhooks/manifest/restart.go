package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// checkRestartable refuses an entry that would have to admit its own start.
func (c Config) checkRestartable(e *registration.Entry) error {
	if c.URL != "" || *e.FailurePolicy != v1.Fail || len(e.MatchConditions) > 0 {
		return nil
	}
	namespaces, err := metav1.LabelSelectorAsSelector(e.NamespaceSelector)
	objects, objectErr := metav1.LabelSelectorAsSelector(e.ObjectSelector)
	// The name is the only label that the namespace is known to have.
	if err = cmp.Or(err, objectErr); err != nil || !namespaces.Matches(labels.Set{corev1.LabelMetadataName: c.Service.Namespace}) {
		return errors.WithStack(err)
	}
	for _, need := range registration.Essentials() {
		selected := objects.Matches(labels.Set(c.Labels)) || need.Bare && objects.Matches(labels.Set{})
		if selected && slices.ContainsFunc(e.Rules, func(r rule) bool { return blocks(r, need) }) {
			exempt := fmt.Sprintf("%q", c.Service.Namespace)
			if c.Service.Namespace != metav1.NamespaceSystem {
				exempt += `, "kube-system"` // the network and DNS have to restart too
			}
			return errors.Errorf("it fails closed on %s in the webhook's own namespace, so the webhook could never restart: "+
				"set Policy.NamespaceSelector to manifest.ExceptNamespaces(%s)", need.Resource, exempt)
		}
	}
	return nil
}

func blocks(r rule, need registration.Essential) bool {
	return *r.Scope != v1.ClusterScope && rulematch.ListsOverlap(r.Operations, []v1.OperationType{v1.Create, v1.Update}) &&
		rulematch.RulesOverlap(r.Rule, v1.Rule{APIGroups: []string{need.Group}, Resources: []string{need.Resource}})
}

// ExceptNamespaces returns a selector for all namespaces but the given ones.
func ExceptNamespaces(name string, more ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: append([]string{name}, more...),
	}}}
}
