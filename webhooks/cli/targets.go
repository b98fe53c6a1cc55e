package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/hookmux/hookmux/webhooks"
)

// A target is a resource to list, and the paths that want it in that version.
type target struct {
	resource   schema.GroupVersionResource
	kind       string
	namespaced bool
	listable   bool
	paths      []string
}

func (t *target) isCoveredBy(rule v1.RuleWithOperations) bool {
	namespace := ""
	if t.namespaced {
		namespace = metav1.NamespaceDefault
	}
	create := admission.NewAttributesRecord(nil, nil, schema.GroupVersionKind{}, namespace, "", t.resource, "", admission.Create, nil, true, nil)
	return (&rules.Matcher{Rule: rule, Attr: create}).Matches()
}

// targetsOf gives each path the most preferred version of each resource that its
// rules cover. It also returns what they cover that cannot be listed.
func targetsOf(
	rulesByPath map[string][]v1.RuleWithOperations, groups []*metav1.APIGroup, lists []*metav1.APIResourceList, unavailable map[schema.GroupVersion]error,
) (targets []target, problems []error) {
	targets = servedResources(groups, lists)
	missing := map[string]error{}
	for _, path := range slices.Sorted(maps.Keys(rulesByPath)) {
		taken := map[schema.GroupResource]bool{}
		for i := range targets {
			if t := &targets[i]; t.listable && !taken[t.resource.GroupResource()] && slices.ContainsFunc(rulesByPath[path], t.isCoveredBy) {
				t.paths, taken[t.resource.GroupResource()] = append(t.paths, path), true
			}
		}
		for _, rule := range rulesByPath[path] {
			maps.Copy(missing, unlistable(rule, targets, unavailable))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		problems = append(problems, errors.Wrapf(missing[name], "list %s", name))
	}
	targets = slices.DeleteFunc(targets, func(t target) bool { return t.paths == nil })
	if len(targets)+len(problems) == 0 {
		problems = append(problems, errors.New("no validator covers creating an object that a cluster stores"))
	}
	return targets, problems
}

// servedResources lists the versions of a group in the server's order of preference.
func servedResources(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) (all []target) {
	for _, group := range groups {
		for _, version := range group.Versions {
			i := slices.IndexFunc(lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == version.GroupVersion })
			if i < 0 {
				continue
			}
			for _, r := range lists[i].APIResources {
				if !strings.Contains(r.Name, "/") {
					resource := schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name}
					all = append(all, target{resource: resource, kind: r.Kind, namespaced: r.Namespaced, listable: slices.Contains(r.Verbs, "list")})
				}
			}
		}
	}
	return all
}

// unlistable returns why the cluster does not serve something that rule names.
func unlistable(rule v1.RuleWithOperations, served []target, unavailable map[schema.GroupVersion]error) map[string]error {
	missing := map[string]error{}
	if !slices.Contains(rule.Operations, v1.Create) && !slices.Contains(rule.Operations, v1.OperationAll) {
		return missing
	}
	for _, resource := range rule.Resources {
		resource, subresource, _ := strings.Cut(resource, "/")
		if subresource != "" && subresource != webhooks.Any {
			continue
		}
		narrowed := rule
		narrowed.Resources, narrowed.Scope = []string{resource}, nil
		for version, err := range unavailable {
			if t := (target{resource: version.WithResource(resource)}); t.isCoveredBy(narrowed) {
				missing[version.String()] = err
			}
		}
		if resource != webhooks.Any && !slices.ContainsFunc(served, func(t target) bool { return t.isCoveredBy(narrowed) }) {
			name := schema.GroupResource{Group: strings.Join(rule.APIGroups, ","), Resource: resource}
			missing[name.String()] = errors.Errorf("the cluster does not serve it in version %s", strings.Join(rule.APIVersions, " or "))
		}
	}
	return missing
}
