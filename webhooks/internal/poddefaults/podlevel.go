package poddefaults

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// applyToPodResources completes spec.resources, from the containers first and then
// from the Pod's own limits. Only CPU, memory and huge pages can be set for a Pod.
func applyToPodResources(spec *corev1.PodSpec) {
	pod := spec.Resources
	if len(pod.Limits) == 0 && len(pod.Requests) == 0 {
		return
	}
	limits := peak(spec, func(c *corev1.Container) corev1.ResourceList { return c.Resources.Limits })
	pod.Limits = withMissing(pod.Limits, only(limits, func(name corev1.ResourceName) bool {
		_, requested := pod.Requests[name]
		return isHugePages(name) && !requested
	}))
	if len(pod.Limits) == 0 {
		return
	}
	requests := peak(spec, func(c *corev1.Container) corev1.ResourceList { return c.Resources.Requests })
	requestMissing(pod, only(requests, isCPUOrMemory))
	requestMissing(pod, only(pod.Limits, func(name corev1.ResourceName) bool {
		return isCPUOrMemory(name) || isHugePages(name)
	}))
}

func isCPUOrMemory(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func only(list corev1.ResourceList, keep func(corev1.ResourceName) bool) corev1.ResourceList {
	list = maps.Clone(list)
	maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool { return !keep(name) })
	return list
}

// peak returns the most that the containers take at any one time. An init container
// runs beside the sidecars that come before it, and the ordinary containers beside all sidecars.
func peak(spec *corev1.PodSpec, amountsOf func(*corev1.Container) corev1.ResourceList) corev1.ResourceList {
	most := corev1.ResourceList{}
	running := corev1.ResourceList{}
	start := func(c *corev1.Container, keepsRunning bool) {
		for name, amount := range amountsOf(c) {
			total := running[name].DeepCopy()
			total.Add(amount)
			if had, ok := most[name]; !ok || total.Cmp(had) > 0 {
				most[name] = total
			}
			if keepsRunning {
				running[name] = total
			}
		}
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		isSidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		start(c, isSidecar)
	}
	for i := range spec.Containers {
		start(&spec.Containers[i], true)
	}
	return most
}
