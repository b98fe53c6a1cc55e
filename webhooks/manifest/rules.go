package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

type rule = v1.RuleWithOperations

// deriveRules gives each resource a rule of its own, so that no wildcard can
// clash with a neighbour.
func deriveRules(routes []webhooks.Route, mapper meta.RESTMapper) ([]rule, error) {
	operations := map[schema.GroupVersionResource][]v1.OperationType{}
	for _, route := range routes {
		resources := []schema.GroupVersionResource{route.Resource}
		if route.Kind.Kind != "" {
			mapped, err := resourcesOfKind(route, routes, mapper)
			if err != nil {
				return nil, err
			}
			resources = mapped
		}
		for _, resource := range resources {
			operations[resource] = append(operations[resource], operationsOf(route)...)
		}
	}
	var rules []rule
	for _, r := range slices.SortedFunc(maps.Keys(operations), compareResources) {
		slices.Sort(operations[r])
		rules = append(rules, ruleFor(r, withoutCovered(operations[r], isWildcard)))
	}
	return rules, nil
}

func compareResources(a, b schema.GroupVersionResource) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Version, b.Version))
}

func ruleFor(r schema.GroupVersionResource, operations []v1.OperationType) rule {
	return rule{
		Operations: operations,
		Rule:       v1.Rule{APIGroups: []string{r.Group}, APIVersions: []string{r.Version}, Resources: []string{r.Resource}},
	}
}

func operationsOf(route webhooks.Route) (operations []v1.OperationType) {
	for _, op := range route.Operations {
		operations = append(operations, v1.OperationType(op))
	}
	return operations
}

// resourcesOfKind returns the main resource of own's kind: in its version, or else in
// those that the path's typed handlers need it converted to, or else in every version.
func resourcesOfKind(
	own webhooks.Route, routes []webhooks.Route, mapper meta.RESTMapper,
) (resources []schema.GroupVersionResource, err error) {
	const mend = "set Policy.Rules for the path, or register a typed handler, which names its resource"
	kind := own.Kind
	if kind.Kind == webhooks.Any {
		return []schema.GroupVersionResource{{Group: kind.Group, Version: webhooks.Any, Resource: webhooks.Any}}, nil
	}
	if kind.Group == webhooks.Any {
		return nil, errors.Errorf("the kind %s in any group has no one resource: %s", kind.Kind, mend)
	}
	if mapper == nil {
		return nil, errors.Errorf("the resource of the kind %s is not known: set Config.Mapper, or %s", kind, mend)
	}
	mappings, err := mapper.RESTMappings(kind)
	if err != nil || len(mappings) == 0 {
		return nil, errors.Wrapf(err, "find the resource of the kind %s (if it has none, %s)", kind, mend)
	}
	main := mappings[0].Resource.GroupResource()
	if own.Resource.Version != "" {
		return []schema.GroupVersionResource{main.WithVersion(own.Resource.Version)}, nil
	}
	mainTarget := rulematch.TargetOf(main.Group, main.Resource)
	for _, route := range routes {
		typed := route.Resource
		forResource := route.Kind.Kind == "" && rulematch.TargetOf(typed.Group, typed.Resource).Overlaps(mainTarget)
		forKind := route.Kind == kind && typed.Version != ""
		if forResource || forKind {
			resources = append(resources, main.WithVersion(typed.Version))
		}
	}
	if resources == nil {
		resources = append(resources, main.WithVersion(webhooks.Any))
	}
	return resources, nil
}

// explicitRules checks Policy.Rules. The API server refuses most entries that a
// wildcard beside them covers, depending on their order, so those are left out.
func explicitRules(rules []rule) ([]rule, error) {
	for i := range rules {
		r := &rules[i]
		if err := checkRule(r); err != nil {
			return nil, errors.Wrapf(err, "Policy.Rules[%d]", i)
		}
		r.Operations = withoutCovered(r.Operations, isWildcard)
		r.APIGroups = withoutCovered(r.APIGroups, isWildcard)
		r.APIVersions = withoutCovered(r.APIVersions, isWildcard)
		r.Resources = withoutCovered(r.Resources, resourceCovers)
	}
	return rules, nil
}

func checkRule(r *rule) error {
	if len(r.Operations) == 0 || len(r.APIGroups) == 0 || len(r.APIVersions) == 0 || len(r.Resources) == 0 {
		return errors.New(`a list is empty: set Operations, APIGroups ("" is the core group), APIVersions and Resources`)
	}
	if slices.Contains(r.APIVersions, "") {
		return errors.New(`a version is "": name one, or use "*"`)
	}
	for _, resource := range r.Resources {
		if slices.Contains(strings.Split(resource, "/"), "") || resource != strings.ToLower(resource) {
			return errors.Errorf(`no request has the resource %q: use the lower-case plural, such as "pods" or "pods/exec"`,
				resource)
		}
	}
	for _, op := range r.Operations {
		if op != webhooks.Any && !wire.IsOperation(admissionv1.Operation(op)) {
			return errors.Errorf(`the operation %q is unknown: use CREATE, UPDATE, DELETE, CONNECT or "*"`, op)
		}
	}
	if r.Scope != nil {
		return oneOf("Scope", *r.Scope, v1.AllScopes, v1.ClusterScope, v1.NamespacedScope)
	}
	return nil
}

func isWildcard(a, _ string) bool { return a == webhooks.Any }

func resourceCovers(a, b string) bool {
	return rulematch.TargetOf("", a).Covers(rulematch.TargetOf("", b))
}

// withoutCovered drops repeats, and items that another one covers.
func withoutCovered[S ~string](list []S, covers func(a, b string) bool) (kept []S) {
	for _, item := range list {
		coversItem := func(other S) bool { return other != item && covers(string(other), string(item)) }
		if !slices.ContainsFunc(list, coversItem) && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}
