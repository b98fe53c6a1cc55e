package cluster

import (
	"context"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/internal/registration"
)

// An undo puts objects back as they were, in the order in which they were saved.
type undo struct {
	steps []func(context.Context) error
	err   error
}

// snapshot returns what RestoreOnExit runs. The configurations go first, so that
// they do not stand in the way of the rest.
func (r *Reconciler) snapshot(ctx context.Context, s source, e *election) (restore func(context.Context) error, err error) {
	if !r.RestoreOnExit {
		return func(context.Context) error { return nil }, nil
	}
	var u undo
	for _, c := range configurationsOf(r.Client, r.Config) {
		save(ctx, &u, c.object, r.Adopt == nil, func(live, saved *registration.Configuration) {
			live.Webhooks, live.Labels, live.Annotations = saved.Webhooks, saved.Labels, saved.Annotations
		})
	}
	for _, o := range r.CRDs.objects() {
		save(ctx, &u, o, false, func(live, saved crd) {
			conversion, _, _ := unstructured.NestedFieldNoCopy(saved.Object, "spec", "conversion")
			_ = unstructured.SetNestedField(live.Object, conversion, "spec", "conversion") // spec is an object
		})
	}
	if secret, ok := s.(*secretSource); ok {
		save(ctx, &u, secret.object, true, func(live, saved *corev1.Secret) {
			if foreignManager(live) == "" {
				live.Data, live.Annotations = saved.Data, saved.Annotations
			}
		})
	}
	if e != nil {
		save(ctx, &u, e.lease, true, func(_, _ *coordinationv1.Lease) {}) // released by now
	}
	return func(ctx context.Context) (err error) {
		if e != nil && !e.led && e.holder != "" {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, passTimeout)
		defer cancel()
		for _, step := range u.steps {
			err = errors.Join(err, ignoreNotFound(step(ctx)))
		}
		return err
	}, u.err
}

// save remembers o. If it is missing, and ours to create, it will be deleted.
func save[T apiObject](ctx context.Context, u *undo, o object[T], ours bool, putBack func(live, saved T)) {
	switch saved, err := o.get(ctx); {
	case err == nil:
		u.steps = append(u.steps, func(ctx context.Context) error {
			_, err := o.edit(ctx, func(live T) error { putBack(live, saved); return nil }, nil)
			return err
		})
	case !apierrors.IsNotFound(err):
		u.err = errors.Join(u.err, err)
	case ours:
		u.steps = append(u.steps, func(ctx context.Context) error {
			return o.wrap("delete", o.api.Delete(ctx, o.name, metav1.DeleteOptions{}))
		})
	}
}
