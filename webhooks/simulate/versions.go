package simulate

import (
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// A run is the admission.ObjectInterfaces of its request, whose objects are all unstructured.

func (*run) GetObjectCreater() runtime.ObjectCreater {
	return unstructuredscheme.NewUnstructuredCreator()
}
func (*run) GetObjectTyper() runtime.ObjectTyper {
	return unstructuredscheme.NewUnstructuredObjectTyper()
}
func (*run) GetObjectDefaulter() runtime.ObjectDefaulter {
	return unstructuredscheme.NewUnstructuredDefaulter()
}
func (r *run) GetObjectConvertor() runtime.ObjectConvertor                   { return convertor{run: r} }
func (r *run) GetEquivalentResourceMapper() runtime.EquivalentResourceMapper { return r }

// EquivalentResourcesFor returns the resource in each version that it has, or may have.
func (r *run) EquivalentResourcesFor(resource schema.GroupVersionResource, _ string) (all []schema.GroupVersionResource) {
	for _, e := range slices.Concat(r.cluster.mutating, r.cluster.validating) {
		for _, rule := range e.hook.Rules {
			for _, version := range rule.APIVersions {
				if other := resource.GroupResource().WithVersion(version); version != webhooks.Any && !slices.Contains(all, other) &&
					(r.known == nil || r.known.serves(version)) {
					all = append(all, other)
				}
			}
		}
	}
	// The one resource that two groups serve.
	if other, ok := map[string]string{"": "events.k8s.io", "events.k8s.io": ""}[resource.Group]; ok && resource.Resource == "events" {
		all = append(all, schema.GroupVersionResource{Group: other, Version: "v1", Resource: "events"})
	}
	return all
}

// KindFor returns the kind that the request's objects have under resource.
func (r *run) KindFor(resource schema.GroupVersionResource, subresource string) schema.GroupVersionKind {
	if subresource != "" && r.kind.Group != r.resource.Group { // such as a Scale
		return r.kind
	}
	return resource.GroupVersion().WithKind(r.kind.Kind)
}

type convertor struct {
	runtime.ObjectConvertor // the plugins call only Convert
	*run
}

func (c convertor) Convert(in, out, _ any) error {
	from, to := in.(*unstructured.Unstructured), out.(*unstructured.Unstructured)
	desired := to.GetAPIVersion()
	var err error
	switch {
	case from.GetAPIVersion() == desired:
		to.Object = from.Object
	case c.known == nil || c.known.versions == nil:
		err = errors.New("add its CRD")
	case c.known.strategy == "None":
		to.Object = from.DeepCopy().Object
		to.SetAPIVersion(desired)
	case c.known.strategy == "":
		err = errors.New("only a cluster can do that for a built-in kind; write it in that version")
	case c.cluster.options.Conversion == nil:
		err = errors.New("its CRD has a conversion webhook, so set Options.Conversion")
	default:
		raw, _ := from.MarshalJSON() // it was JSON
		to.Object, err = standin.Convert(c.ctx, c.cluster.options.Conversion, raw, desired)
	}
	if err != nil {
		c.unconvertible = errors.Wrapf(err, "a rule needs the %.128s converted from %.128s to %s", from.GetKind(), from.GetAPIVersion(), desired)
	}
	return err
}
