// Package poddefaults has the defaults that the API server gives to a Pod.
package poddefaults

import (
	corev1 "k8s.io/api/core/v1"
)

// Apply fills in the defaults that a Pod gets, and never a Pod template. Applying them again changes nothing.
func Apply(spec *corev1.PodSpec) {
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			requestMissing(&c.Resources, c.Resources.Limits)
			if spec.HostNetwork {
				useHostPorts(c.Ports)
			}
		}
	}
	if spec.Resources != nil {
		applyToPodResources(spec)
	}
	if grace := spec.TerminationGracePeriodSeconds; grace != nil && *grace < 0 {
		*grace = 1
	}
	if spec.EnableServiceLinks == nil {
		spec.EnableServiceLinks = new(corev1.DefaultEnableServiceLinks)
	}
}

func useHostPorts(ports []corev1.ContainerPort) {
	for i := range ports {
		if ports[i].HostPort == 0 {
			ports[i].HostPort = ports[i].ContainerPort
		}
	}
}

// requestMissing adds a request for each of amounts that has none.
func requestMissing(resources *corev1.ResourceRequirements, amounts corev1.ResourceList) {
	resources.Requests = withMissing(resources.Requests, amounts)
}

func withMissing(list, amounts corev1.ResourceList) corev1.ResourceList {
	for name, amount := range amounts {
		if _, ok := list[name]; ok {
			continue
		}
		if list == nil {
			list = corev1.ResourceList{}
		}
		list[name] = amount.DeepCopy()
	}
	return list
}
