package lookup_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

// A fakeCluster serves ConfigMaps in the namespace "a" as an API server does, on the clock of synctest.
type fakeCluster struct {
	mu sync.Mutex
	// data is the JSON of each object's data, by its name.
	data map[string]string
	// events has the event that led to each resource version but the first, which is 0.
	events []string
	// oldest is the first resource version that has not expired.
	oldest int
	faults map[string]fault // by verb
	// calls counts the requests by verb, but for those that try a right. The pages after the first are "continue".
	calls map[string]int
	// sent counts the bytes of the objects in lists.
	sent int
	// changed is closed at each event, and interrupted when the watches are to end.
	changed, interrupted chan struct{}
}

// A fault is how a request ends while the API server is in trouble.
type fault func(*http.Request) (*http.Response, error)

var allVerbs = []string{"get", "list", "continue", "watch", "discover"}

func newCluster(names ...string) *fakeCluster {
	c := &fakeCluster{
		data: map[string]string{}, faults: map[string]fault{}, calls: map[string]int{},
		changed: make(chan struct{}), interrupted: make(chan struct{}),
	}
	for _, name := range names {
		c.write("ADDED", name)
	}
	return c
}

func (c *fakeCluster) object(name, kind string, partial bool) string {
	metadata := fmt.Sprintf(`"metadata":{"namespace":"a","name":%q,"resourceVersion":"%d"}`, name, len(c.events)+1)
	if partial {
		return `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1",` + metadata + "}"
	}
	return "{" + kind + metadata + `,"data":` + c.data[name] + "}"
}

const kindOfConfigMap = `"kind":"ConfigMap","apiVersion":"v1",`

func (c *fakeCluster) write(change, name string) { c.writeData(change, name, "") }

// writeData takes "" for data that holds the new resource version.
func (c *fakeCluster) writeData(change, name, data string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.data[name] = cmp.Or(data, fmt.Sprintf(`{"version":"%d"}`, len(c.events)+1))
	c.events = append(c.events, fmt.Sprintf(`{"type":%q,"object":%s}`, change, c.object(name, kindOfConfigMap, false)))
	if change == "DELETED" || change == "BOOKMARK" {
		delete(c.data, name)
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// writeUnseen adds an object that no watch has told of yet.
func (c *fakeCluster) writeUnseen(name, data string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.data[name] = data
}

// compact has all resource versions expire but the newest.
func (c *fakeCluster) compact() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.oldest = len(c.events)
}

// fail has f answer the verbs, or with nil mends them. A fault in watches ends those that are open.
func (c *fakeCluster) fail(f fault, verbs ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, verb := range verbs {
		c.faults[verb] = f
	}
	if f != nil && slices.Contains(verbs, "watch") {
		close(c.interrupted)
		c.interrupted = make(chan struct{})
	}
}

func (c *fakeCluster) count(verb string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[verb]
}

func verbOf(r *http.Request) string {
	switch query := r.URL.Query(); {
	case r.URL.Path == "/api/v1":
		return "discover"
	case query.Has("watch"):
		return "watch"
	case query.Has("continue"):
		return "continue"
	case path.Base(r.URL.Path) == "configmaps":
		return "list"
	default:
		return "get"
	}
}

func (c *fakeCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	verb, name := verbOf(r), path.Base(r.URL.Path)
	isProbe := r.URL.Query().Has("fieldSelector") || name == "hookmux"
	c.mu.Lock()
	if !isProbe {
		c.calls[verb]++
	}
	f := c.faults[verb]
	c.mu.Unlock()
	if f != nil {
		return f(r)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch _, exists := c.data[name]; {
	case verb == "discover":
		return reply(`{"resources":[{"name":"pods","kind":"Pod"},{"name":"configmaps","kind":"ConfigMap"}]}`), nil
	case verb == "watch":
		return streaming(r, func(w io.Writer) { c.watch(w, r) }), nil
	case verb != "get":
		return streaming(r, func(w io.Writer) { c.list(w, r) }), nil
	case exists:
		return reply(c.object(name, kindOfConfigMap, wantsMetadata(r))), nil
	default:
		return answering(http.StatusNotFound)(r)
	}
}

func wantsMetadata(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Accept"), "application/json;as=PartialObjectMetadata")
}

// list pages only where the API server would.
func (c *fakeCluster) list(w io.Writer, r *http.Request) {
	query := r.URL.Query()
	c.mu.Lock()
	names, version := slices.Sorted(maps.Keys(c.data)), len(c.events)
	c.mu.Unlock()
	from, _ := strconv.Atoi(query.Get("continue"))
	names = names[from:]
	var next string
	if query.Has("fieldSelector") {
		names = nil
	}
	if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && limit < len(names) && !query.Has("resourceVersion") {
		names, next = names[:limit], strconv.Itoa(from+limit)
	}
	kind := "ConfigMapList"
	if wantsMetadata(r) {
		kind = "PartialObjectMetadataList"
	}
	_, _ = fmt.Fprintf(w, `{"kind":%q,"apiVersion":"v1","metadata":{"resourceVersion":"%d","continue":%q},"items":[`, kind, version, next)
	for i, name := range names {
		c.mu.Lock()
		item := c.object(name, "", wantsMetadata(r))
		c.sent += len(item)
		c.mu.Unlock()
		_, _ = io.WriteString(w, strings.Repeat(",", min(i, 1)))
		_, _ = io.WriteString(w, item)
	}
	_, _ = io.WriteString(w, "]}")
}

func (c *fakeCluster) watch(w io.Writer, r *http.Request) {
	version, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	seconds, _ := strconv.Atoi(r.URL.Query().Get("timeoutSeconds"))
	timeout := time.After(time.Duration(seconds) * time.Second)
	c.mu.Lock()
	expired, interrupted := version < c.oldest, c.interrupted
	c.mu.Unlock()
	if expired {
		_, _ = io.WriteString(w, `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
		return
	}
	for {
		c.mu.Lock()
		events, changed := c.events[version:], c.changed
		c.mu.Unlock()
		version += len(events)
		for _, event := range events {
			_, _ = io.WriteString(w, event+"\n")
		}
		select {
		case <-changed:
		case <-timeout:
			return
		case <-interrupted:
			return
		case <-r.Context().Done():
			return
		}
	}
}

func reply(body string) *http.Response {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.WriteString(body)
	return w.Result()
}

// streaming answers with what write writes, as it does so.
func streaming(r *http.Request, write func(io.Writer)) *http.Response {
	body, w := io.Pipe()
	go func() {
		defer context.AfterFunc(r.Context(), func() { _ = w.CloseWithError(r.Context().Err()) })()
		write(w)
		_ = w.CloseWithError(r.Context().Err())
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func answering(status int) fault {
	return func(*http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.WriteHeader(status)
		return w.Result(), nil
	}
}

func hanging(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

// silent is a proxy that opens the answer, and passes nothing on.
func silent(r *http.Request) (*http.Response, error) {
	return streaming(r, func(io.Writer) { <-r.Context().Done() }), nil
}

// A replica has a Cache of one cluster's ConfigMaps.
type replica[T any] struct {
	*lookup.Cache
	objects *lookup.Objects[T]
	log     *logtest.Hook
	stop    func()
	// ended gets what Start returns.
	ended chan error
}

// startAs returns once the Cache has done what it can without waiting.
func startAs[T any](t *testing.T, c *fakeCluster, converted ...string) *replica[T] {
	logger, log := logtest.NewNullLogger()
	wh := &webhooks.WebHook{Logger: logger}
	ctx, stop := context.WithCancel(t.Context())
	r := &replica[T]{
		Cache:   &lookup.Cache{WebHook: wh, RESTConfig: &rest.Config{Host: "http://127.0.0.1", Transport: c}, Converted: converted},
		objects: lookup.For[T](wh, configMaps, ""),
		log:     log,
		stop:    stop,
		ended:   make(chan error, 1),
	}
	go func() { r.ended <- r.Start(ctx) }()
	t.Cleanup(func() {
		synctest.Wait()
		if len(r.ended) > 0 {
			wantEqual(t, <-r.ended, nil)
		}
	})
	synctest.Wait()
	return r
}

func start(t *testing.T, c *fakeCluster, converted ...string) *replica[corev1.ConfigMap] {
	return startAs[corev1.ConfigMap](t, c, converted...)
}

// namesIn returns the names that a List gives, or its error.
func namesIn(r *replica[corev1.ConfigMap]) string {
	all, err := r.objects.List(context.Background(), "")
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, object := range all {
		names = append(names, object.Name)
	}
	return strings.Join(names, " ")
}

func wantText(t *testing.T, got, text string) {
	t.Helper()
	if !strings.Contains(got, text) {
		t.Errorf("got %q, want %q in it", got, text)
	}
}

// onFakeClock runs a subtest.
func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
