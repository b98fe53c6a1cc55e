package manifest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

func checkPolicy(p webhooks.Policy) error {
	if p.Name != "" && len(validation.IsFullyQualifiedName(nil, p.Name)) > 0 {
		return errors.Errorf(`Policy.Name %q is not valid: `+
			`use a lower-case DNS name of three or more parts, such as "pods.example.com"`, p.Name)
	}
	if p.Timeout < 0 || p.Timeout > 30*time.Second || p.Timeout%time.Second != 0 {
		return errors.Errorf("Policy.Timeout is %s: use whole seconds from 1 to 30, such as 5*time.Second", p.Timeout)
	}
	if p.ReinvocationPolicy != "" && p.Type != webhooks.Mutating {
		return errors.New("Policy.ReinvocationPolicy is only for mutating paths: leave it empty")
	}
	return cmp.Or(
		emptyOrOneOf("Policy.FailurePolicy", p.FailurePolicy, v1.Fail, v1.Ignore),
		emptyOrOneOf("Policy.MatchPolicy", p.MatchPolicy, v1.Equivalent, v1.Exact),
		emptyOrOneOf("Policy.SideEffects", p.SideEffects, v1.SideEffectClassNone, v1.SideEffectClassNoneOnDryRun),
		emptyOrOneOf("Policy.ReinvocationPolicy", p.ReinvocationPolicy,
			v1.NeverReinvocationPolicy, v1.IfNeededReinvocationPolicy),
		checkSelector("NamespaceSelector", p.NamespaceSelector),
		checkSelector("ObjectSelector", p.ObjectSelector),
		checkConditions(p.MatchConditions),
	)
}

func emptyOrOneOf[S ~string](what string, value S, allowed ...S) error {
	if value == "" {
		return nil
	}
	return oneOf(what, value, allowed...)
}

func oneOf[S ~string](what string, value S, allowed ...S) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return errors.Errorf("%s is %q: use one of %q", what, value, allowed)
}

func checkSelector(name string, s *metav1.LabelSelector) error {
	var strict metavalidation.LabelSelectorValidationOptions
	return metavalidation.ValidateLabelSelector(s, strict, field.NewPath("Policy", name)).ToAggregate()
}

func checkConditions(conditions []v1.MatchCondition) error {
	const maxConditions = 64
	if len(conditions) > maxConditions {
		return errors.Errorf("Policy.MatchConditions has %d items: combine them into %d at most",
			len(conditions), maxConditions)
	}
	for i, c := range conditions {
		if err := registration.Invalid("the match condition's name", c.Name, validation.IsQualifiedName(c.Name)); err != nil {
			return err
		}
		if slices.ContainsFunc(conditions[:i], func(other v1.MatchCondition) bool { return other.Name == c.Name }) {
			return errors.Errorf("two match conditions have the name %q: rename one", c.Name)
		}
		if strings.TrimSpace(c.Expression) == "" {
			return errors.Errorf("the match condition %q has no expression: give it one, or remove it", c.Name)
		}
	}
	return nil
}

func (c Config) checkPath(path string) error {
	if c.URL != "" || path == "/" {
		return nil
	}
	for segment := range strings.SplitSeq(path[1:], "/") {
		if len(validation.IsDNS1123Subdomain(segment)) > 0 {
			return errors.Errorf("the API server takes no %q in a Service's path: "+
				"use lower-case letters and digits, with '-' or '.' between them", segment)
		}
	}
	return nil
}

// checkVersions refuses a wildcard version beside a fixed one. The API server
// converts an object only if no rule matches it as it is.
func checkVersions(rules []rule) error {
	isWild := func(r rule) bool { return r.APIVersions[0] == webhooks.Any }
	for _, wild := range rules {
		if !isWild(wild) {
			continue
		}
		for _, fixed := range rules {
			if !isWild(fixed) && rulematch.RulesOverlap(wild.Rule, fixed.Rule) {
				return errors.Errorf("%q is routed in version %s and, as %q, in any version, "+
					"so the API server would stop converting it: name the version in both, or give one a path of its own",
					fixed.Resources, fixed.APIVersions[0], wild.Resources)
			}
		}
	}
	return nil
}
