package workload

import (
	"context"
	"maps"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
)

type (
	request = webhooks.Request[corev1.PodTemplateSpec]
	rule    = func(context.Context, *request) error
)

// Validate adds fn to the chain at path, for creating and updating Pods,
// ReplicationControllers, Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs
// and CronJobs, and for pods/ephemeralcontainers and pods/resize.
//
// r.New and r.Old are the metadata and the spec of a Pod. The rest of r is about the whole
// object. fn names fields as for a Pod, such as spec.containers[0].image, and the requester
// sees their real paths.
//
// An update that leaves the labels, annotations and spec of the Pod or the template alone is
// allowed without a call, so that a violator can be scaled down and deleted.
// What Kubernetes' own controllers create from a template is [webhooks.Request.Copied],
// so under [webhooks.OnlyNewViolations] an old violator can replace its Pods.
//
// # Templates
//
// For a template, r.New and r.Old are the first Pod that would be made from it. That Pod has:
//
//   - What its controller adds: the namespace, an owner, a DaemonSet's tolerations, a Job's
//     finalizer, and a StatefulSet's host name, subdomain and claims.
//   - The defaults that only Pods get, such as requests that equal the limits, host ports under
//     hostNetwork, the ServiceAccount "default", and AppArmor profiles from their annotations.
//   - The edits of the functions that wh has from [Mutate]. They run once for a review, as a dry run
//     of the controller's request, in the order in which the API server calls their paths.
//
// An index in a denial is that of the Pod, so it is off by one after a container that a mutator puts in front.
//
// A mutator's denial is the template's denial, whatever fn is wrapped in. So is a label that a mutator adds,
// if the workload's selector rules it out. If a mutator fails, or outlasts three quarters of the review's
// time, the template is judged without the edits of its path, and the requester is warned.
//
// A mutator counts only if each of its path's selectors, and its match conditions, are empty or the
// same as those of path. A selector on nothing but the namespace's name counts where it matches.
// A mutator under an exception does not count. Conditions are not evaluated, so those that both
// paths have must not leave out the Pods of a template that they let in.
//
// remove takes fn out of the chain. Validate panics on a mistake, as
// [webhooks.Validate] does.
func Validate(wh *webhooks.WebHook, path string, fn func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error) (remove func()) {
	if fn == nil {
		panic("workload: the rule for " + path + " is nil; pass a function")
	}
	judgePod := onPods(func(ctx context.Context, r *request) error {
		// A Pod's owners and finalizers are its own business.
		if r.Old != nil && !r.PartialOld && sameContent(r.Old, r.New) {
			return nil
		}
		r.Copied = isCreatedByController(r.AdmissionRequest)
		return fn(ctx, r)
	})

	removers := []func(){webhooks.Validate(wh, podRoute(path, "pods", admissionv1.Create, admissionv1.Update), judgePod)}
	for _, k := range templateKinds() {
		removers = append(removers, k.validate(wh, path, fn))
	}
	for _, subresource := range []string{"pods/ephemeralcontainers", "pods/resize"} {
		removers = append(removers, webhooks.Validate(wh, podRoute(path, subresource, admissionv1.Update), judgePod))
	}
	return removeAll(removers...)
}

// A pod is decoded without its status.
type pod corev1.PodTemplateSpec

func onPods(fn rule) func(context.Context, *webhooks.Request[pod]) error {
	return webhooks.Within("", func(p *pod) *corev1.PodTemplateSpec { return (*corev1.PodTemplateSpec)(p) }, fn)
}

func podRoute(path, resource string, operations ...admissionv1.Operation) webhooks.Route {
	return webhooks.On(path, corev1.SchemeGroupVersion.WithResource(resource), operations...)
}

func removeAll(removers ...func()) func() {
	return func() {
		for _, remove := range removers {
			remove()
		}
	}
}

// sameContent can compare exactly, since the API server spells both objects alike.
func sameContent(a, b *corev1.PodTemplateSpec) bool {
	return maps.Equal(a.Labels, b.Labels) &&
		maps.Equal(a.Annotations, b.Annotations) &&
		reflect.DeepEqual(&a.Spec, &b.Spec)
}
