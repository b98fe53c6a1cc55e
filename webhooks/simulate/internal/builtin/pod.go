package builtin

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func preparePod(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qualityOfService(&pod.Spec)}
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type:               corev1.PodScheduled,
			Status:             corev1.ConditionFalse,
			Reason:             corev1.PodReasonSchedulingGated,
			Message:            "Scheduling is blocked due to non-empty scheduling gates",
			LastTransitionTime: metav1.Now(),
		}}
	}
	expandLabelKeys(pod)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			takeAppArmorAnnotation(pod, &containers[i])
		}
	}
}

func qualityOfService(spec *corev1.PodSpec) corev1.PodQOSClass {
	var all []corev1.ResourceRequirements
	if spec.Resources != nil {
		all = append(all, *spec.Resources)
	} else {
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			all = append(all, c.Resources)
		}
	}
	asksForSome, guaranteed := false, true
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var requests, limits resource.Quantity
		for _, r := range all {
			request, limit := r.Requests[name], r.Limits[name]
			requests.Add(request)
			limits.Add(limit)
			guaranteed = guaranteed && limit.Sign() > 0
		}
		asksForSome = asksForSome || requests.Sign() > 0 || limits.Sign() > 0
		guaranteed = guaranteed && requests.Equal(limits)
	}
	switch {
	case !asksForSome:
		return corev1.PodQOSBestEffort
	case guaranteed:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

// expandLabelKeys adds the Pod's own labels to the selectors that name their keys.
func expandLabelKeys(pod *corev1.Pod) {
	expand := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, ok := pod.Labels[key]; ok && selector != nil {
				requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
		}
	}
	for _, term := range affinityTerms(pod.Spec.Affinity) {
		expand(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		expand(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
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
func takeAppArmorAnnotation(pod *corev1.Pod, c *corev1.Container) {
	isWindows := pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows
	if isWindows || c.SecurityContext != nil && c.SecurityContext.AppArmorProfile != nil {
		return
	}
	var profile corev1.AppArmorProfile
	annotation := pod.Annotations["container.apparmor.security.beta.kubernetes.io/"+c.Name]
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
	shared := pod.Spec.SecurityContext
	if shared != nil && equality.Semantic.DeepEqual(shared.AppArmorProfile, &profile) {
		return
	}
	c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	c.SecurityContext.AppArmorProfile = &profile
}
