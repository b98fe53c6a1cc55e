package simulate

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// A stock holds the objects that a Cluster was given, as their JSON.
type stock struct {
	slots      map[identity]*slot
	byResource map[schema.GroupResource][]*slot
}

// A slot has what Options.Objects and Options.Incoming hold under one name. One of the two may be nil.
type slot struct{ existing, incoming *standin.Object }

func (s *slot) latest() standin.Object { return *cmp.Or(s.incoming, s.existing) }

func (s *slot) isStored() bool { return s.existing != nil && isStored(*s.existing) }

type identity struct {
	resource        schema.GroupResource
	namespace, name string
}

// identify puts an object that names no namespace into byDefault.
func (c *Cluster) identify(o standin.Object, byDefault string) identity {
	k := c.kinds.find(o.Kind.GroupKind())
	id := identity{resource: schema.GroupResource{Group: o.Kind.Group, Resource: k.resource}, name: o.Metadata.Name}
	if k.namespaced {
		id.namespace = cmp.Or(o.Metadata.Namespace, byDefault, metav1.NamespaceDefault)
	}
	return id
}

func (c *Cluster) takeStock() error {
	c.stock = stock{
		slots:      map[identity]*slot{},
		byResource: map[schema.GroupResource][]*slot{},
	}
	for i, given := range slices.Concat(c.options.Objects, c.options.Incoming) {
		o, err := standin.Read(given)
		if err != nil {
			return errors.Wrap(err, "an object of the cluster")
		}
		// With only a generateName it has no name yet.
		if o.Metadata.Name == "" || c.kinds.checkServable(o.Kind) != nil {
			continue
		}
		s := c.stock.slotOf(c.identify(o, c.options.Namespace))
		switch {
		case i >= len(c.options.Objects):
			s.incoming = &o
		case isStored(o) || !s.isStored(): // a cluster knows better than a manifest
			s.existing = &o
		}
	}
	return nil
}

func (s stock) slotOf(id identity) *slot {
	if s.slots[id] == nil {
		s.slots[id] = &slot{}
		s.byResource[id.resource] = append(s.byResource[id.resource], s.slots[id])
	}
	return s.slots[id]
}

// outcome returns the object that s has once the incoming one is applied, with no mutator's edits.
func (c *Cluster) outcome(ctx context.Context, s *slot) standin.Object {
	o := s.latest()
	switch {
	case s.incoming != nil && s.isStored():
		// Sending the manifest reports why it cannot be applied.
		o.JSON, _, _ = c.apply(ctx, o, fromCluster(*s.existing))
	case !isStored(o):
		o = withoutNulls(o)
	}
	return o
}

// list is the List of the Cluster's lookup.Snapshot.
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

// get is the Get of the Cluster's lookup.Snapshot, for two objects that list cannot know:
// the request's own Namespace, and a cluster-scoped object with no CRD.
func (c *Cluster) get(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string,
) ([]byte, error) {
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
		return o.JSON, nil
	}
	return nil, nil
}
