package lookup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A watched is a declaration's table, and the store of the reflector that keeps it current.
type watched struct {
	declared *declaration
	client   dynamic.NamespaceableResourceInterface
	table    *table
	// mistakes gets the first error that waiting would not mend.
	mistakes chan error

	filled atomic.Bool

	mu sync.Mutex
	// lastErr is that of the last list or watch, and failingSince when such errors began.
	// Only a watch that opens clears them.
	lastErr      error
	failingSince time.Time
}

// maxStaleness is how long a full table is still read while it cannot be kept current. That
// covers a restart of the API server, during which nothing is written either.
const maxStaleness = time.Minute

func newWatched(d *declaration, client dynamic.NamespaceableResourceInterface) *watched {
	return &watched{declared: d, client: client, table: &table{}, mistakes: make(chan error, 1)}
}

// run returns nil when ctx ends.
func (w *watched) run(ctx context.Context) error {
	if err := w.checkRights(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var reflecting sync.WaitGroup
	defer reflecting.Wait()
	defer stop()

	source := listThenWatch{&cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}}
	options := cache.ReflectorOptions{Name: "look-up", TypeDescription: w.declared.String()}
	reflector := cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, w, options)
	reflecting.Go(func() { reflector.RunWithContext(ctx) })
	select {
	case err := <-w.mistakes:
		return err
	case <-ctx.Done():
		return nil
	}
}

// listThenWatch keeps newer releases of client-go from streaming the first list, which they would hold whole.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// checkRights tries all three verbs now, since the first miss may come months later.
func (w *watched) checkRights(ctx context.Context) error {
	const anyName = "hookmux"
	client := w.client.Namespace(w.declared.namespace)
	one := metav1.ListOptions{FieldSelector: "metadata.name=" + anyName, ResourceVersion: "0"}
	_, getErr := client.Get(ctx, anyName, metav1.GetOptions{})
	_, listErr := client.List(ctx, one)
	watcher, watchErr := client.Watch(ctx, one)
	if watchErr == nil {
		watcher.Stop()
	}
	for _, err := range []error{listErr, watchErr, getErr} {
		if apierrors.IsForbidden(err) {
			return missingRight(err)
		}
	}
	return nil
}

func missingRight(forbidden error) error {
	return errors.Wrap(forbidden, "a right is missing (grant get, list and watch, as standalone.Install does)")
}

// list fills the table itself, a page at a time, and tells the reflector only where to watch
// from. The reflector's own options would have the API server send all objects at once.
func (w *watched) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	fresh := &table{}
	options := metav1.ListOptions{Limit: 250}
	for {
		page, err := w.client.Namespace(w.declared.namespace).List(ctx, options)
		if err != nil {
			w.note(err)
			return nil, err
		}
		for i := range page.Items {
			if err := w.store(fresh, &page.Items[i]); err != nil {
				return nil, err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			w.table.replace(fresh)
			w.filled.Store(true)
			page.Items = nil
			return page, nil
		}
	}
}

func (w *watched) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := w.client.Namespace(w.declared.namespace).Watch(ctx, options)
	w.note(err)
	return watcher, err
}

func (w *watched) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lastErr == nil {
		w.failingSince = time.Now()
	}
	w.lastErr = err
}

func (w *watched) failure() (since time.Time, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failingSince, w.lastErr
}

// trouble says why the table must not be read.
func (w *watched) trouble() error {
	since, err := w.failure()
	filled := w.filled.Load()
	switch {
	case err == nil && filled:
		return nil
	case err == nil:
		return errors.New("the cache is not filled yet")
	case apierrors.IsForbidden(err):
		return missingRight(err)
	case !filled:
		return errors.Wrap(err, "the cache is not filled yet")
	case apierrors.IsNotFound(err) || time.Since(since) > maxStaleness:
		return errors.Wrap(err, "the cache is out of date")
	default:
		return nil
	}
}

// fetch asks the API server for an object that the table lacks.
func (w *watched) fetch(ctx context.Context, k key) (any, error) {
	// A requester may have chosen these. With no such object possible, that is no failure.
	const maxName = 1024
	badName := k.name == "" || len(k.name) > maxName || rest.IsValidPathSegmentName(k.name) != nil
	if badName || k.namespace != "" && validation.IsDNS1123Label(k.namespace) != nil {
		return nil, nil
	}
	object, err := w.client.Namespace(k.namespace).Get(ctx, k.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	e, err := w.decode(object)
	return e.value, err
}

func (w *watched) decode(object any) (entry, error) {
	encoded, err := codec.Marshal(object.(*unstructured.Unstructured).Object)
	if err != nil {
		return entry{}, err
	}
	return w.declared.decode(encoded)
}

// store decodes object into t.
func (w *watched) store(t *table, object any) error {
	e, err := w.decode(object)
	if err != nil {
		select {
		case w.mistakes <- err:
		default:
		}
		return err
	}
	t.put(e)
	return nil
}

// Add implements [cache.ReflectorStore], as do the methods below.
func (w *watched) Add(object any) error    { return w.store(w.table, object) }
func (w *watched) Update(object any) error { return w.store(w.table, object) }
func (w *watched) Resync() error           { return nil }

func (w *watched) Delete(object any) error {
	deleted := object.(*unstructured.Unstructured)
	w.table.delete(key{deleted.GetNamespace(), deleted.GetName()})
	return nil
}

// Replace has nothing to do, since list has done it.
func (w *watched) Replace([]any, string) error { return nil }
