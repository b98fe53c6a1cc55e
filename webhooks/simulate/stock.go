package simulate

import (
	"bytes"
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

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
type slot struct {
	existing, incoming *standin.Object
	// These say that the manifest is only the last of several that differ.
	existingIsAmbiguous, incomingIsAmbiguous bool

	reading    sync.Once
	unreadable error
}

// differ compares two manifests of one slot. Only one of them may spell out the namespace.
func differ(earlier *standin.Object, later standin.Object) bool {
	if earlier == nil || bytes.Equal(earlier.JSON, later.JSON) {
		return false
	}
	a, errA := decodeUntyped(earlier.JSON)
	b, errB := decodeUntyped(later.JSON)
	if errA != nil || errB != nil {
		return true
	}
	a.SetNamespace("")
	b.SetNamespace("")
	return !reflect.DeepEqual(a, b)
}

func (s *slot) takeIncoming(o standin.Object) {
	s.incomingIsAmbiguous = s.incomingIsAmbiguous || differ(s.incoming, o)
	s.incoming = &o
}

func (s *slot) takeExisting(o standin.Object) {
	switch {
	case isStored(o): // a cluster knows better than a manifest
		s.existing = &o
		s.existingIsAmbiguous = false
	case !s.isStored():
		s.existingIsAmbiguous = s.existingIsAmbiguous || differ(s.existing, o)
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
		if i < len(c.options.Objects) {
			s.takeExisting(o)
		} else {
			s.takeIncoming(o)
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
