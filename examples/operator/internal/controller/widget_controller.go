// Package controller stands for the rest of the operator, which the move leaves alone.
package controller

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv2 "github.com/hookmux/hookmux/examples/operator/api/v2"
)

// +kubebuilder:rbac:groups=example.com,resources=widgets,verbs=get;list;watch

// WidgetReconciler logs each change to a Widget.
type WidgetReconciler struct{}

// Reconcile is where an operator does its work.
func (*WidgetReconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	ctrl.LoggerFrom(ctx).Info("reconciled")
	return ctrl.Result{}, nil
}

// SetupWithManager registers r. Its index makes the manager list Widgets, through
// conversion, before it starts any controller.
func (r *WidgetReconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &apiv2.Widget{}, "spec.config.name", func(o client.Object) []string {
		if config := o.(*apiv2.Widget).Spec.Config; config != nil {
			return []string{config.Name}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&apiv2.Widget{}).Complete(r)
}
