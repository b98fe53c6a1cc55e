package manifest

import (
	"slices"
	"strings"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// checkSent refuses a route or a rule that the API server accepts, and never calls.
func checkSent(info webhooks.PathInfo, e *registration.Entry) error {
	rules := slices.Clone(e.Rules)
	for _, route := range info.Routes { // in a rule, a neighbour's operation would hide the mistake
		if route.Kind.Kind == "" {
			rules = append(rules, ruleFor(route.Resource, operationsOf(route)))
		}
	}
	for _, r := range rules {
		for _, resource := range r.Resources {
			var sent []v1.OperationType
			for _, group := range r.APIGroups {
				sent = append(sent, operationsSent(group, resource)...)
			}
			switch {
			case len(sent) == 0:
				return errors.Errorf("the API server never sends %s to a webhook: remove it", resource)
			case !rulematch.ListsOverlap(r.Operations, sent):
				return errors.Errorf("the API server sends %s only with %s, never with %s: use that", resource, sent, r.Operations)
			case selectsObjects(e) && slices.Equal(sent, []v1.OperationType{v1.Connect}):
				return errors.Errorf("the API server never sends %s to a path with an object selector: "+
					"give it a path without one", resource)
			}
		}
	}
	return nil
}

// operationsSent returns the operations that can come for a resource, as a rule names it.
func operationsSent(group, resource string) []v1.OperationType {
	name, subresource, _ := strings.Cut(resource, "/")
	switch {
	case group == v1.GroupName: // the API server spares these, so that no webhook can block its own removal
		return nil
	case subresource == "":
		return []v1.OperationType{v1.Create, v1.Update, v1.Delete}
	case subresource == "status", subresource == "scale":
		return []v1.OperationType{v1.Update}
	case group == "" || group == webhooks.Any && name == "pods":
		switch subresource {
		case "log":
			return nil
		case "exec", "attach", "portforward", "proxy":
			return []v1.OperationType{v1.Connect}
		case "binding", "eviction", "token":
			return []v1.OperationType{v1.Create}
		case "ephemeralcontainers", "resize", "finalize":
			return []v1.OperationType{v1.Update}
		}
	}
	return []v1.OperationType{v1.OperationAll}
}
