package workload

import (
	"context"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/perreview"
	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

// A forecast is a review's templates as their Pods will be. The rules of one path share it.
type forecast struct {
	once sync.Once
	// unchanged says that an update leaves the template alone. Nothing else is set then.
	unchanged bool
	new, old  *corev1.PodTemplateSpec
	denial    error
}

func (k templateKind[T]) validate(wh *webhooks.WebHook, path string, fn rule) (remove func()) {
	route := webhooks.On(path, k.resource, admissionv1.Create, admissionv1.Update)
	mutators := mutatorsOf(wh).beside(path)
	return webhooks.Validate(wh, route, func(ctx context.Context, whole *webhooks.Request[T]) error {
		judge := func(ctx context.Context, r *request) error {
			f := perreview.Value[forecast](ctx, mutators)
			f.once.Do(func() { k.fill(ctx, f, mutators, whole, r) })
			if f.unchanged || f.denial != nil {
				return f.denial
			}
			judged := *r
			judged.New = f.new.DeepCopy()
			judged.Old = f.old.DeepCopy()
			judged.Copied = isCreatedByController(r.AdmissionRequest)
			return fn(ctx, &judged)
		}
		return webhooks.Within(k.field, k.template, judge)(ctx, whole)
	})
}

// fill makes the forecast. r is whole, narrowed to the template.
func (k templateKind[T]) fill(ctx context.Context, f *forecast, mutators *validatorsView, whole *webhooks.Request[T], r *request) {
	f.unchanged = r.Old != nil && !r.PartialOld && sameContent(r.Old, r.New) && slices.Equal(r.Old.Finalizers, r.New.Finalizers)
	if f.unchanged {
		return
	}
	run := dryRun{wh: mutators.wh, paths: mutators.calledIn(r.Namespace), controller: k.controller, validator: r}
	f.new, f.denial = run.admit(ctx, k.firstPod(whole.New, r))
	if f.denial == nil && len(f.new.Labels) > len(r.New.Labels) {
		f.denial = checkSelector(r, f.new.Labels)
	}
	if whole.Old != nil && f.denial == nil {
		run.stored = true
		f.old, _ = run.admit(ctx, k.firstPod(whole.Old, r))
	}
}

// firstPod returns a Pod of object as it reaches the mutating webhooks.
func (k templateKind[T]) firstPod(object *T, r *request) *corev1.PodTemplateSpec {
	pod := k.template(object).DeepCopy()
	owner := metav1.OwnerReference{
		APIVersion:         k.controller.apiVersion,
		Kind:               k.controller.kind,
		Name:               r.Name,
		Controller:         new(true),
		BlockOwnerDeletion: new(true),
	}
	pod.ObjectMeta = metav1.ObjectMeta{
		GenerateName:    r.Name + "-",
		Namespace:       r.Namespace,
		Labels:          pod.Labels,
		Annotations:     pod.Annotations,
		Finalizers:      pod.Finalizers,
		OwnerReferences: []metav1.OwnerReference{owner},
	}
	if k.complete != nil {
		k.complete(object, r.Name, pod)
	}
	poddefaults.Apply(&pod.Spec)
	poddefaults.NameAccount(&pod.Spec)
	return pod
}
