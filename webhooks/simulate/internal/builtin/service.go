package builtin

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// prepareService leaves out what depends on the cluster's network: addresses, their families and node ports.
func prepareService(spec *corev1.ServiceSpec) {
	if !hasClusterIP(spec) {
		return
	}
	if spec.ClusterIP != "" && len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	policy := corev1.IPFamilyPolicySingleStack
	if spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0 {
		policy = corev1.IPFamilyPolicyRequireDualStack
	}
	spec.IPFamilyPolicy = cmp.Or(spec.IPFamilyPolicy, &policy)
}

// keepWhatWasHandedOut restores the addresses and the ports that an update leaves empty,
// as a chart does with clusterIP: "" or nodePort: null.
func keepWhatWasHandedOut(spec, old *corev1.ServiceSpec) {
	if hasClusterIP(old) && hasClusterIP(spec) {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, old.ClusterIP)
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = old.ClusterIPs
		}
	}
	if hasHealthCheck(old) && hasHealthCheck(spec) {
		spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if !hasNodePorts(old) || !hasNodePorts(spec) {
		return
	}
	asked := slices.Clone(spec.Ports)
	for _, earlier := range old.Ports {
		isTaken := slices.ContainsFunc(asked, func(p corev1.ServicePort) bool { return p.NodePort == earlier.NodePort })
		i := slices.IndexFunc(asked, func(p corev1.ServicePort) bool { return p.Name == earlier.Name })
		if i >= 0 && asked[i].NodePort == 0 && !isTaken {
			spec.Ports[i].NodePort = earlier.NodePort
		}
	}
}

// dropWhatOnlyTheOldTypeNeeds clears the fields that the update has left as they were,
// and that the Service can no longer have.
func dropWhatOnlyTheOldTypeNeeds(service *corev1.Service, old *corev1.ServiceSpec) {
	spec := &service.Spec
	ends := func(need func(*corev1.ServiceSpec) bool) bool { return need(old) && !need(spec) }
	if ends(hasClusterIP) {
		clearIfSame(&spec.ClusterIP, old.ClusterIP)
		clearIfSame(&spec.ClusterIPs, old.ClusterIPs)
		clearIfSame(&spec.IPFamilies, old.IPFamilies)
		clearIfSame(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	}
	if ends(hasNodePorts) {
		for i, port := range spec.Ports {
			if slices.ContainsFunc(old.Ports, func(p corev1.ServicePort) bool { return p.NodePort == port.NodePort }) {
				spec.Ports[i].NodePort = 0
			}
		}
	}
	if ends(hasHealthCheck) {
		clearIfSame(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if ends(isLoadBalancer) {
		clearIfSame(&spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		clearIfSame(&spec.LoadBalancerClass, old.LoadBalancerClass)
		service.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
	if ends(isExternal) {
		clearIfSame(&spec.ExternalTrafficPolicy, old.ExternalTrafficPolicy)
	}
}

func clearIfSame[T any](field *T, old T) {
	if reflect.DeepEqual(*field, old) {
		var zero T
		*field = zero
	}
}

func hasClusterIP(s *corev1.ServiceSpec) bool { return s.Type != corev1.ServiceTypeExternalName }

func isLoadBalancer(s *corev1.ServiceSpec) bool { return s.Type == corev1.ServiceTypeLoadBalancer }

func hasNodePorts(s *corev1.ServiceSpec) bool {
	return isLoadBalancer(s) || s.Type == corev1.ServiceTypeNodePort
}

func hasHealthCheck(s *corev1.ServiceSpec) bool {
	return isLoadBalancer(s) && s.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func isExternal(s *corev1.ServiceSpec) bool {
	return hasNodePorts(s) || s.Type == corev1.ServiceTypeClusterIP && len(s.ExternalIPs) > 0
}
