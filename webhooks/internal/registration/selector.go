package registration

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// NeedsLabels reports whether a namespaceSelector needs more of a namespace than its name.
func NeedsLabels(selector labels.Selector) bool {
	requirements, _ := selector.Requirements()
	isLabel := func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName }
	return slices.ContainsFunc(requirements, isLabel)
}
