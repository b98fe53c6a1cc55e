package poddefaults

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Prepare does to the spec of a new Pod what the API server does between the mutating
// and the validating webhooks. Call it only once.
func Prepare(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	expandLabelKeys(meta, spec)
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			takeAppArmorAnnotation(meta, spec, &containers[i])
		}
	}
}

// expandLabelKeys adds the Pod's own labels to the selectors that name their keys.
func expandLabelKeys(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	expand := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, ok := meta.Labels[key]; ok && selector != nil {
				requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
		}
	}
	for _, term := range affinityTerms(spec.Affinity) {
		expand(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		expand(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		expand(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
}

func affinityTerms(affinity *corev1.Affinity) (terms []corev1.PodAffinityTerm) {
	if affinity == nil {
		return nil
	}
	for _, side := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if side == nil {
			continue
		}
		terms = append(terms, side.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range side.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return terms
}

// takeAppArmorAnnotation copies a profile from the old annotation into the field that replaces it.
func takeAppArmorAnnotation(meta *metav1.ObjectMeta, spec *corev1.PodSpec, c *corev1.Container) {
	isWindows := spec.OS != nil && spec.OS.Name == corev1.Windows
	if isWindows || c.SecurityContext != nil && c.SecurityContext.AppArmorProfile != nil {
		return
	}
	var profile corev1.AppArmorProfile
	annotation := meta.Annotations["container.apparmor.security.beta.kubernetes.io/"+c.Name]
	switch name, isLocal := strings.CutPrefix(annotation, "localhost/"); {
	case isLocal && name != "":
		profile = corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
	case annotation == "runtime/default":
		profile.Type = corev1.AppArmorProfileTypeRuntimeDefault
	case annotation == "unconfined":
		profile.Type = corev1.AppArmorProfileTypeUnconfined
	default:
		return
	}
	shared := spec.SecurityContext
	if shared != nil && equality.Semantic.DeepEqual(shared.AppArmorProfile, &profile) {
		return
	}
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	c.SecurityContext.AppArmorProfile = &profile
}
