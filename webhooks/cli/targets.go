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
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A target is a resource to list, and the paths that want it in that version.
type target struct {
	resource   schema.GroupVersionResource
	kind       string
	namespaced bool
	// stored is false for a resource that cannot be both created and listed, such as PodMetrics.
	stored bool
	paths  []string
}

func (t *target) isCoveredBy(rule v1.RuleWithOperations) bool {
	namespace := ""
	if t.namespaced {
		namespace = metav1.NamespaceDefault
	}
	create := admission.NewAttributesRecord(
		nil, nil, schema.GroupVersionKind{}, namespace, "", t.resource, "", admission.Create, nil, true, nil)
	return (&rules.Matcher{Rule: rule, Attr: create}).Matches()
}

// A catalog is what a cluster says that it serves.
type catalog struct {
	groups      []*restmapper.APIGroupResources
	unavailable map[schema.GroupVersion]error
}

func discover(config *rest.Config) (catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return catalog{}, err
	}
	groups, lists, err := client.ServerGroupsAndResources()
	unavailable, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return catalog{}, errors.Wrap(err, "ask the cluster for its resources")
	}
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	c := catalog{unavailable: unavailable}
	for _, group := range groups {
		byVersion := map[string][]metav1.APIResource{}
		for _, version := range group.Versions {
			byVersion[version.Version] = resources[version.GroupVersion]
		}
		c.groups = append(c.groups, &restmapper.APIGroupResources{Group: *group, VersionedResources: byVersion})
	}
	return c, nil
}

// resources lists the versions of a group in the server's order of preference.
func (c catalog) resources() (all []target) {
	for _, g := range c.groups {
		for _, version := range g.Group.Versions {
			groupVersion := schema.GroupVersion{Group: g.Group.Name, Version: version.Version}
			for _, r := range g.VersionedResources[version.Version] {
				if strings.Contains(r.Name, "/") {
					continue
				}
				all = append(all, target{
					resource:   groupVersion.WithResource(r.Name),
					kind:       r.Kind,
					namespaced: r.Namespaced,
					stored:     slices.Contains(r.Verbs, "create") && slices.Contains(r.Verbs, "list"),
				})
			}
		}
	}
	return all
}

// targetsOf gives each path the most preferred version of each resource that its
// rules cover. It also returns what they cover that cannot be listed.
func (c catalog) targetsOf(hooks []v1.ValidatingWebhook) (targets []target, problems []error) {
	targets = c.resources()
	missing := map[string]error{}
	for _, hook := range hooks {
		taken := map[schema.GroupResource]bool{}
		for i := range targets {
			t := &targets[i]
			if t.stored && !taken[t.resource.GroupResource()] && slices.ContainsFunc(hook.Rules, t.isCoveredBy) {
				t.paths = append(t.paths, registration.PathOf(hook.ClientConfig))
				taken[t.resource.GroupResource()] = true
			}
		}
		for _, rule := range hook.Rules {
			maps.Copy(missing, c.unlistable(rule, targets))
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

// unlistable returns why the cluster does not serve something that rule names.
func (c catalog) unlistable(rule v1.RuleWithOperations, served []target) map[string]error {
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
		narrowed.Resources = []string{resource}
		narrowed.Scope = nil
		for version, err := range c.unavailable {
			if t := (target{resource: version.WithResource(resource)}); t.isCoveredBy(narrowed) {
				missing[version.String()] = err
			}
		}
		isServed := slices.ContainsFunc(served, func(t target) bool { return t.isCoveredBy(narrowed) })
		if resource != webhooks.Any && !isServed {
			name := schema.GroupResource{Group: strings.Join(rule.APIGroups, ","), Resource: resource}
			versions := strings.Join(rule.APIVersions, " or ")
			missing[name.String()] = errors.Errorf("the cluster does not serve it in version %s", versions)
		}
	}
	return missing
}
