package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// namespace returns that of the webhook's Service. It reports false if there is no
// Service, or the rules are an installer's.
func (r *rules) namespace() (_ object[*corev1.Namespace], ok bool) {
	name := r.callers.config.Service.Namespace
	namespace := object[*corev1.Namespace]{
		api: r.callers.client.CoreV1().Namespaces(), resource: corev1.Resource("namespaces"), name: name,
	}
	return namespace, r.callers.adopt == nil && name != ""
}

// watchNamespace leaves it to withdraw to say, once, that the right is missing.
func (r *rules) watchNamespace(ctx context.Context, wake func(), _ func(error)) {
	if namespace, ok := r.namespace(); ok {
		namespace.watch(ctx, wake, func(error) {})
	}
}

// withdraw removes the entries that call the webhook, if its namespace is being deleted.
// Rules that outlived it would block the cluster, with nothing left to mend them.
func (r *rules) withdraw(ctx context.Context) (deleted bool, err error) {
	namespace, ok := r.namespace()
	if !ok {
		return false, nil
	}
	if live, err := namespace.get(ctx); apierrors.IsForbidden(err) {
		r.journal.warnOnce("error", err.Error(), "deleting the webhook's namespace would leave its rules behind")
	} else if err == nil && live.DeletionTimestamp != nil && !r.namespaceDeleted.Swap(true) {
		r.journal.logger.Warnf("removing the webhook's rules, because %s is being deleted", namespace)
	}
	if !r.namespaceDeleted.Load() {
		return false, nil
	}
	var goals []goal
	for _, c := range r.callers.configurations() {
		goals = append(goals, goal{configuration: c, change: func(live *registration.Configuration) error {
			live.Webhooks = slices.DeleteFunc(live.Webhooks, r.callers.config.IsCalledBy)
			return nil
		}})
	}
	_, _, err = reach(ctx, goals)
	return true, err
}
