package builtin

import (
	"cmp"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/defaulting"
	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

// fillDependent gives the struct v the defaults that are no constants.
func fillDependent(v reflect.Value, name string) {
	switch name { // for the types that are not in every release of the libraries
	case "resource.DeviceRequest", "resource.DeviceSubRequest", "resource.ExactDeviceRequest":
		defaultDeviceCount(v)
	case "resource.DeviceTaint":
		defaulting.SetIfZero(v.FieldByName("TimeAdded"), metav1.Now())
	}
	poddefaults.FillDependent(v)
	switch o := v.Addr().Interface().(type) {
	case *corev1.Pod:
		defaultPod(o)
	case *corev1.ReplicationController:
		defaultReplicationController(o)
	case *appsv1.DeploymentStrategy:
		defaultDeploymentStrategy(o)
	case *appsv1.DaemonSet:
		defaultDaemonSet(o)
	case *appsv1.StatefulSetSpec:
		defaultStatefulSet(o)
	case *batchv1.Job:
		defaultJob(o)
	case *autoscalingv1.HorizontalPodAutoscaler:
		defaultOldAutoscaler(o)
	case *autoscalingv2.HorizontalPodAutoscalerSpec:
		defaultAutoscaler(o)

	case *corev1.Service:
		defaultService(o)
	case *corev1.Secret:
		moveStringData(o)
	case *corev1.Namespace:
		labelWithName(o)
	case *corev1.Node:
		defaultNode(o)
	case *corev1.LimitRangeItem:
		defaultLimits(o)
	case *corev1.PersistentVolume:
		o.Spec.PersistentVolumeReclaimPolicy = cmp.Or(o.Spec.PersistentVolumeReclaimPolicy, "Retain")
		o.Spec.VolumeMode = cmp.Or(o.Spec.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	case *networkingv1.NetworkPolicySpec:
		defaultPolicyTypes(o)
	case *rbacv1.Subject:
		if o.Kind == rbacv1.UserKind || o.Kind == rbacv1.GroupKind {
			o.APIGroup = cmp.Or(o.APIGroup, rbacv1.GroupName)
		}
	case *storagev1.CSIDriverSpec:
		if len(o.VolumeLifecycleModes) == 0 {
			o.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
		}
	case *apiextensionsv1.CustomResourceDefinition:
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(o)
	case *apiServiceReference:
		o.Port = cmp.Or(o.Port, 443)
	}
}
