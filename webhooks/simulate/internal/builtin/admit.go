package builtin

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

// Admit does to a new object what the admission plugins of every cluster do, as far as
// that depends on no other object. The API server runs those plugins before the
// mutating webhooks, and once more if a webhook has changed the object.
func Admit(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		addServiceAccount(o)
		addPriority(&o.Spec)
		tolerateBriefly(&o.Spec, corev1.TaintNodeNotReady)
		tolerateBriefly(&o.Spec, corev1.TaintNodeUnreachable)
	case *corev1.PersistentVolumeClaim:
		addFinalizer(&o.ObjectMeta, "kubernetes.io/pvc-protection")
	case *corev1.PersistentVolume:
		addFinalizer(&o.ObjectMeta, "kubernetes.io/pv-protection")
	case *corev1.Node:
		taint := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if !slices.ContainsFunc(o.Spec.Taints, func(had corev1.Taint) bool { return had.MatchTaint(&taint) }) {
			o.Spec.Taints = append(o.Spec.Taints, taint)
		}
	case metav1.Object: // of a type that is not in every release of the libraries
		kind := object.GetObjectKind().GroupVersionKind()
		if kind.Group == storagev1.GroupName && kind.Kind == "VolumeAttributesClass" {
			addFinalizer(o, "kubernetes.io/vac-protection")
		}
	}
}

func addFinalizer(object metav1.Object, finalizer string) {
	if !slices.Contains(object.GetFinalizers(), finalizer) {
		object.SetFinalizers(append(object.GetFinalizers(), finalizer))
	}
}

const (
	tokenVolumePrefix = "kube-api-access-"
	tokenFolder       = "/var/run/secrets/kubernetes.io/serviceaccount"
)

func addServiceAccount(pod *corev1.Pod) {
	if _, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; isMirror {
		return
	}
	spec := &pod.Spec
	poddefaults.NameAccount(spec)
	if automount := spec.AutomountServiceAccountToken; automount != nil && !*automount {
		return
	}

	// A cluster ends the name with five random characters.
	mount := corev1.VolumeMount{Name: tokenVolumePrefix + "xxxxx", ReadOnly: true, MountPath: tokenFolder}
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool {
		return strings.HasPrefix(v.Name, tokenVolumePrefix)
	})
	if existing >= 0 {
		mount.Name = spec.Volumes[existing].Name
	}
	inInit := mountInEach(spec.InitContainers, mount)
	inOrdinary := mountInEach(spec.Containers, mount)
	if existing < 0 && (inInit || inOrdinary) {
		spec.Volumes = append(spec.Volumes, tokenVolume(mount.Name))
	}
}

// mountInEach leaves out a container that has something else at the mount's path.
func mountInEach(containers []corev1.Container, mount corev1.VolumeMount) (added bool) {
	hasSamePath := func(other corev1.VolumeMount) bool { return other.MountPath == mount.MountPath }
	for i := range containers {
		c := &containers[i]
		if !slices.ContainsFunc(c.VolumeMounts, hasSamePath) {
			c.VolumeMounts = append(c.VolumeMounts, mount)
			added = true
		}
	}
	return added
}

func tokenVolume(name string) corev1.Volume {
	token := &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}
	ca := &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
		Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
	}
	namespace := &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{
		Path:     "namespace",
		FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"},
	}}}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		DefaultMode: new(corev1.ProjectedVolumeSourceDefaultMode),
		Sources:     []corev1.VolumeProjection{{ServiceAccountToken: token}, {ConfigMap: ca}, {DownwardAPI: namespace}},
	}}}
}

// priorities has the classes that every cluster has.
var priorities = map[string]int32{
	"":                        0,
	"system-cluster-critical": 2_000_000_000,
	"system-node-critical":    2_000_001_000,
}

func addPriority(spec *corev1.PodSpec) {
	if priority, known := priorities[spec.PriorityClassName]; known {
		spec.Priority = cmp.Or(spec.Priority, &priority)
		spec.PreemptionPolicy = cmp.Or(spec.PreemptionPolicy, new(corev1.PreemptLowerPriority))
	}
}

// tolerateBriefly lets a Pod stay for five minutes on a node with the taint, unless the Pod says otherwise.
func tolerateBriefly(spec *corev1.PodSpec, taint string) {
	for _, t := range spec.Tolerations {
		if (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "") {
			return
		}
	}
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
		Key:               taint,
		Operator:          corev1.TolerationOpExists,
		Effect:            corev1.TaintEffectNoExecute,
		TolerationSeconds: new(int64(300)),
	})
}
