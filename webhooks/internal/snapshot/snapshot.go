// Package snapshot has look-ups answered from objects that do not change, in place of a cache.
// Package simulate and the command audit provide the objects, and package lookup reads them.
package snapshot

import (
	"context"
	"sync"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// A Snapshot is a source of objects, and what has been read from it. It is safe for concurrent use.
type Snapshot struct {
	// List calls add with the JSON of each object of a resource. It may leave out those
	// that are not in namespace, unless that is "". It is called when a declaration is
	// first read or filled, and its result stands, also if that is an error.
	List func(ctx context.Context, resource schema.GroupVersionResource, namespace string, add func(object []byte) error) error
	// Get, if set, is asked first for a single object. If it returns nil, the objects from List answer.
	Get func(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) ([]byte, error)

	results sync.Map // of *result[T], by mounts.Dependency
}

// Fill lists now what the handlers of wh have declared, and not when a review first reads it.
func (s *Snapshot) Fill(ctx context.Context, wh *webhooks.WebHook) {
	for _, d := range mounts.Of(wh).Dependencies() {
		_, _ = d.Version(With(ctx, s)) // the look-ups report an error
	}
}

// Forget has the next look-up of resource list it again, for when its objects have changed after all.
func (s *Snapshot) Forget(resource schema.GroupResource) {
	for d := range s.results.Range {
		if read, _ := d.(mounts.Dependency).Reads(); read.GroupResource() == resource {
			s.results.Delete(d)
		}
	}
}

type result[T any] struct {
	once  sync.Once
	value T
	err   error
}

// Once returns what list gave the first time that it was called for d.
func Once[T any](s *Snapshot, d mounts.Dependency, list func() (T, error)) (T, error) {
	held, ok := s.results.Load(d)
	if !ok {
		held, _ = s.results.LoadOrStore(d, &result[T]{})
	}
	r := held.(*result[T])
	r.once.Do(func() {
		r.err = errors.New("listing the objects panicked")
		r.value, r.err = list()
	})
	return r.value, r.err
}

type snapshotKey struct{}

// With returns a context in which look-ups read s.
func With(ctx context.Context, s *Snapshot) context.Context {
	return context.WithValue(ctx, snapshotKey{}, s)
}

// In returns the Snapshot that ctx carries, or nil.
func In(ctx context.Context) *Snapshot {
	s, _ := ctx.Value(snapshotKey{}).(*Snapshot)
	return s
}

type hiddenKey struct{}

type hidden struct {
	resource        schema.GroupResource
	namespace, name string
}

// Without returns a context in which look-ups do not find one object. That is for
// judging the object's creation: in a cluster, it would not exist yet.
func Without(ctx context.Context, resource schema.GroupResource, namespace, name string) context.Context {
	return context.WithValue(ctx, hiddenKey{}, hidden{resource, namespace, name})
}

// Hidden returns the object of resource that look-ups must not find. With none, both results are empty.
func Hidden(ctx context.Context, resource schema.GroupResource) (namespace, name string) {
	if h, _ := ctx.Value(hiddenKey{}).(hidden); h.resource == resource {
		return h.namespace, h.name
	}
	return "", ""
}
