package rules

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/workload"
)

func pinnedImages(_ context.Context, r *request) error {
	var errs field.ErrorList
	for path, container := range workload.Containers(&r.New.Spec) {
		if !strings.Contains(container.Image, "@sha256:") {
			errs = append(errs, field.Invalid(path.Child("image"), container.Image, "pin it by digest"))
		}
	}
	return errs.ToAggregate()
}

// owner wants the label owner to be the same as on the namespace.
func owner(namespaces *lookup.Objects[corev1.Namespace]) rule {
	return func(ctx context.Context, r *request) error {
		namespace, err := namespaces.Get(ctx, "", r.Namespace)
		if err != nil {
			return err
		}
		owner := r.New.Labels["owner"]
		if namespace != nil && owner == namespace.Labels["owner"] {
			return nil
		}
		path := field.NewPath("metadata", "labels").Key("owner")
		return field.ErrorList{field.Invalid(path, owner, "must equal the namespace's label")}.ToAggregate()
	}
}

// hostNetwork leaves the node's network to the teams that have an exception.
func hostNetwork(_ context.Context, r *request) error {
	if !r.New.Spec.HostNetwork {
		return nil
	}
	// An error that is not in a list guards the whole of an old violator, whose image must not change either.
	return field.Forbidden(field.NewPath("spec", "hostNetwork"), "this needs an exception")
}

func fixedAccount(_ context.Context, r *request) error {
	if r.Old == nil {
		return nil
	}
	path := field.NewPath("spec", "serviceAccountName")
	return validation.ValidateImmutableField(r.New.Spec.ServiceAccountName, r.Old.Spec.ServiceAccountName, path).ToAggregate()
}

func defaultSeccomp(_ context.Context, r *request) error {
	spec := &r.New.Spec
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	if spec.SecurityContext.SeccompProfile == nil {
		spec.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return nil
}
