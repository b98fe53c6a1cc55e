package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// resourceIsGuessed reports whether the request's resource is only the plural of its kind, which no rule names.
func (r *run) resourceIsGuessed() bool {
	if r.known.source != fromPlural || !r.request.Resource.Empty() {
		return false
	}
	owner, isNamed := r.cluster.kinds.named[r.resource.GroupResource()]
	isOfRoute := isNamed && owner.source != fromLibraries // the plural of Endpoint is another kind's resource
	return !isOfRoute && !slices.Contains(r.cluster.unclaimed(r.kind.Group), r.known.resource)
}

// mayBeMisspelt returns an error if the path has a rule on a resource that the manifest may have meant.
func (r *run) mayBeMisspelt(e *entry) error {
	if r.cluster.options.AllowUnknownFields || !r.resourceIsGuessed() {
		return nil
	}
	version := r.kind.GroupVersion()
	for id, resource := range builtin.Resources() {
		if id.Group != version.Group || !slices.Contains(resource.Versions, version.Version) {
			continue
		}
		if _, covered := r.coveredAs(e, version.WithResource(resource.Name)); covered {
			return refused(clionly.UnknownError(fmt.Sprintf("unknown kind %.64q in %s", r.kind.Kind, version)))
		}
	}
	return nil
}

// mayBeCovered returns an error if the path has a rule on a resource that may be the true one of a custom kind.
func (r *run) mayBeCovered(e *entry) error {
	if !r.resourceIsGuessed() {
		return nil
	}
	for _, resource := range r.cluster.unclaimed(r.kind.Group) {
		if _, covered := r.coveredAs(e, r.kind.GroupVersion().WithResource(resource)); covered {
			return errors.Errorf("cannot tell whether the rule on %s covers the kind %.128s: "+
				"add its CRD, or the CRD of %[1]s", resource, r.kind.GroupKind())
		}
	}
	return nil
}

// unclaimed returns the resources of group that rules name, and that no known kind has.
// Any of those may be the resource of a kind whose plural is a guess.
func (c *Cluster) unclaimed(group string) []string {
	found := map[string]bool{}
	for _, e := range slices.Concat(c.mutating, c.validating) {
		for _, rule := range e.hook.Rules {
			for _, name := range rule.Resources {
				resource, _, _ := strings.Cut(name, "/")
				_, claimed := c.kinds.named[schema.GroupResource{Group: group, Resource: resource}]
				if !claimed && resource != webhooks.Any && slices.Contains(rule.APIGroups, group) {
					found[resource] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}
