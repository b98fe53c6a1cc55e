// Package v2 holds the webhooks of the API's second version.
package v2

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	apiv2 "github.com/hookmux/hookmux/examples/operator/api/v2"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

// SetupWidgetWebhookWithManager registers the defaulting, validation and conversion of Widgets.
func SetupWidgetWebhookWithManager(mgr ctrl.Manager) error {
	return controllerruntime.NewWebhookManagedBy(mgr, &apiv2.Widget{}).
		WithDefaulter(&WidgetDefaulter{}).
		WithValidator(&WidgetValidator{Client: mgr.GetClient()}).
		Complete()
}

// +kubebuilder:webhook:path=/mutate-example-com-v2-widget,mutating=true,failurePolicy=fail,sideEffects=None,groups=example.com,resources=widgets,verbs=create;update,versions=v2,name=mwidget-v2.example.com,admissionReviewVersions=v1

// WidgetDefaulter fills in what a Widget leaves out.
type WidgetDefaulter struct{}

// Default gives a Widget one replica at least.
func (*WidgetDefaulter) Default(ctx context.Context, w *apiv2.Widget) error {
	ctrl.LoggerFrom(ctx).Info("defaulting")
	w.Spec.Replicas = max(w.Spec.Replicas, 1)
	return nil
}

// +kubebuilder:webhook:path=/validate-example-com-v2-widget,mutating=false,failurePolicy=fail,sideEffects=None,groups=example.com,resources=widgets,verbs=create;update,versions=v2,name=vwidget-v2.example.com,admissionReviewVersions=v1
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch

// WidgetValidator wants a Widget's ConfigMap to exist.
type WidgetValidator struct {
	Client client.Reader
}

// ValidateCreate looks the ConfigMap up.
func (v *WidgetValidator) ValidateCreate(ctx context.Context, w *apiv2.Widget) (admission.Warnings, error) {
	if w.Spec.Config == nil {
		return admission.Warnings{"spec.config is not set, so the default settings apply"}, nil
	}
	err := v.Client.Get(ctx, client.ObjectKey{Namespace: w.Namespace, Name: w.Spec.Config.Name}, &corev1.ConfigMap{})
	if apierrors.IsNotFound(err) {
		return nil, apierrors.NewInvalid(apiv2.GroupVersion.WithKind("Widget").GroupKind(), w.Name, field.ErrorList{
			field.NotFound(field.NewPath("spec", "config", "name"), w.Spec.Config.Name),
		})
	}
	return nil, err
}

// ValidateUpdate lets a Widget that is being deleted go, though its ConfigMap went first.
func (v *WidgetValidator) ValidateUpdate(ctx context.Context, _, w *apiv2.Widget) (admission.Warnings, error) {
	if w.DeletionTimestamp != nil {
		return nil, nil
	}
	return v.ValidateCreate(ctx, w)
}

// ValidateDelete is never called, since the marker does not name the verb.
func (*WidgetValidator) ValidateDelete(context.Context, *apiv2.Widget) (admission.Warnings, error) {
	return nil, nil
}
