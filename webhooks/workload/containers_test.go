package workload_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks/workload"
)

func TestContainersYieldsEveryKindOfContainerInPlace(t *testing.T) {
	spec := corev1.PodSpec{
		InitContainers:      make([]corev1.Container, 1),
		Containers:          make([]corev1.Container, 2),
		EphemeralContainers: make([]corev1.EphemeralContainer, 1),
	}
	for at, c := range workload.Containers(&spec) {
		c.Name = at.String()
	}
	got := []string{spec.InitContainers[0].Name, spec.Containers[0].Name, spec.Containers[1].Name, spec.EphemeralContainers[0].Name}
	want := []string{"spec.initContainers[0]", "spec.containers[0]", "spec.containers[1]", "spec.ephemeralContainers[0]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, last := range want {
		for at := range workload.Containers(&spec) {
			if at.String() == last {
				break // an iterator that went on would panic
			}
		}
	}
}
