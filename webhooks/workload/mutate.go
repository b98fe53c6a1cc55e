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
// For the same reasons, a label that a selector may depend on keeps its value: one that
// the workload's selector names, and any that a controller has given its Pod.
//
// remove takes fn out of the chain. Mutate panics on a mistake, as [webhooks.Mutate] does.
func Mutate(wh *webhooks.WebHook, path string, fn func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error) (remove func()) {
	if fn == nil {
		panic("workload: the mutator for " + path + " is nil; pass a function")
	}
	edit := func(ctx context.Context, r *request) error {
		if keepsTemplate(r) || isMirrorPod(r) {
			return nil
		}
		whole, err := readWhole(r)
		if err != nil {
			return err
		}
		if whole.isControlled() && !isPod(r) {
			return nil
		}
		fixed := whole.selectedLabels(r)
		err = fn(ctx, r)
		if r.New != nil {
			for key, value := range fixed {
				metav1.SetMetaDataLabel(&r.New.ObjectMeta, key, value)
			}
		}
		return err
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

// A whole is what Mutate needs of the object around a template.
type whole struct {
	Metadata struct {
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		// Selector is a LabelSelector, or in a ReplicationController plain labels.
		Selector map[string]any `json:"selector"`
	} `json:"spec"`
}

func readWhole(r *request) (w whole, err error) {
	if isPod(r) {
		w.Metadata.OwnerReferences = r.New.OwnerReferences
		return w, nil
	}
	if err := codec.Unmarshal(r.Object.Raw, &w); err != nil {
		return w, codec.NewMisfitError(err)
	}
	return w, nil
}

func (w whole) isControlled() bool {
	return metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: w.Metadata.OwnerReferences}) != nil
}

// selectedLabels returns those labels of r.New that a selector may depend on.
func (w whole) selectedLabels(r *request) map[string]string {
	labels := maps.Clone(r.New.Labels)
	if isPod(r) && w.isControlled() {
		return labels
	}
	maps.DeleteFunc(labels, func(key, _ string) bool { return !w.selects(key) })
	return labels
}

func (w whole) selects(key string) bool {
	selector := w.Spec.Selector
	matchLabels, _ := selector["matchLabels"].(map[string]any)
	expressions, _ := selector["matchExpressions"].([]any)
	inExpression := slices.ContainsFunc(expressions, func(item any) bool {
		expression, _ := item.(map[string]any)
		return expression["key"] == key
	})
	return selector[key] != nil || matchLabels[key] != nil || inExpression
}
