package webhooks

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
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
	if s.route.Kind.Kind != "" { // from AddKindHandler
		return checkExactKind(r, s.route.Kind.WithVersion(s.route.Resource.Version))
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

// checkExactKind denies, since under a chart's rule a requester can choose the
// version and the subresource.
func checkExactKind(r *admissionv1.AdmissionRequest, want schema.GroupVersionKind) error {
	if schema.GroupVersionKind(r.Kind) == want {
		return nil
	}
	return apierrors.NewBadRequest(fmt.Sprintf("the webhook takes %s %s, but the review holds %.320s %.64s: name only that kind and version in its rule",
		want.GroupVersion(), want.Kind, path.Join(r.Kind.Group, r.Kind.Version), r.Kind.Kind))
}
