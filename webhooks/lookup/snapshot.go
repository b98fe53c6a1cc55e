package lookup

import (
	"context"

	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
)

// tableIn returns the objects that s has for d.
func (d *declaration) tableIn(ctx context.Context, s *snapshot.Snapshot) (*table, error) {
	return snapshot.Once(s, d, func() (*table, error) {
		t := &table{}
		// The list is for all reviews, so it does not end with the first one.
		return t, s.List(context.WithoutCancel(ctx), d.resource, d.namespace, func(object []byte) error {
			e, err := d.decode(object)
			if err == nil && (d.namespace == "" || e.namespace == d.namespace) {
				t.put(e)
			}
			return err
		})
	})
}

// getIn asks s.Get, and then t.
func (d *declaration) getIn(ctx context.Context, s *snapshot.Snapshot, t *table, k key) (any, error) {
	if s.Get != nil {
		object, err := s.Get(ctx, d.resource, k.namespace, k.name)
		if err != nil {
			return nil, err
		}
		if object != nil {
			e, err := d.decode(object)
			return e.value, err
		}
	}
	return t.get(k), nil
}

// hiddenIn returns the key of the object that d must not find, or one that no object has.
func (d *declaration) hiddenIn(ctx context.Context) key {
	namespace, name := snapshot.Hidden(ctx, d.resource.GroupResource())
	return key{namespace, name}
}
