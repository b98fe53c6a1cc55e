package simulate

import (
	"fmt"

	"github.com/pkg/errors"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// A view is the request in the version that a path's rule asks for.
type view struct {
	resource    schema.GroupVersionResource
	kind        schema.GroupVersionKind
	object, old *object
}

// otherEventGroup pairs the two groups that serve the one resource events.
var otherEventGroup = map[string]string{"": "events.k8s.io", "events.k8s.io": ""}

// equivalents returns the other forms of resource that a rule with these versions may mean.
func (r *run) equivalents(resource schema.GroupVersionResource, versions []string) (all []schema.GroupVersionResource) {
	for _, version := range versions {
		if version != webhooks.Any && version != resource.Version && r.mayHaveVersion(version) {
			all = append(all, resource.GroupResource().WithVersion(version))
		}
	}
	if group, ok := otherEventGroup[resource.Group]; ok && resource.Resource == "events" {
		all = append(all, schema.GroupVersionResource{Group: group, Version: "v1", Resource: "events"})
	}
	return all
}

func (r *run) mayHaveVersion(version string) bool {
	if r.known.crd != nil {
		_, listed := r.known.crd.Versions[version] // a rule counts also on a version that is not served
		return listed
	}
	return r.known.source != fromLibraries || builtin.CheckServable(r.kind.GroupKind().WithVersion(version)) == nil
}

func (r *run) viewAs(resource schema.GroupVersionResource) (*view, error) {
	v := &view{resource: resource, kind: r.kind}
	// The kind of a subresource, such as a Scale, is the same under every version.
	hasOwnKind := r.subresource != "" && r.kind.Group != r.resource.Group
	if resource != r.resource && !hasOwnKind {
		v.kind = resource.GroupVersion().WithKind(r.kind.Kind)
	}
	var err error
	v.object, err = r.convert(r.object, v.kind)
	if err != nil {
		return nil, err
	}
	v.old, err = r.convert(r.old, v.kind)
	return v, err
}

// convert returns o itself if it is nil, or of that kind already.
func (r *run) convert(o *object, to schema.GroupVersionKind) (*object, error) {
	if o == nil || o.kind == to {
		return o, nil
	}
	raw, err := r.convertToJSON(o, to)
	var converted *object
	if err == nil {
		converted, err = r.cluster.decode(to, raw)
	}
	return converted, errors.Wrapf(err, "a rule needs the %.128s converted from %.128s to %s",
		o.kind.Kind, o.kind.GroupVersion(), to.GroupVersion())
}

func (r *run) convertToJSON(o *object, to schema.GroupVersionKind) ([]byte, error) {
	crd := r.known.crd
	handler := r.cluster.options.Conversion
	switch {
	case r.known.source == fromLibraries:
		return r.convertBuiltIn(o, to)
	case crd == nil:
		return nil, errors.New("add its CRD")
	case !crd.HasWebhook:
		u := o.unstructured()
		u.SetGroupVersionKind(to)
		return encode(u), nil
	case handler == nil:
		return nil, errors.New("its CRD has a conversion webhook, so set Options.Conversion")
	}
	converted, err := standin.Convert(r.ctx, handler, o.json(), to.GroupVersion().String())
	return encode(converted), err
}

func (r *run) convertBuiltIn(o *object, to schema.GroupVersionKind) ([]byte, error) {
	whole, err := r.cluster.decode(o.kind, o.json()) // of a stored object, the value has only the metadata
	if err != nil {
		return nil, err
	}
	converted, err := builtin.Convert(whole.value, to)
	if err != nil {
		return nil, err
	}
	return encode(converted), nil
}

var errBrokenPatch = errors.New("the patch breaks the object")

// applyPatch patches the view's object, and makes that the request's object, in the
// request's version and with its defaults.
func (r *run) applyPatch(v *view, patch jsonpatch.Patch) (changed bool, err error) {
	patched, err := r.patched(v, patch)
	if err != nil {
		return false, fmt.Errorf("%w: %w", errBrokenPatch, err)
	}
	if !r.cluster.options.AllowUnknownFields {
		patched.unknown = nil // the API server drops them without a word
	}
	changed = !equality.Semantic.DeepEqual(v.object.value, patched.value)
	patched.fillDefaults()
	r.object, err = r.convert(patched, r.kind)
	return changed, err
}

func (r *run) patched(v *view, patch jsonpatch.Patch) (*object, error) {
	if v.object == nil {
		return nil, errors.New("the request has no object")
	}
	raw, err := patch.Apply(v.object.json())
	if err != nil {
		return nil, err
	}
	return r.cluster.decode(v.kind, raw)
}
