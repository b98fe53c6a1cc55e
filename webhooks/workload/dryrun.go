package workload

import (
	"context"
	"encoding/json"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

// A dryRun takes a template's Pod from the controller's request to the validating webhooks.
type dryRun struct {
	wh         *webhooks.WebHook
	paths      []mutatingPath
	controller controller
	validator  *request
	// stored says that the template is the stored one. Nobody hears of that run, and nothing denies it.
	stored bool
}

func (d dryRun) admit(ctx context.Context, pod *corev1.PodTemplateSpec) (_ *corev1.PodTemplateSpec, denial error) {
	for _, path := range d.paths {
		r := d.requestFor(pod)
		rehearsal := mounts.Rehearsal{Path: path.path, Request: r, Mutate: d.chainOf(path), Silent: d.stored}
		if denial := mounts.Of(d.wh).Rehearse(ctx, rehearsal); denial != nil && !d.stored {
			return nil, denial
		}
		if r.New != pod {
			pod = r.New
			poddefaults.ApplyAll(&pod.Spec)
		}
	}
	poddefaults.Prepare(&pod.ObjectMeta, &pod.Spec)
	return pod, nil
}

// chainOf returns the mutators of a path as one. Each gets a request of its own, as in a real chain.
func (d dryRun) chainOf(path mutatingPath) rule {
	return func(ctx context.Context, r *request) error {
		held := tiesOf(r)
		for i, fn := range path.mutators {
			own := *r
			own.AdmissionRequest = r.DeepCopy()
			if i > 0 {
				own.New = r.New.DeepCopy()
				own.Object.Raw = encoded(own.New)
			}
			if err := fn(ctx, &own); err != nil {
				return err
			}
			if own.New == nil {
				return webhooks.Failure(errors.New("a mutator set New to nil: return an error to deny"))
			}
			r.New = own.New
			held.restore(r.New)
			if err := held.checkLabels(r.New); err != nil && !d.stored {
				return err
			}
		}
		return nil
	}
}

// requestFor returns the controller's request to create pod, as a dry run.
func (d dryRun) requestFor(pod *corev1.PodTemplateSpec) *request {
	kind := metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
	resource := metav1.GroupVersionResource{Version: "v1", Resource: "pods"}
	r := *d.validator
	r.New = pod
	r.Old = nil
	r.PartialOld = false
	r.AdmissionRequest = &admissionv1.AdmissionRequest{
		UID:             r.UID,
		Kind:            kind,
		RequestKind:     &kind,
		Resource:        resource,
		RequestResource: &resource,
		Namespace:       pod.Namespace,
		Name:            pod.Name,
		Operation:       admissionv1.Create,
		DryRun:          new(true),
		UserInfo: authenticationv1.UserInfo{
			Username: accountPrefix + d.controller.account,
			Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"},
		},
	}
	r.Object.Raw = encoded(pod)
	return &r
}

func encoded(pod *corev1.PodTemplateSpec) []byte {
	whole := struct {
		metav1.TypeMeta
		*corev1.PodTemplateSpec
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, pod}
	raw, _ := json.Marshal(whole) // no value of these types fails to encode
	return raw
}
