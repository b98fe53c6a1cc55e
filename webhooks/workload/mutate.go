package workload

import (
	"context"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Mutate adds fn to the chain at path, for the kinds of [Validate]. fn edits r.New,
// which is a Pod when it is created, or a template when it is created or changed.
// A Pod that is made from an edited template comes to fn again, so keep fn idempotent.
//
// fn is not called where an edit would do harm:
//
//   - An update leaves the template alone. An edit would start a rollout.
//   - The update is of a Pod or a Job, whose spec cannot change.
//   - Another object controls the workload, as a Deployment does its ReplicaSets. It
//     would not know the workload again. The Pods still come to fn.
//   - A node reports a mirror Pod, which runs as it is.
//
// On a Pod from one of Kubernetes' controllers, fn can add labels, but not change or remove
// any. The controller would lose sight of the Pod, and make others without end.
//
// remove takes fn out of the chain. Mutate panics on a mistake, as [webhooks.Mutate] does.
func Mutate(wh *webhooks.WebHook, path string, fn func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error) (remove func()) {
	if fn == nil {
		panic("workload: the mutator for " + path + " is nil; pass a function")
	}
	edit := func(ctx context.Context, r *request) error {
		if keepsTemplate(r) || isMirrorPod(r) || isControlledWorkload(r) {
			return nil
		}
		if isPod(r) && isCreatedByController(r.AdmissionRequest) {
			defer restoreLabels(r, maps.Clone(r.New.Labels))
		}
		return fn(ctx, r)
	}

	var removers []func()
	for _, k := range kinds() {
		operations := []admissionv1.Operation{admissionv1.Create, admissionv1.Update}
		if k.resource.Resource == "pods" || k.resource.Resource == "jobs" {
			operations = operations[:1]
		}
		removers = append(removers, k.view.mutate(wh, webhooks.On(path, k.resource, operations...), edit))
	}
	return removeAll(removers)
}

// isMirrorPod also goes by the requester, since anyone can set an annotation.
func isMirrorPod(r *request) bool {
	_, marked := r.New.Annotations[corev1.MirrorPodAnnotationKey]
	return marked && isPod(r) && slices.Contains(r.UserInfo.Groups, "system:nodes")
}

func isControlledWorkload(r *request) bool {
	if isPod(r) {
		return false
	}
	var workload struct {
		Metadata struct {
			OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(r.Object.Raw, &workload) // the API server has decoded the metadata
	return metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: workload.Metadata.OwnerReferences}) != nil
}

func restoreLabels(r *request, labels map[string]string) {
	if r.New == nil {
		return
	}
	for key, value := range labels {
		if edited, ok := r.New.Labels[key]; !ok || edited != value {
			metav1.SetMetaDataLabel(&r.New.ObjectMeta, key, value)
			r.Logger().WithField("label", key).Warn("a mutator's edit is dropped, as the Pod's controller may select by the label")
		}
	}
}
