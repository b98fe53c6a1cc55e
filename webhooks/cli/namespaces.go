package cli

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hookmux/hookmux/webhooks"
)

// splitSelector returns what a policy asks of a namespace's name, and whether it asks about other labels too.
func splitSelector(p webhooks.Policy) (byName labels.Selector, usesLabels bool) {
	byName = labels.NewSelector()
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(p.NamespaceSelector, &metav1.LabelSelector{}))
	if err != nil {
		return byName, false // simulate reports it
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Key() == corev1.LabelMetadataName {
			byName = byName.Add(r)
		} else {
			usesLabels = true
		}
	}
	return byName, usesLabels
}
