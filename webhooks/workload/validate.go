package workload

import (
	"context"
	"maps"
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

type (
	request = webhooks.Request[corev1.PodTemplateSpec]
	rule    = func(context.Context, *request) error
)

// Validate adds fn to the chain at path, for creating and updating Pods,
// ReplicationControllers, Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs
// and CronJobs, and for pods/ephemeralcontainers and pods/resize.
//
// r.New and r.Old are the Pod template, or the metadata and the spec of a Pod. The
// rest of r is about the whole object. fn names fields as for a Pod, such as
// spec.containers[0].image, and the requester sees their real paths. A template has
// the defaults that its Pods will get, such as requests that equal the limits, and
// a StatefulSet's has a volume for each of its claim templates.
//
// An update that leaves the template's labels, annotations and spec alone is
// allowed without a call, so that a violator can be scaled down and deleted.
// What Kubernetes' own controllers create from a template is [webhooks.Request.Copied],
// so under [webhooks.OnlyNewViolations] an old violator can replace its Pods.
//
// remove takes fn out of the chain. Validate panics on a mistake, as
// [webhooks.Validate] does.
func Validate(wh *webhooks.WebHook, path string, fn func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error) (remove func()) {
	if fn == nil {
		panic("workload: the rule for " + path + " is nil; pass a function")
	}
	judge := func(ctx context.Context, r *request) error {
		if keepsTemplate(r) {
			return nil
		}
		if !isPod(r) {
			applyPodDefaults(r)
		}
		r.Copied = isCreatedByController(r.AdmissionRequest)
		return fn(ctx, r)
	}

	var removers []func()
	for _, k := range kinds() {
		route := webhooks.On(path, k.resource, admissionv1.Create, admissionv1.Update)
		removers = append(removers, k.view.validate(wh, route, judge))
	}
	for _, subresource := range []string{"pods/ephemeralcontainers", "pods/resize"} {
		route := webhooks.On(path, corev1.SchemeGroupVersion.WithResource(subresource), admissionv1.Update)
		removers = append(removers, podView().validate(wh, route, judge))
	}
	return removeAll(removers)
}

func removeAll(removers []func()) func() {
	return func() {
		for _, remove := range removers {
			remove()
		}
	}
}

// keepsTemplate leaves out what is a Pod's own business, such as its owners and, unlike in a
// template, its finalizers. The API server spells both objects alike.
func keepsTemplate(r *request) bool {
	if r.Old == nil || r.PartialOld {
		return false
	}
	return maps.Equal(r.Old.Labels, r.New.Labels) &&
		maps.Equal(r.Old.Annotations, r.New.Annotations) &&
		(isPod(r) || slices.Equal(r.Old.Finalizers, r.New.Finalizers)) &&
		reflect.DeepEqual(&r.Old.Spec, &r.New.Spec)
}

func isPod(r *request) bool { return r.Resource.Resource == "pods" }

func applyPodDefaults(r *request) {
	poddefaults.Apply(&r.New.Spec)
	if r.Old != nil {
		poddefaults.Apply(&r.Old.Spec)
	}
}
