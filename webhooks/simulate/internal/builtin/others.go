package builtin

import (
	"cmp"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/webhooks/internal/defaulting"
)

func defaultService(service *corev1.Service) {
	spec := &service.Spec
	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	defaultSessionAffinity(spec)

	switch cmp.Or(spec.Type, corev1.ServiceTypeClusterIP) {
	case corev1.ServiceTypeClusterIP:
		if len(spec.ExternalIPs) > 0 {
			spec.ExternalTrafficPolicy = cmp.Or(spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
		}
	case corev1.ServiceTypeLoadBalancer:
		defaultLoadBalancer(service)
		fallthrough
	case corev1.ServiceTypeNodePort:
		spec.ExternalTrafficPolicy = cmp.Or(spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	default:
		return
	}
	spec.InternalTrafficPolicy = cmp.Or(spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
}

func defaultSessionAffinity(spec *corev1.ServiceSpec) {
	switch spec.SessionAffinity {
	case "", corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		config := cmp.Or(spec.SessionAffinityConfig, &corev1.SessionAffinityConfig{})
		config.ClientIP = cmp.Or(config.ClientIP, &corev1.ClientIPConfig{})
		timeout := corev1.DefaultClientIPServiceAffinitySeconds
		config.ClientIP.TimeoutSeconds = cmp.Or(config.ClientIP.TimeoutSeconds, &timeout)
		spec.SessionAffinityConfig = config
	}
}

func defaultLoadBalancer(service *corev1.Service) {
	service.Spec.AllocateLoadBalancerNodePorts = cmp.Or(service.Spec.AllocateLoadBalancerNodePorts, new(true))
	for i := range service.Status.LoadBalancer.Ingress {
		if ingress := &service.Status.LoadBalancer.Ingress[i]; ingress.IP != "" {
			ingress.IPMode = cmp.Or(ingress.IPMode, new(corev1.LoadBalancerIPModeVIP))
		}
	}
}

func moveStringData(secret *corev1.Secret) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, text := range secret.StringData {
		secret.Data[key] = []byte(text)
	}
	secret.StringData = nil
}

func labelWithName(namespace *corev1.Namespace) {
	if namespace.Name != "" {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	}
}

func defaultNode(node *corev1.Node) {
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	spec := &node.Spec
	if spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR) {
		spec.PodCIDRs = []string{spec.PodCIDR}
	}
	if len(spec.PodCIDRs) > 0 {
		spec.PodCIDR = spec.PodCIDRs[0]
	}
}

func defaultLimits(item *corev1.LimitRangeItem) {
	if item.Type == corev1.LimitTypeContainer {
		item.Default = withMissing(item.Default, item.Max)
		item.DefaultRequest = withMissing(item.DefaultRequest, item.Default)
		item.DefaultRequest = withMissing(item.DefaultRequest, item.Min)
	}
}

// withMissing returns list, with each resource that it lacks taken from source.
func withMissing(list, source corev1.ResourceList) corev1.ResourceList {
	if list == nil {
		list = corev1.ResourceList{}
	}
	for name, quantity := range source {
		if _, ok := list[name]; !ok {
			list[name] = quantity.DeepCopy()
		}
	}
	return list
}

func defaultPolicyTypes(spec *networkingv1.NetworkPolicySpec) {
	if len(spec.PolicyTypes) > 0 {
		return
	}
	spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	if len(spec.Egress) > 0 {
		spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	}
}

// defaultDeviceCount takes a request for devices, of whichever type and version.
func defaultDeviceCount(request reflect.Value) {
	mode := request.FieldByName("AllocationMode")
	if !mode.IsValid() { // from v1beta2 on, a DeviceRequest only holds other requests
		return
	}
	if !request.FieldByName("DeviceClassName").IsZero() {
		defaulting.SetIfZero(mode, "ExactCount")
	}
	if mode.String() == "ExactCount" {
		defaulting.SetIfZero(request.FieldByName("Count"), 1)
	}
}
