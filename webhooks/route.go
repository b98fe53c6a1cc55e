package webhooks

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Any matches every group, kind, version, resource or operation. For resources
// it means what it does in a webhook rule: "*" covers no subresource, "pods/*"
// covers pods and all their subresources, and "*/*" covers everything.
const Any = "*"

// A Route says which requests a handler is for. Build one with [On].
type Route struct {
	// Path is cleaned as the API server cleans it, so "/a/b/" is served at "/a/b".
	Path string
	// Resource is set for typed handlers, and Kind for those from AddHandler. The route
	// of a [KindHandler] has a Kind, and a Resource that names only its version.
	Resource   schema.GroupVersionResource
	Kind       schema.GroupKind
	Operations []admissionv1.Operation

	// WriteGoForm has a mutator store what controller-runtime would. If the mutator changes
	// anything, the patch also writes the rest of the object as encoding/json does, nulls
	// included: "5m" becomes "5m0s", the quantity 1 becomes "1", and an absent struct {}. A
	// later update from a Go client then changes nothing by accident. What the mutator
	// zeroes is removed if Go omits it, even a bool.
	//
	// Unknown fields, and explicit zeros that Go omits, stay on their items either way.
	// By default the patch holds just the edits. [Validate] panics if it is set.
	WriteGoForm bool `json:",omitempty"`
}

// On returns the route for ops on resource at path. The resource is named as in
// a webhook rule: "pods", "pods/exec" or "deployments/scale".
func On(path string, resource schema.GroupVersionResource, ops ...admissionv1.Operation) Route {
	return Route{Path: path, Resource: resource, Operations: ops}.clone()
}

func (r Route) clone() Route {
	r.Operations = slices.Clone(r.Operations)
	return r
}

func (r Route) equal(other Route) bool {
	return r.Path == other.Path && r.Resource == other.Resource && r.Kind == other.Kind && r.WriteGoForm == other.WriteGoForm &&
		slices.Equal(r.Operations, other.Operations)
}

func mistake(format string, args ...any) string {
	return "webhooks: " + fmt.Sprintf(format, args...)
}

// cleanPath returns p as the API server would send it.
func cleanPath(p string) string {
	isInvisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	if strings.ContainsAny(p, "{}?#%") || strings.ContainsFunc(p, isInvisible) {
		panic(mistake(`the path %q is a pattern or a URL; use a plain path, such as "/validate-pods"`, p))
	}
	return path.Clean("/" + p)
}

func (r Route) checkOperations() {
	if len(r.Operations) == 0 {
		panic(mistake("the route on %q has no operations; pass at least one to On, such as admissionv1.Create", r.Path))
	}
	for _, op := range r.Operations {
		if op != Any && !wire.IsOperation(op) {
			panic(mistake("the route on %q has the operation %q; use admissionv1.Create, Update, Delete or Connect, or webhooks.Any", r.Path, op))
		}
	}
}

// mutableOperations returns those of a mutator's route.
func (r Route) mutableOperations() []admissionv1.Operation {
	if slices.Contains(r.Operations, admissionv1.Delete) {
		panic(mistake("Mutate on %q: a DELETE has no object to change; use Validate for it, on another path", r.Path))
	}
	r.checkOperations()
	if slices.Contains(r.Operations, Any) {
		return []admissionv1.Operation{admissionv1.Create, admissionv1.Update, admissionv1.Connect}
	}
	return r.Operations
}

// checkResource refuses resources that no request could ever name.
func (r Route) checkResource() {
	gvr := r.Resource
	parts := strings.Split(gvr.Resource, "/")
	switch {
	case r.Kind != schema.GroupKind{}:
		panic(mistake("the typed route on %q has a Kind; build it with On, which takes a resource", r.Path))
	case len(parts) > 2 || slices.Contains(parts, "") || gvr.Resource != strings.ToLower(gvr.Resource):
		panic(mistake(`the route on %q has the resource %q; use the lower-case plural, such as "pods" or "deployments/scale"`, r.Path, gvr.Resource))
	case gvr.Version == "" || strings.Contains(gvr.Group+gvr.Version, "/"):
		panic(mistake(`the route on %q has the group %q and the version %q; set them apart, such as "apps" and "v1", or use webhooks.Any`, r.Path, gvr.Group, gvr.Version))
	case gvr.Group == "core":
		panic(mistake(`the route on %q has the group "core"; the core group's name is ""`, r.Path))
	}
}
