package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
)

// A kind is a resource that is a Pod, or has a template for Pods.
type kind struct {
	resource schema.GroupVersionResource
	view     view
}

func kinds() []kind {
	v1 := func(group, resource string) schema.GroupVersionResource {
		return schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}
	}
	return []kind{
		{v1("", "pods"), podView()},
		{v1("", "replicationcontrollers"), controllerView()},
		{v1("apps", "deployments"), controllerView()},
		{v1("apps", "replicasets"), controllerView()},
		{v1("apps", "statefulsets"), statefulSetView()},
		{v1("apps", "daemonsets"), controllerView()},
		{v1("batch", "jobs"), controllerView()},
		{v1("batch", "cronjobs"), cronJobView()},
	}
}

// A view registers a rule with a Go type that decodes only the template of an object.
type view interface {
	validate(wh *webhooks.WebHook, route webhooks.Route, fn rule) (remove func())
	mutate(wh *webhooks.WebHook, route webhooks.Route, fn rule) (remove func())
}

type viewOf[T any] struct {
	field    string
	template func(*T) *corev1.PodTemplateSpec
	// complete, if set, adds to the template what its controller gives each Pod. That is for validators.
	complete func(*T)
}

func (v viewOf[T]) validate(wh *webhooks.WebHook, route webhooks.Route, fn rule) (remove func()) {
	completed := func(object *T) *corev1.PodTemplateSpec {
		if v.complete != nil {
			v.complete(object)
		}
		return v.template(object)
	}
	return webhooks.Validate(wh, route, webhooks.Within(v.field, completed, fn))
}

func (v viewOf[T]) mutate(wh *webhooks.WebHook, route webhooks.Route, fn rule) (remove func()) {
	return webhooks.Mutate(wh, route, webhooks.Within(v.field, v.template, fn))
}

type (
	pod        corev1.PodTemplateSpec
	controller struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	statefulSet struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
			Claims   []struct {
				Metadata struct {
					Name string `json:"name"`
				} `json:"metadata"`
			} `json:"volumeClaimTemplates"`
		} `json:"spec"`
	}
	cronJob struct {
		Spec struct {
			JobTemplate controller `json:"jobTemplate"`
		} `json:"spec"`
	}
)

func podView() view {
	return viewOf[pod]{template: func(p *pod) *corev1.PodTemplateSpec { return (*corev1.PodTemplateSpec)(p) }}
}

func controllerView() view {
	return viewOf[controller]{
		field:    "spec.template",
		template: func(c *controller) *corev1.PodTemplateSpec { return &c.Spec.Template },
	}
}

func cronJobView() view {
	return viewOf[cronJob]{
		field:    "spec.jobTemplate.spec.template",
		template: func(c *cronJob) *corev1.PodTemplateSpec { return &c.Spec.JobTemplate.Spec.Template },
	}
}

func statefulSetView() view {
	return viewOf[statefulSet]{
		field:    "spec.template",
		template: func(s *statefulSet) *corev1.PodTemplateSpec { return &s.Spec.Template },
		complete: (*statefulSet).addClaimVolumes,
	}
}

// addClaimVolumes appends, so that the template's own volumes keep their indexes.
func (s *statefulSet) addClaimVolumes() {
	spec := &s.Spec.Template.Spec
	for _, claim := range s.Spec.Claims {
		volume := corev1.Volume{Name: claim.Metadata.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Metadata.Name}
		spec.Volumes = append(spec.Volumes, volume)
	}
}
