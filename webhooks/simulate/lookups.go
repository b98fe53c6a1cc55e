package simulate

import (
	"cmp"
	"context"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// list is the List of the Cluster's snapshot.Snapshot.
func (c *Cluster) list(
	ctx context.Context, resource schema.GroupVersionResource, _ string, add func([]byte) error,
) error {
	if resource.GroupResource() == namespaces {
		for _, state := range *c.namespaces.Load() {
			if state.given == nil {
				continue
			}
			if err := add(encode(state.given)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, s := range c.stock.byResource[resource.GroupResource()] {
		source := c.outcome(ctx, s)
		served, err := c.serve(ctx, source, resource.Version)
		if err == nil {
			err = add(served.json())
		}
		if err != nil {
			return errors.Wrapf(err, "the %.128s %.320q", source.Kind.Kind, source.Metadata.Name)
		}
	}
	return c.mayHideObjectsOf(resource.GroupResource())
}

// serve returns source as the cluster would in version: with its namespace and its defaults.
func (c *Cluster) serve(ctx context.Context, source standin.Object, version string) (*object, error) {
	r, err := c.begin(ctx, Request{OldObject: source.JSON}, nil)
	if err != nil {
		return nil, err
	}
	return r.convert(r.old, source.Kind.GroupKind().WithVersion(version))
}

// mayHideObjectsOf returns an error if no kind is known to have resource, while the
// resource of some object in that group is only a guess.
func (c *Cluster) mayHideObjectsOf(resource schema.GroupResource) error {
	if _, named := c.kinds.named[resource]; named || c.stock.byResource[resource] != nil {
		return nil
	}
	for other, slots := range c.stock.byResource {
		kind := slots[0].latest().Kind.GroupKind()
		if other.Group == resource.Group && c.kinds.find(kind).source == fromPlural {
			return errors.Errorf("cannot tell whether they are of the kind %.128s: add its CRD, or theirs", kind)
		}
	}
	return nil
}

// distrust returns why a manifest does not show what a cluster would have under id.
func (c *Cluster) distrust(id identity) error {
	s := c.stock.slots[id]
	switch {
	case s == nil || id.resource == namespaces || isStored(s.latest()):
		return nil
	case s.incomingIsAmbiguous || s.incoming == nil && s.existingIsAmbiguous:
		return errors.Errorf("%.320q: it has several manifests that differ: %s", id.name, oneCluster)
	}
	return errors.Wrapf(s.refusal(c), "%.320q", id.name)
}

// refusal returns why the API server would not read the latest manifest.
func (s *slot) refusal(c *Cluster) error {
	s.reading.Do(func() {
		_, err := c.read(withoutNulls(s.latest()), c.options.AllowUnknownFields)
		s.unreadable = refused(err)
	})
	return s.unreadable
}

// get is the Get of the Cluster's snapshot.Snapshot. It fails on a manifest that cannot be trusted, and has
// two objects that list cannot know: the request's own Namespace, and a cluster-scoped object with no CRD.
func (c *Cluster) get(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
) ([]byte, error) {
	if err := c.distrust(identity{resource.GroupResource(), namespace, name}); err != nil {
		return nil, err
	}
	if namespace != "" || name == "" {
		return nil, nil
	}
	if w := witnessOf(ctx); w != nil && resource.GroupResource() == namespaces && name == w.namespace {
		return c.ownNamespace(name, w.namespaceState)
	}
	// Without its CRD a kind counts as namespaced, which a look-up with no namespace shows to be wrong.
	id := identity{resource.GroupResource(), cmp.Or(c.options.Namespace, metav1.NamespaceDefault), name}
	s := c.stock.slots[id]
	if s == nil || c.kinds.find(s.latest().Kind.GroupKind()).isCertain() {
		return nil, nil
	}
	if o := c.outcome(ctx, s); o.Metadata.Namespace == "" && o.Kind.Version == resource.Version {
		return o.JSON, c.distrust(id)
	}
	return nil, nil
}
