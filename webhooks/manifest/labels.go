package manifest

import (
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

func selectsObjects(e *registration.Entry) bool {
	return len(e.ObjectSelector.MatchLabels)+len(e.ObjectSelector.MatchExpressions) > 0
}

// An unlabelled is a request that does not send the object that it acts on, and so lacks its labels.
type unlabelled struct {
	target    rulematch.Target
	operation v1.OperationType
	kind      string
}

var unlabelledRequests = []unlabelled{
	{rulematch.TargetOf(webhooks.Any, "*/scale"), v1.Update, "a Scale"},
	{rulematch.TargetOf("", "pods/eviction"), v1.Create, "an Eviction"},
	{rulematch.TargetOf("", "pods/binding"), v1.Create, "a Binding"},
	{rulematch.TargetOf("", "bindings"), v1.Create, "a Binding"},
	{rulematch.TargetOf("", "serviceaccounts/token"), v1.Create, "a TokenRequest"},
	{rulematch.TargetOf("", "pods/exec"), v1.Connect, "options"},
	{rulematch.TargetOf("", "pods/attach"), v1.Connect, "options"},
	{rulematch.TargetOf("", "pods/portforward"), v1.Connect, "options"},
	{rulematch.TargetOf("", "*/proxy"), v1.Connect, "options"},
}

// podMakers are the built-in resources that have a Pod template.
var podMakers = []rulematch.Target{
	rulematch.TargetOf("", "replicationcontrollers"),
	rulematch.TargetOf("apps", "deployments"),
	rulematch.TargetOf("apps", "replicasets"),
	rulematch.TargetOf("apps", "statefulsets"),
	rulematch.TargetOf("apps", "daemonsets"),
	rulematch.TargetOf("batch", "jobs"),
	rulematch.TargetOf("batch", "cronjobs"),
}

// checkObjectSelector refuses a selector that would be asked about other labels than its author means.
func checkObjectSelector(info webhooks.PathInfo, e *registration.Entry) error {
	if !selectsObjects(e) {
		return nil
	}
	const mend = "remove Policy.ObjectSelector, and test the label in the handler"
	for _, r := range e.Rules {
		for _, request := range unlabelledRequests {
			if request.isSentBy(r) {
				return errors.Errorf("for %s the API server sends %s, "+
					"so the object selector never sees the labels of the object: %s",
					r.Resources, request.kind, mend)
			}
		}
		coversPodMaker := slices.ContainsFunc(podMakers, func(t rulematch.Target) bool { return t.CoveredBy(r.Rule) })
		if coversPodMaker && checksEveryWorkload(info) {
			return errors.Errorf("the object selector sees the labels of a workload, such as a Deployment, "+
				"and not those of its Pods: %s",
				mend)
		}
	}
	return nil
}

func (u unlabelled) isSentBy(r rule) bool {
	if !rulematch.ListCovers(r.Operations, u.operation) {
		return false
	}
	for _, group := range r.APIGroups {
		for _, resource := range r.Resources {
			named := rulematch.TargetOf(group, resource)
			// A plain "*" covers bindings, but asks for whatever has the label, which is what the selector gives.
			if resource != webhooks.Any && u.target.Overlaps(named) && !u.scalesNothing(named) {
				return true
			}
		}
	}
	return false
}

// scalesNothing spares "pods/*" and the like. In the core group only ReplicationControllers have a scale.
func (u unlabelled) scalesNothing(named rulematch.Target) bool {
	isCoreScale := u.target.Subresource == "scale" && named.Group == ""
	return isCoreScale && !rulematch.Covers(named.Resource, "replicationcontrollers")
}

// checksEveryWorkload reports whether a path has a route for each of podMakers by
// name, as package workload registers them.
func checksEveryWorkload(info webhooks.PathInfo) bool {
	routed := map[rulematch.Target]bool{}
	for _, route := range info.Routes {
		routed[rulematch.TargetOf(route.Resource.Group, route.Resource.Resource)] = true
	}
	return !slices.ContainsFunc(podMakers, func(t rulematch.Target) bool { return !routed[t] })
}
