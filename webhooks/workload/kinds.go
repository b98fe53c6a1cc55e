package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/perreview"
)

// A templateKind is a resource that has a template for Pods. T decodes no more of it than its Pods depend on.
type templateKind[T any] struct {
	resource schema.GroupVersionResource
	field    string
	template func(*T) *corev1.PodTemplateSpec
	// controller makes the Pods.
	controller controller
	// complete, if set, gives a Pod what that controller adds beyond the metadata of every Pod.
	complete func(object *T, name string, pod *corev1.PodTemplateSpec)
}

type anyTemplateKind interface {
	validate(wh *webhooks.WebHook, path string, fn rule) (remove func())
}

func templateKinds() []anyTemplateKind {
	plain := func(resource schema.GroupVersionResource, c controller) templateKind[plainWorkload] {
		return templateKind[plainWorkload]{
			resource:   resource,
			field:      "spec.template",
			template:   func(w *plainWorkload) *corev1.PodTemplateSpec { return &w.Spec.Template },
			controller: c,
		}
	}
	core, apps, batch := corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion, batchv1.SchemeGroupVersion

	daemonSets := plain(apps.WithResource("daemonsets"), daemonSetController)
	daemonSets.complete = addDaemonTolerations
	jobs := plain(batch.WithResource("jobs"), jobController)
	jobs.complete = addJobFinalizer[plainWorkload]
	return []anyTemplateKind{
		plain(core.WithResource("replicationcontrollers"), replicationController),
		plain(apps.WithResource("deployments"), replicaSetController),
		plain(apps.WithResource("replicasets"), replicaSetController),
		templateKind[statefulSet]{
			resource:   apps.WithResource("statefulsets"),
			field:      "spec.template",
			template:   func(s *statefulSet) *corev1.PodTemplateSpec { return &s.Spec.Template },
			controller: statefulSetController,
			complete:   addIdentity,
		},
		daemonSets,
		jobs,
		templateKind[cronJob]{
			resource:   batch.WithResource("cronjobs"),
			field:      "spec.jobTemplate.spec.template",
			template:   func(c *cronJob) *corev1.PodTemplateSpec { return &c.Spec.JobTemplate.Spec.Template },
			controller: jobController,
			complete:   addJobFinalizer[cronJob],
		},
	}
}

// Rules get copies of a forecast, and never these.
type (
	plainWorkload struct {
		perreview.ReadOnly `json:"-"`
		Spec               struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	statefulSet struct {
		perreview.ReadOnly `json:"-"`
		Spec               struct {
			Template    corev1.PodTemplateSpec `json:"template"`
			ServiceName string                 `json:"serviceName"`
			Claims      []struct {
				Metadata struct {
					Name string `json:"name"`
				} `json:"metadata"`
			} `json:"volumeClaimTemplates"`
		} `json:"spec"`
	}
	cronJob struct {
		perreview.ReadOnly `json:"-"`
		Spec               struct {
			JobTemplate plainWorkload `json:"jobTemplate"`
		} `json:"spec"`
	}
)

func addJobFinalizer[T any](_ *T, _ string, pod *corev1.PodTemplateSpec) {
	if !slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
}

// addIdentity makes pod the first of its StatefulSet. The controller puts the claims in front of the other
// volumes. Here the volumes keep their indexes, which the requester sees in a denial.
func addIdentity(s *statefulSet, name string, pod *corev1.PodTemplateSpec) {
	pod.Name = name + "-0"
	pod.Spec.Hostname = pod.Name
	pod.Spec.Subdomain = s.Spec.ServiceName

	indexes := map[string]int{}
	for i, volume := range pod.Spec.Volumes {
		indexes[volume.Name] = i
	}
	for _, claim := range s.Spec.Claims {
		volume := corev1.Volume{Name: claim.Metadata.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume.Name + "-" + pod.Name}
		if i, ok := indexes[volume.Name]; ok {
			pod.Spec.Volumes[i] = volume
		} else {
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
	}
}

func addDaemonTolerations(_ *plainWorkload, _ string, pod *corev1.PodTemplateSpec) {
	tolerate := func(key string, effect corev1.TaintEffect) {
		added := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
		replaced := false
		for i := range pod.Spec.Tolerations {
			if added.MatchToleration(&pod.Spec.Tolerations[i]) {
				pod.Spec.Tolerations[i] = added
				replaced = true
			}
		}
		if !replaced {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, added)
		}
	}
	tolerate(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute)
	tolerate(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute)
	tolerate(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)
	tolerate(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule)
	tolerate(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule)
	tolerate(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule)
	}
}
