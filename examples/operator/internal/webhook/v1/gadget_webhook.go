// Package v1 holds the webhooks of the API's first version.
package v1

import (
	"context"
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	apiv1 "github.com/hookmux/hookmux/examples/operator/api/v1"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

// SetupGadgetWebhookWithManager registers the defaulting and validation of Gadgets.
func SetupGadgetWebhookWithManager(mgr ctrl.Manager) error {
	return controllerruntime.NewWebhookManagedBy(mgr, &apiv1.Gadget{}).
		WithDefaulter(&GadgetDefaulter{}).
		WithValidator(&GadgetValidator{}).
		Complete()
}

// +kubebuilder:webhook:path=/mutate-example-com-v1-gadget,mutating=true,failurePolicy=fail,sideEffects=None,groups=example.com,resources=gadgets,verbs=create,versions=v1,name=mgadget-v1.example.com,admissionReviewVersions=v1

// GadgetDefaulter fills in what a Gadget leaves out.
type GadgetDefaulter struct{}

// Default makes the requester the owner.
func (*GadgetDefaulter) Default(ctx context.Context, g *apiv1.Gadget) error {
	request, err := admission.RequestFromContext(ctx)
	if err == nil && g.Spec.Owner == "" {
		g.Spec.Owner = request.UserInfo.Username
	}
	return err
}

// +kubebuilder:webhook:path=/validate-example-com-v1-gadget,mutating=false,failurePolicy=fail,sideEffects=None,groups=example.com,resources=gadgets,verbs=update;delete,versions=v1,name=vgadget-v1.example.com,admissionReviewVersions=v1

// GadgetValidator guards a Gadget's owner and its lock.
type GadgetValidator struct{}

// ValidateCreate is never called, since the marker does not name the verb.
func (*GadgetValidator) ValidateCreate(context.Context, *apiv1.Gadget) (admission.Warnings, error) {
	return nil, nil
}

// ValidateUpdate keeps the owner.
func (*GadgetValidator) ValidateUpdate(_ context.Context, old, g *apiv1.Gadget) (admission.Warnings, error) {
	if g.Spec.Owner != old.Spec.Owner {
		return nil, fmt.Errorf("the gadget belongs to %s", old.Spec.Owner)
	}
	return nil, nil
}

// ValidateDelete keeps a Gadget that is locked.
func (*GadgetValidator) ValidateDelete(_ context.Context, g *apiv1.Gadget) (admission.Warnings, error) {
	if g.Spec.Locked {
		return nil, errors.New("the gadget is locked")
	}
	return nil, nil
}
