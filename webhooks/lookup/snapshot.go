package lookup

import (
	"context"
	"sync"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
)

// A Snapshot answers look-ups from objects that do not change, in place of a [Cache].
// It is safe for concurrent use.
type Snapshot struct {
	// List calls add with the JSON of each object of a resource. It may leave out those
	// that are not in namespace, unless that is "". It is called when a declaration is
	// first read or filled, and its result stands, also if that is an error.
	List func(ctx context.Context, resource schema.GroupVersionResource, namespace string, add func(object []byte) error) error
	// Get, if set, is asked first for a single object. If it returns nil, the objects from List answer.
	Get func(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) ([]byte, error)

	tables sync.Map // of *lazyTable, by *declaration
}

// Fill lists now what the handlers of wh have declared, and not when a review first reads it.
func (s *Snapshot) Fill(ctx context.Context, wh *webhooks.WebHook) {
	for _, d := range declarationsOf(wh) {
		_, _ = s.tableOf(ctx, d) // the look-ups report an error
	}
}

// Forget has the next look-up of resource list it again, for when its objects have changed after all.
func (s *Snapshot) Forget(resource schema.GroupResource) {
	for d := range s.tables.Range {
		if d.(*declaration).resource.GroupResource() == resource {
			s.tables.Delete(d)
		}
	}
}

type lazyTable struct {
	once  sync.Once
	table table
	err   error
}

type snapshotKey struct{}

// WithSnapshot returns a context in which look-ups read s. Use it as the context of a
// review's HTTP request, or pass it to next in middleware.
func WithSnapshot(ctx context.Context, s *Snapshot) context.Context {
	return context.WithValue(ctx, snapshotKey{}, s)
}

type hiddenKey struct{}

type hidden struct {
	resource schema.GroupResource
	key
}

// Without returns a context in which look-ups do not find one object of a [Snapshot]. That is for
// judging the object's creation: in a cluster, it would not exist yet.
func Without(ctx context.Context, resource schema.GroupResource, namespace, name string) context.Context {
	return context.WithValue(ctx, hiddenKey{}, hidden{resource, key{namespace, name}})
}

// hiddenIn returns the key of the object that d must not find, or one that no object has.
func hiddenIn(ctx context.Context, d *declaration) key {
	if h, _ := ctx.Value(hiddenKey{}).(hidden); h.resource == d.resource.GroupResource() {
		return h.key
	}
	return key{}
}

// get asks s.Get, and then the table of d.
func (s *Snapshot) get(ctx context.Context, d *declaration, t *table, k key) (any, error) {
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

func snapshotIn(ctx context.Context) *Snapshot {
	s, _ := ctx.Value(snapshotKey{}).(*Snapshot)
	return s
}

func (s *Snapshot) tableOf(ctx context.Context, d *declaration) (*table, error) {
	held, ok := s.tables.Load(d)
	if !ok {
		held, _ = s.tables.LoadOrStore(d, &lazyTable{})
	}
	lazy := held.(*lazyTable)
	lazy.once.Do(func() {
		lazy.err = errors.New("listing the objects panicked")
		// The list is for all reviews, so it does not end with the first one.
		lazy.err = s.List(context.WithoutCancel(ctx), d.resource, d.namespace, func(object []byte) error {
			e, err := d.decode(object)
			if err == nil && (d.namespace == "" || e.namespace == d.namespace) {
				lazy.table.put(e)
			}
			return err
		})
	})
	return &lazy.table, lazy.err
}
