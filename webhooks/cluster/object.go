package cluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
)

const fieldManager = "hookmux"

type apiObject interface {
	runtime.Object
	metav1.Object
}

// api is what client-go's typed clients have in common.
type api[T apiObject] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// An object is one named object in the cluster. Its errors name it.
type object[T apiObject] struct {
	api             api[T]
	resource        schema.GroupResource
	namespace, name string
	dryRun          []string // for every write
}

func (o object[T]) String() string {
	if o.namespace != "" {
		return fmt.Sprintf("%s %q in namespace %q", o.resource, o.name, o.namespace)
	}
	return fmt.Sprintf("%s %q", o.resource, o.name)
}

func (o object[T]) wrap(verb string, err error) error {
	if apierrors.IsForbidden(err) {
		return errors.Wrapf(err, "%s %s (this needs the RBAC verb %[1]q on %[3]s)", verb, o, o.resource)
	}
	return errors.Wrapf(err, "%s %s", verb, o)
}

func (o object[T]) get(ctx context.Context) (T, error) {
	live, err := o.api.Get(ctx, o.name, metav1.GetOptions{})
	return live, o.wrap("get", err)
}

func (o object[T]) delete(ctx context.Context) error {
	return o.wrap("delete", o.api.Delete(ctx, o.name, metav1.DeleteOptions{}))
}

// write stores what change makes of live, if that differs, and if live is still current.
func (o object[T]) write(ctx context.Context, live T, change func(T) error) (wrote bool, err error) {
	want := live.DeepCopyObject().(T)
	if err := change(want); err != nil {
		return false, errors.Wrapf(err, "%s", o)
	}
	if equality.Semantic.DeepEqual(live, want) {
		return false, nil
	}
	_, err = o.api.Update(ctx, want, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: o.dryRun})
	return err == nil, o.wrap("update", err)
}

// edit reads and writes until it has not lost a race. If the object is missing it
// calls create, or with a nil create returns the NotFound.
func (o object[T]) edit(ctx context.Context, change func(T) error, create func() error) (wrote bool, err error) {
	// retry.OnError would not do: it returns nil if ctx ends during the first attempt.
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.15, Jitter: 1, Steps: 20}
	interrupted := wait.ExponentialBackoffWithContext(ctx, backoff, func(ctx context.Context) (done bool, _ error) {
		var live T
		live, err = o.get(ctx)
		if err == nil {
			wrote, err = o.write(ctx, live, change)
		}
		if apierrors.IsNotFound(err) && create != nil {
			err = o.wrap("create", create())
			wrote = err == nil
		}
		return !lostRace(err), nil
	})
	return wrote, cmp.Or(err, o.wrap("update", interrupted))
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// watch is a loop.Watcher for o alone, which RBAC can allow by name. It begins at any
// version, as passes read for themselves. Asking for the latest times out where
// etcd does not tell the API server's cache that it is current.
func (o object[T]) watch(ctx context.Context, wake func(), report func(error)) {
	const seconds = 300
	const pauseAfter = 500 * time.Millisecond
	options := metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", o.name).String(),
		ResourceVersion: "0",
		TimeoutSeconds:  new(int64(seconds)),
	}
	for {
		events, err := o.api.Watch(ctx, options)
		if err == nil {
			wake() // for a deletion that came between two watches
			stop := context.AfterFunc(ctx, events.Stop)
			for range events.ResultChan() {
				wake()
			}
			stop()
			events.Stop()
		} else if apierrors.IsForbidden(err) { // the pass reports an outage
			report(o.wrap("watch", err))
			loop.Sleep(ctx, loop.MaxRetry)
			wake()
		}
		if !loop.Sleep(ctx, pauseAfter) {
			return
		}
	}
}
