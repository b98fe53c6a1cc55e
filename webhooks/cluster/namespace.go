package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/internal/registration"
)

// A namespace is that of the webhook's Service. Rules that outlived it would
// block the cluster, with nothing left to mend them.
type namespace struct {
	*Reconciler
	object     object[*corev1.Namespace]
	deleted    atomic.Bool
	warnUnseen sync.Once
}

// namespace returns nil if there is no Service, or the rules are an installer's.
func (r *Reconciler) namespace() *namespace {
	if r.Adopt != nil || r.Config.Service.Namespace == "" {
		return nil
	}
	return &namespace{Reconciler: r, object: object[*corev1.Namespace]{
		api: r.Client.CoreV1().Namespaces(), resource: corev1.Resource("namespaces"), name: r.Config.Service.Namespace,
	}}
}

// watch leaves it to withdraw to say, once, that the right is missing.
func (n *namespace) watch(ctx context.Context, wake func(), _ func(error)) {
	if n != nil {
		n.object.watch(ctx, wake, func(error) {})
	}
}

// withdraw removes the entries that call the webhook, if n is being deleted.
func (n *namespace) withdraw(ctx context.Context) (deleted bool, err error) {
	if n == nil {
		return false, nil
	}
	if live, err := n.object.get(ctx); apierrors.IsForbidden(err) {
		n.warnUnseen.Do(func() {
			n.logger().WithError(err).Warn("deleting the webhook's namespace would leave its rules behind")
		})
	} else if err == nil && live.DeletionTimestamp != nil && !n.deleted.Swap(true) {
		n.logger().Warnf("removing the webhook's rules, because %s is being deleted", n.object)
	}
	if !n.deleted.Load() {
		return false, nil
	}
	var goals []goal
	for _, c := range n.configurations() {
		goals = append(goals, goal{configuration: c, change: func(live *registration.Configuration) error {
			live.Webhooks = slices.DeleteFunc(live.Webhooks, n.config().IsCalledBy)
			return nil
		}})
	}
	_, _, err = reach(ctx, goals)
	return true, err
}
