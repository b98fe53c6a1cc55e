package workload

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Containers yields the init, ordinary and ephemeral containers, each with its path, such as spec.containers[0].
// The pointers are into spec, so a mutator can edit through them.
func Containers(spec *corev1.PodSpec) iter.Seq2[*field.Path, *corev1.Container] {
	return func(yield func(*field.Path, *corev1.Container) bool) {
		root := field.NewPath("spec")
		for i := range spec.InitContainers {
			if !yield(root.Child("initContainers").Index(i), &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(root.Child("containers").Index(i), &spec.Containers[i]) {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			// Kubernetes keeps the fields of the two types alike.
			container := (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)
			if !yield(root.Child("ephemeralContainers").Index(i), container) {
				return
			}
		}
	}
}
