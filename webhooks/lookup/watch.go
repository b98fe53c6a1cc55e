package lookup

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

const (
	// minPause is the wait before a new list. It doubles, up to maxPause, while lists or watches go on failing.
	minPause = 250 * time.Millisecond
	maxPause = 4 * time.Second

	// watchTime is how long the API server is asked to keep a watch open.
	watchTime = 5 * time.Minute
	// maxOpening is how long a watch may take to open. client-go would go on trying for
	// minutes, after which a watch opens even though its version has expired.
	maxOpening = 5 * time.Second
	// minWatchTime is how long a watch must last for another to follow it without a pause and a list.
	minWatchTime = time.Second
)

// A watched is a declaration's table, and what keeps it current.
//
// client-go's reflector would not do. It waits for up to a minute after a failure, while
// requests fail here, and takes an API server that times out for one with nothing to report.
type watched struct {
	declared *declaration
	client   dynamic.NamespaceableResourceInterface
	table    *table

	mu     sync.Mutex
	health health
}

var errNoAnswer = errors.New("the API server does not answer")

// A mistake is an error that waiting would not mend.
type mistake struct{ error }

func newWatched(d *declaration, client dynamic.NamespaceableResourceInterface) *watched {
	return &watched{declared: d, client: client, table: &table{}}
}

// run returns nil when ctx ends. Every failure leads to a new list, so only a list clears one.
func (w *watched) run(ctx context.Context) error {
	if err := w.checkRights(ctx); err != nil {
		return err
	}
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		began := time.Now()
		err := w.follow(ctx)
		if m, ok := errors.AsType[mistake](err); ok {
			return m.error
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // a clean stop
		}
		w.noteBehind(err, time.Now())
		if !apierrors.IsResourceExpired(err) { // the API server forgets old versions as a matter of course
			utilruntime.HandleErrorWithContext(ctx, err, "A look-up cannot follow its objects", "objects", w.declared.String())
		}
		if time.Since(began) > maxStaleness {
			pause = minPause
		}
		select {
		case <-time.After(wait.Jitter(pause, 0.2)):
		case <-ctx.Done():
			return nil
		}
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

// follow lists the objects, and then watches them until that fails.
func (w *watched) follow(ctx context.Context) error {
	version, err := w.list(ctx)
	for err == nil {
		version, err = w.watch(ctx, version)
	}
	return err
}

// list fills the table a page at a time, and returns the resource version to watch from.
func (w *watched) list(ctx context.Context) (version string, err error) {
	fresh := &table{}
	options := metav1.ListOptions{Limit: 250}
	for {
		page, err := w.client.Namespace(w.declared.namespace).List(ctx, options)
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			if err := w.store(fresh, &page.Items[i]); err != nil {
				return "", err
			}
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			w.table.replace(fresh)
			w.noteCurrent()
			return page.GetResourceVersion(), nil
		}
	}
}

// watch applies the changes that come after version, until the watch ends. It returns the version of the last one.
func (w *watched) watch(ctx context.Context, version string) (string, error) {
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	patience := time.AfterFunc(maxOpening, cancel)
	watcher, err := w.client.Namespace(w.declared.namespace).Watch(watching, metav1.ListOptions{
		ResourceVersion:     version,
		AllowWatchBookmarks: true,
		TimeoutSeconds:      new(int64(watchTime.Seconds())),
	})
	if err == nil {
		context.AfterFunc(watching, watcher.Stop)
	}
	if !patience.Stop() {
		w.noteBehind(errNoAnswer, time.Now().Add(-maxOpening))
		return "", errNoAnswer
	}
	if err != nil {
		return "", err
	}

	opened := time.Now()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !ok {
			return "", apierrors.FromObject(event.Object)
		}
		if err := w.apply(event.Type, object); err != nil {
			return "", err
		}
		version = object.GetResourceVersion()
	}
	if time.Since(opened) < minWatchTime {
		return "", errors.New("the watch ended at once")
	}
	return version, ctx.Err()
}

// apply does nothing for a bookmark.
func (w *watched) apply(change watch.EventType, object *unstructured.Unstructured) error {
	switch change {
	case watch.Added, watch.Modified:
		return w.store(w.table, object)
	case watch.Deleted:
		w.table.delete(key{object.GetNamespace(), object.GetName()})
	}
	return nil
}

// noteBehind records a list or a watch that has failed.
func (w *watched) noteBehind(err error, since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.health = w.health.behind(err, since)
}

// noteCurrent records a complete list.
func (w *watched) noteCurrent() {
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

func (w *watched) decode(object *unstructured.Unstructured) (entry, error) {
	encoded, err := codec.Marshal(object.Object)
	if err != nil {
		return entry{}, err
	}
	return w.declared.decode(encoded)
}

// store decodes object into t.
func (w *watched) store(t *table, object *unstructured.Unstructured) error {
	e, err := w.decode(object)
	if err != nil {
		return mistake{err}
	}
	t.put(e)
	return nil
}
