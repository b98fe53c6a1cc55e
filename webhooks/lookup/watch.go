package lookup

import (
	"context"
	"sync"
	"time"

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
	health health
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
			w.noteFilled()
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

// note records how a list or a watch began. A nil err says that the table is being kept current.
func (w *watched) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.health = w.health.after(err, time.Now())
}

// noteFilled records a complete list. That makes the table current, whatever failed before.
func (w *watched) noteFilled() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.health = health{filled: true}
}

func (w *watched) currentHealth() health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health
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
