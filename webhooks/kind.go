package webhooks

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// checkKindOfRoute panics if no request of r can be what t is for.
func checkKindOfRoute(r Route, t *codec.Type) {
	id := t.Identity
	var holds schema.GroupVersionKind
	switch _, subresource, _ := strings.Cut(r.Resource.Resource, "/"); subresource {
	case "scale":
		holds = schema.GroupVersionKind{Group: "autoscaling", Kind: "Scale"}
	case "", "status":
		holds = id.GroupVersionKind
		if r.Resource.Group != Any {
			holds.Group = r.Resource.Group
		}
		if r.Resource.Version != Any {
			holds.Version = r.Resource.Version
		}
	}
	if !id.Admits(holds) {
		panic(mistake("the handler for %q takes a Request[%s], but its route is for %s %s, whose objects would pass as empty ones; "+
			"use their type, or declare one of your own, such as `type view %[2]s`", r.Path, t.Go, r.Resource.GroupVersion(), r.Resource.Resource))
	}
}

// checkKind keeps a Scale from passing as an empty Deployment.
func (s *step) checkKind(r *admissionv1.AdmissionRequest) error {
	if s.route.isOfKindHandler() {
		return nil // it was matched by its kind
	}
	kind := schema.GroupVersionKind{Group: cmp.Or(r.Kind.Group, r.Resource.Group), Version: r.Kind.Version, Kind: r.Kind.Kind}
	id := s.objectType.Identity
	if id.Admits(kind) {
		return nil
	}
	takes := s.objectType.Go.String()
	if id.Kind != "" {
		takes = id.GroupVersion().String() + " " + id.Kind
	}
	return Failure(errors.Errorf("the handler for %.256s takes %s, but the review holds %.64s %.64s: give that a route and a type of its own",
		resourceName(r), takes, path.Join(kind.Group, kind.Version), kind.Kind))
}

// otherKindDenial is for a request that may be meant for a KindHandler, and is of a kind or
// a version that nothing on the path takes. It is no failure, since under a chart's rule a
// requester can choose the version and the subresource.
func (t *table) otherKindDenial(r *admissionv1.AdmissionRequest, otherVersion *step) error {
	missedByVersion := otherVersion != nil && otherVersion.route.isOfKindHandler()
	if !missedByVersion && slices.ContainsFunc(t.known, func(route Route) bool { return route.takesKindOf(r) }) {
		return nil
	}
	var taken []string
	for _, s := range t.kindHandlers {
		kind := path.Join(s.route.Kind.Group, s.route.Resource.Version) + " " + s.route.Kind.Kind
		if rulematch.ListCovers(s.route.Operations, r.Operation) && !slices.Contains(taken, kind) {
			taken = append(taken, kind)
		}
	}
	if taken == nil {
		return nil
	}
	return apierrors.NewBadRequest(fmt.Sprintf("the webhook takes %s, but the review holds %.320s %.64s: name only that kind and version in its rule",
		strings.Join(taken, " or "), path.Join(r.Kind.Group, r.Kind.Version), r.Kind.Kind))
}

// takesKindOf leaves the version and the operation aside. A subresource may hold
// another kind than its parent, so a route for a resource has to name it.
func (r Route) takesKindOf(request *admissionv1.AdmissionRequest) bool {
	if !r.isForResource() {
		return r.coversKind(request)
	}
	return rulematch.TargetOf(r.Resource.Group, r.Resource.Resource).Covers(rulematch.Requested(request))
}
