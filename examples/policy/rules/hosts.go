package rules

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

// An ingress has only the fields that the rule reads, which keeps the cache small.
type ingress struct {
	Metadata struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Rules []hostRule `json:"rules"`
	} `json:"spec"`
}

type hostRule struct {
	Host string `json:"host"`
}

// uniqueHost keeps an Ingress from taking the host of another.
func uniqueHost(ingresses *lookup.Objects[ingress]) func(context.Context, *webhooks.Request[ingress]) error {
	return func(ctx context.Context, r *webhooks.Request[ingress]) error {
		all, err := ingresses.List(ctx, "")
		if err != nil {
			return err
		}
		var errs field.ErrorList
		for i, own := range r.New.Spec.Rules {
			isRival := func(other *ingress) bool {
				return slices.Contains(other.Spec.Rules, own) && other.Metadata != r.New.Metadata
			}
			if own.Host != "" && slices.ContainsFunc(all, isRival) {
				errs = append(errs, field.Duplicate(field.NewPath("spec", "rules").Index(i).Child("host"), own.Host))
			}
		}
		return errs.ToAggregate()
	}
}
