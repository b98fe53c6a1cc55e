package simulate

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// A stock holds the objects that a Cluster was given, as their JSON.
type stock struct {
	slots      map[identity]*slot
	byResource map[schema.GroupResource][]*slot
	histories  map[identity]*history
}

// A slot has what Options.Objects and the incoming manifests hold under one name. One of the two may be nil.
type slot struct {
	existing, incoming *standin.Object
	// These say that the manifest is only the last of several that differ.
	existingIsAmbiguous, incomingIsAmbiguous bool

	reading    sync.Once
	unreadable error
}

func (s *slot) takeIncoming(o standin.Object) {
	s.incomingIsAmbiguous = s.incomingIsAmbiguous || s.incoming != nil && differ(s.incoming.JSON, o.JSON)
	s.incoming = &o
}

func (s *slot) takeExisting(o standin.Object) {
	switch {
	case isStored(o): // a cluster knows better than a manifest
		s.existing = &o
		s.existingIsAmbiguous = false
	case !s.isStored():
		s.existingIsAmbiguous = s.existingIsAmbiguous || s.existing != nil && differ(s.existing.JSON, o.JSON)
		s.existing = &o
	}
}

const oneCluster = "check the manifests of one cluster at a time"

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
		histories:  map[identity]*history{},
	}
	for _, given := range c.options.Objects {
		o, err := standin.Read(given)
		if err != nil {
			return errors.Wrap(err, "an object of the cluster")
		}
		id := c.identify(o, c.options.Namespace)
		if c.forCLI.Incoming != nil {
			c.stock.addBefore(id, o)
		}
		if c.canStore(o) {
			c.stock.slotOf(id).takeExisting(o)
		}
	}
	for _, manifest := range c.forCLI.Incoming {
		o, err := standin.Read(manifest.JSON)
		if err != nil {
			continue // sending it reports that
		}
		id := c.identify(o, c.options.Namespace)
		c.stock.addAfter(id, manifest)
		if c.canStore(o) {
			c.stock.slotOf(id).takeIncoming(o)
		}
	}
	return nil
}

// canStore is false for an object with only a generateName, which has no name yet.
func (c *Cluster) canStore(o standin.Object) bool {
	return o.Metadata.Name != "" && c.kinds.checkServable(o.Kind) == nil
}

// unsupplied returns the look-ups for which Options.Objects has nothing.
func (s stock) unsupplied(lookups []mounts.Dependency) []mounts.Dependency {
	supplied := map[identity]bool{}
	for id, slot := range s.slots {
		if slot.existing != nil {
			supplied[identity{resource: id.resource}] = true
			supplied[identity{resource: id.resource, namespace: id.namespace}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(lookups), func(d mounts.Dependency) bool {
		resource, namespace := d.Reads()
		return supplied[identity{resource: resource.GroupResource(), namespace: namespace}]
	})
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
