// Package workload applies one rule to every built-in kind that makes Pods.
package workload

import (
	"context"
	"maps"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
)

type rule = func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error

// Validate adds fn to the chain at path, for creating and updating Pods,
// ReplicationControllers, Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs
// and CronJobs, and for pods/ephemeralcontainers and pods/resize.
//
// r.New and r.Old are the Pod template, or the metadata and the spec of a Pod. The
// rest of r is about the whole object. fn names fields as for a Pod, such as
// spec.containers[0].image, and the requester sees their real paths.
//
// An update that leaves the template's labels, annotations and spec alone is
// allowed without a call, so that a violator can be scaled down and deleted.
//
// remove takes fn out of the chain. Validate panics on a mistake, as
// [webhooks.Validate] does.
func Validate(wh *webhooks.WebHook, path string, fn func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error) (remove func()) {
	if fn == nil {
		panic("workload: the rule for " + path + " is nil; pass a function")
	}
	on := func(group, resource string) webhooks.Route {
		return webhooks.On(path, schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, admissionv1.Create, admissionv1.Update)
	}
	onPod := func(subresource string) webhooks.Route {
		return webhooks.On(path, corev1.SchemeGroupVersion.WithResource("pods/"+subresource), admissionv1.Update)
	}
	removers := []func(){
		validate[pod](wh, on("", "pods"), fn),
		validate[pod](wh, onPod("ephemeralcontainers"), fn),
		validate[pod](wh, onPod("resize"), fn),
		validate[controller](wh, on("", "replicationcontrollers"), fn),
		validate[controller](wh, on("apps", "deployments"), fn),
		validate[controller](wh, on("apps", "replicasets"), fn),
		validate[controller](wh, on("apps", "statefulsets"), fn),
		validate[controller](wh, on("apps", "daemonsets"), fn),
		validate[controller](wh, on("batch", "jobs"), fn),
		validate[cronJob](wh, on("batch", "cronjobs"), fn),
	}
	return func() {
		for _, remove := range removers {
			remove()
		}
	}
}

// A view decodes only the template of an object.
type view[V any] interface {
	*V
	// template also returns its path.
	template() (*corev1.PodTemplateSpec, string)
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

func (p *pod) template() (*corev1.PodTemplateSpec, string) { return (*corev1.PodTemplateSpec)(p), "" }

func (c *controller) template() (*corev1.PodTemplateSpec, string) {
	return &c.Spec.Template, "spec.template"
}

func (c *cronJob) template() (*corev1.PodTemplateSpec, string) {
	return &c.Spec.JobTemplate.Spec.Template, "spec.jobTemplate.spec.template"
}

func validate[V any, P view[V]](wh *webhooks.WebHook, route webhooks.Route, fn rule) (remove func()) {
	return webhooks.Validate(wh, route, func(ctx context.Context, whole *webhooks.Request[V]) error {
		r := &webhooks.Request[corev1.PodTemplateSpec]{AdmissionRequest: whole.AdmissionRequest}
		s := scope.Of(r)
		*s = *scope.Of(whole)
		r.New, s.Root = P(whole.New).template()
		if whole.Old != nil {
			if r.Old, _ = P(whole.Old).template(); !s.PartialOld && same(r.Old, r.New) {
				return nil
			}
		}
		return scope.Label{Root: s.Root}.Mark(fn(ctx, r))
	})
}

// same leaves out the rest of a Pod's metadata, such as its finalizers and owners.
// The API server spells both objects alike.
func same(a, b *corev1.PodTemplateSpec) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && reflect.DeepEqual(&a.Spec, &b.Spec)
}
