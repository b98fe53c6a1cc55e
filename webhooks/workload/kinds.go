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
		{v1("apps", "statefulsets"), controllerView()},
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
}

func (v viewOf[T]) validate(wh *webhooks.WebHook, route webhooks.Route, fn rule) (remove func()) {
	return webhooks.Validate(wh, route, webhooks.Within(v.field, v.template, fn))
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
	cronJob struct {
		Spec struct {
			JobTemplate controller `json:"jobTemplate"`
		} `json:"spec"`
	}
)

func podView() view {
	return viewOf[pod]{"", func(p *pod) *corev1.PodTemplateSpec { return (*corev1.PodTemplateSpec)(p) }}
}

func controllerView() view {
	return viewOf[controller]{"spec.template", func(c *controller) *corev1.PodTemplateSpec { return &c.Spec.Template }}
}

func cronJobView() view {
	return viewOf[cronJob]{"spec.jobTemplate.spec.template", func(c *cronJob) *corev1.PodTemplateSpec {
		return &c.Spec.JobTemplate.Spec.Template
	}}
}
