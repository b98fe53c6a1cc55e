// Package replicas limits the size of Deployments, however they are scaled.
package replicas

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
)

// Path is where the policy is served.
const Path = "/replicas"

// scalable is all that the policy reads, and fits a Deployment and a Scale alike.
type scalable struct {
	Spec struct {
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
}

// Register adds the policy to wh.
func Register(wh *webhooks.WebHook, limit int32) {
	check := func(_ context.Context, r *webhooks.Request[scalable]) error {
		// One that was too large before the policy may still shrink, and be
		// edited, and lose its finalizers.
		wanted := r.New.Spec.Replicas
		if wanted <= limit || r.Old != nil && wanted <= r.Old.Spec.Replicas {
			return nil
		}
		return field.Invalid(field.NewPath("spec", "replicas"), wanted, fmt.Sprintf("must be at most %d", limit))
	}
	apps := appsv1.SchemeGroupVersion
	webhooks.Validate(wh, webhooks.On(Path, apps.WithResource("deployments"), admissionv1.Create, admissionv1.Update), check)
	// kubectl scale and autoscalers never update the Deployment itself.
	webhooks.Validate(wh, webhooks.On(Path, apps.WithResource("deployments/scale"), admissionv1.Update), check)
}
