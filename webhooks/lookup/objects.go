package lookup

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
)

// Objects are those of one resource, each decoded once into T. They are shared
// between reviews, and only for reading. The methods are safe for concurrent use.
type Objects[T any] struct{ declared *declaration }

// For declares that the handlers of wh read a resource in a namespace, or with "" in all of them.
//
// T is chosen as for [webhooks.Validate], and a T with few fields makes a small cache. If T has
// nothing but metadata, as metav1.PartialObjectMetadata does, the API server sends no more than that.
// A field of a stored object that does not fit T has its zero value, and is logged: otherwise
// whoever can store one object could make every review fail.
//
// One limit remains. A list that holds an object of 9,999 levels or more cannot be read, so look-ups
// can fail until that object is deleted. Free-form fields, such as those under a CRD's
// x-kubernetes-preserve-unknown-fields, can nest that deep.
//
// For panics on a mistake, such as a T that is for another group than r.
func For[T any](wh *webhooks.WebHook, r schema.GroupVersionResource, namespace string) *Objects[T] {
	d := &declaration{wh: wh, resource: r, namespace: namespace, objectType: codec.TypeFor[T]()}
	if err := d.check(); err != nil {
		panic(fmt.Sprintf("lookup: For %s: %v", d, err))
	}
	for _, earlier := range declarationsOf(wh) {
		if earlier.resource == r && earlier.namespace == namespace && earlier.objectType == d.objectType {
			return &Objects[T]{earlier}
		}
	}
	mounts.Of(wh).AddDependency(d)
	return &Objects[T]{d}
}

// Get returns nil, nil if there is no such object. For a resource that has no
// namespaces, pass "". Its errors are [webhooks.Failure] already.
//
// After a miss in a [Cache] it asks the API server, since the object may be newer than the
// cache. One review asks once for a name, and for five names at most. It waits for one second in
// all, or for a quarter of the time that it has left if that is less. Past those limits, or if the
// call fails, the cache's answer stands. So a requester cannot make Get fail by naming many objects.
// Pass the review's context, or one that derives from it.
func (o *Objects[T]) Get(ctx context.Context, namespace, name string) (*T, error) {
	value, err := o.declared.get(ctx, key{namespace, name})
	if err != nil {
		return nil, o.declared.failure(err)
	}
	object, _ := value.(*T)
	if object == nil {
		mounts.NoteRead(ctx, o.declared)
	}
	return object, nil
}

// List returns the objects in namespace, or with "" all that were declared, in the
// order of their namespaces and names. The slice is the caller's own. Its errors are
// [webhooks.Failure] already: a cache that is not filled is never an empty list.
func (o *Objects[T]) List(ctx context.Context, namespace string) ([]*T, error) {
	t, err := o.declared.tableFor(ctx, namespace)
	if err != nil {
		return nil, o.declared.failure(err)
	}
	mounts.NoteRead(ctx, o.declared)
	return listOf[T](t, namespace, o.declared.hiddenIn(ctx)), nil
}

// A declaration is an Objects without its type parameter.
type declaration struct {
	wh         *webhooks.WebHook
	resource   schema.GroupVersionResource
	namespace  string
	objectType *codec.Type

	// watched is nil until a Cache has started.
	watched atomic.Pointer[watched]
}

func declarationsOf(wh *webhooks.WebHook) (all []*declaration) {
	for _, dependency := range mounts.Of(wh).Dependencies() {
		if d, ok := dependency.(*declaration); ok {
			all = append(all, d)
		}
	}
	return all
}

// Reads implements [mounts.Dependency].
func (d *declaration) Reads() (schema.GroupVersionResource, string) { return d.resource, d.namespace }

// Trouble implements [mounts.Dependency].
func (d *declaration) Trouble() error {
	_, err := d.provided(context.Background())
	return err
}

// Version implements [mounts.Dependency].
func (d *declaration) Version(ctx context.Context) (any, error) {
	t, err := d.provided(ctx)
	if err != nil {
		return nil, d.failure(err)
	}
	if hidden := d.hiddenIn(ctx); t.get(hidden) != nil {
		return [2]any{t.version(), hidden}, nil
	}
	return t.version(), nil
}

func (d *declaration) String() string {
	if d.namespace == "" {
		return d.resource.GroupResource().String()
	}
	return d.resource.GroupResource().String() + " in the namespace " + d.namespace
}

func (d *declaration) check() error {
	r, t := d.resource, d.objectType
	holds := r.GroupVersion().WithKind(t.Identity.Kind)
	switch {
	case d.wh == nil:
		return errors.New("the WebHook is nil; pass one")
	case validation.IsDNS1123Label(r.Resource) != nil:
		return errors.New(`name one resource by its lower-case plural, such as "ingresses"`)
	case validation.IsDNS1123Label(r.Version) != nil:
		return errors.New(`name one version, such as "v1"`)
	case r.Group == "core" || r.Group != "" && validation.IsDNS1123Subdomain(r.Group) != nil:
		return errors.New(`name one group, such as "apps", or "" for the core group`)
	case d.namespace != "" && validation.IsDNS1123Label(d.namespace) != nil:
		return errors.New(`name one namespace, or pass "" for all`)
	case t.Go.Kind() != reflect.Struct && t.Go.Kind() != reflect.Map:
		return errors.Errorf("T is %s; use a struct or a map, such as corev1.ConfigMap", t.Go)
	case !t.Identity.Admits(holds):
		return errors.Errorf("%s is not for %s, whose objects would pass as empty ones; use their type", t.Go, r.GroupVersion())
	}
	if field := codec.Untagged(t.Go); field != nil {
		return errors.Errorf("keys are case sensitive, so %s would stay empty; give it a json tag", strings.Join(field, "."))
	}
	return nil
}

func (d *declaration) failure(err error) error {
	return webhooks.Failure(errors.Wrapf(err, "look up %s", d))
}

func (d *declaration) get(ctx context.Context, k key) (any, error) {
	if d.namespace != "" && k.namespace == "" {
		return nil, errors.New("pass that namespace to Get")
	}
	t, err := d.tableFor(ctx, k.namespace)
	if err != nil {
		return nil, err
	}
	if k == d.hiddenIn(ctx) {
		return nil, nil
	}
	if s := snapshot.In(ctx); s != nil {
		return d.getIn(ctx, s, t, k)
	}
	if value := t.get(k); value != nil {
		return value, nil
	}
	return d.watched.Load().afterMiss(ctx, k), nil
}

// tableFor returns the objects to answer from, unless they could not be in namespace.
func (d *declaration) tableFor(ctx context.Context, namespace string) (*table, error) {
	if namespace != "" && d.namespace != "" && namespace != d.namespace {
		return nil, errors.Errorf("the namespace %.64q is not declared: name it in lookup.For", namespace)
	}
	t, err := d.provided(ctx)
	if err != nil {
		return nil, err
	}
	if namespace != "" && t.isClusterScoped() {
		return nil, errors.New(`the resource has no namespaces: pass ""`)
	}
	return t, nil
}

func (d *declaration) provided(ctx context.Context) (*table, error) {
	if s := snapshot.In(ctx); s != nil {
		return d.tableIn(ctx, s)
	}
	if w := d.watched.Load(); w != nil {
		return &w.table, w.health.Load().trouble()
	}
	return nil, errors.New("nothing provides the objects: start a lookup.Cache, or in a test use package simulate")
}
