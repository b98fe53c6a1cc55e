package standalone

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
)

// takeOver readies wh for the rules of the version that it replaces, which stay
// in force until the last of that version has stopped. What this version no
// longer checks is allowed, as it will be once its own rules are written. A path
// that was renamed is returned, with its new name.
func (c *connection) takeOver(ctx context.Context, wh *webhooks.WebHook, o *Options) (moved map[string]string, err error) {
	if o.Adopt != nil {
		return nil, nil // the rules are the installer's, and a check that it wants is never waived
	}
	config, api := o.config(), c.typed.AdmissionregistrationV1()
	validating, validatingErr := api.ValidatingWebhookConfigurations().Get(ctx, config.Name, metav1.GetOptions{})
	mutating, mutatingErr := api.MutatingWebhookConfigurations().Get(ctx, config.MutatingName, metav1.GetOptions{})
	for _, err := range []error{validatingErr, mutatingErr} {
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, errors.Wrap(err, "read the live rules")
		}
	}
	moved = map[string]string{}
	succeed(wh, webhooks.Validating, registration.FromValidating(validating).Webhooks, moved)
	succeed(wh, webhooks.Mutating, mutating.Webhooks, moved)
	return moved, nil
}

func succeed(wh *webhooks.WebHook, pathType webhooks.Type, live []registration.Entry, moved map[string]string) {
	own, liveRules := map[string]webhooks.PathInfo{}, map[string][]v1.RuleWithOperations{}
	for _, info := range wh.Paths() {
		own[info.Path] = info
	}
	for _, e := range live {
		path := registration.PathOf(e.ClientConfig)
		liveRules[path] = append(liveRules[path], e.Rules...)
	}
	// heirs returns the other paths that check a rule's resources and are not yet called for them.
	heirs := func(from string, rule v1.Rule) (paths []string) {
		for path, info := range own {
			called := slices.ContainsFunc(liveRules[path], func(r v1.RuleWithOperations) bool { return registration.RulesOverlap(r.Rule, rule) })
			if path != from && info.Policy.Type == pathType && !called && mayCheck(info, rule) {
				paths = append(paths, path)
			}
		}
		return paths
	}

	for path, rules := range liveRules {
		var allHeirs []string
		for _, rule := range rules {
			if !mayCheck(own[path], rule.Rule) {
				allHeirs = append(allHeirs, heirs(path, rule.Rule)...)
			}
		}
		slices.Sort(allHeirs)
		allHeirs = slices.Compact(allHeirs)
		target := path
		if len(allHeirs) == 1 && !own[path].Active() {
			target, moved[path] = allHeirs[0], allHeirs[0]
		} else if len(allHeirs) > 0 {
			logging.OrStandard(wh.Logger).WithField("path", path).Warn("checks have moved from this path to others, and fail here until the rules are rewritten")
			continue
		}
		for _, rule := range rules {
			if !mayCheck(own[target], rule.Rule) && cmp.Or(own[target].Policy.Type, pathType) == pathType {
				retire(wh, pathType, target, rule.Rule)
			}
		}
	}
}

// mayCheck goes by the group alone for a Handler, whose resource only discovery knows.
func mayCheck(info webhooks.PathInfo, rule v1.Rule) bool {
	return slices.ContainsFunc(info.Routes, func(r webhooks.Route) bool {
		own := v1.Rule{APIGroups: []string{r.Resource.Group}, Resources: []string{r.Resource.Resource}}
		if r.Kind.Kind != "" {
			own = v1.Rule{APIGroups: []string{r.Kind.Group}, Resources: []string{"*/*"}}
		}
		return registration.RulesOverlap(own, rule)
	})
}

// retire adds and removes a route, since routes that were removed are allowed.
func retire(wh *webhooks.WebHook, pathType webhooks.Type, path string, rule v1.Rule) {
	defer func() {
		if mistake := recover(); mistake != nil { // such as a path that the mux now serves otherwise
			logging.OrStandard(wh.Logger).WithField("path", path).WithField("cause", mistake).Warn("a live rule fails here until the rules are rewritten")
		}
	}()
	register := webhooks.Validate[struct{}]
	if pathType == webhooks.Mutating {
		register = webhooks.Mutate[struct{}]
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			route := webhooks.On(path, schema.GroupVersionResource{Group: group, Version: webhooks.Any, Resource: resource}, admissionv1.Create)
			register(wh, route, func(context.Context, *webhooks.Request[struct{}]) error { return nil })()
		}
	}
}
