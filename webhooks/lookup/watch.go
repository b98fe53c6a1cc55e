package lookup

import (
	"context"
	"sync"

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

	mu     sync.Mutex
	filled bool
	// lastErr is that of the last list or watch. Only a watch that opens clears it.
	lastErr error
}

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

	source := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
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

func (w *watched) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list, err := w.client.Namespace(w.declared.namespace).List(ctx, options)
	if err != nil {
		w.note(err)
		return nil, err
	}
	return list, nil
}

func (w *watched) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := w.client.Namespace(w.declared.namespace).Watch(ctx, options)
	w.note(err)
	return watcher, err
}

func (w *watched) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastErr = err
}

// trouble says why the table must not be read. An API server that is out of reach is no
// reason, since then nothing is written either. A right that has been taken away is.
func (w *watched) trouble() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case apierrors.IsForbidden(w.lastErr):
		return missingRight(w.lastErr)
	case w.filled:
		return nil
	case w.lastErr != nil:
		return errors.Wrap(w.lastErr, "the cache is not filled yet")
	default:
		return errors.New("the cache is not filled yet")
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

func (w *watched) Replace(objects []any, _ string) error {
	fresh := &table{}
	for _, object := range objects {
		if err := w.store(fresh, object); err != nil {
			return err
		}
	}
	w.table.replace(fresh)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.filled = true
	return nil
}
