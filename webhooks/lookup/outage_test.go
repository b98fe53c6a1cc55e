package lookup_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

func TestMain(m *testing.M) {
	utilruntime.ErrorHandlers = nil // one of them measures its pause from the real time, which a fake clock is years behind
	os.Exit(m.Run())
}

// An outage is how a request ends while the API server is away.
type outage func() (*http.Response, error)

// dialTime is how long client-go waits for a connection.
const dialTime = 30 * time.Second

func answering(status int) outage {
	return func() (*http.Response, error) {
		w := httptest.NewRecorder()
		w.WriteHeader(status)
		return w.Result(), nil
	}
}

var outages = map[string]outage{
	"refused":      func() (*http.Response, error) { return nil, syscall.ECONNREFUSED },
	"forbidden":    answering(http.StatusForbidden),
	"not found":    answering(http.StatusNotFound),
	"overloaded":   answering(http.StatusTooManyRequests),
	"an error":     answering(http.StatusInternalServerError),
	"disconnected": func() (*http.Response, error) { return nil, io.EOF },
	"timing out":   func() (*http.Response, error) { return nil, os.ErrDeadlineExceeded },
}

// A restartingServer has one ConfigMap, which is named after its resource version. It
// cannot watch from any other version.
type restartingServer struct {
	mu      sync.Mutex
	version int
	outage  outage
	watches []*io.PipeWriter
}

// enter ends the watches, and begins an outage or with nil ends it. The ConfigMap changes.
func (s *restartingServer) enter(o outage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	s.outage = o
	for _, watch := range s.watches {
		_ = watch.Close()
	}
}

func (s *restartingServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w, query, version := httptest.NewRecorder(), r.URL.Query(), fmt.Sprint(s.version)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case s.outage != nil:
		return s.outage()
	case query.Has("fieldSelector") || len(query) == 0: // a test of the rights
		w.WriteHeader(http.StatusNotFound)
	case !query.Has("watch"):
		const list = `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":%q},"items":[%s]}`
		_, _ = fmt.Fprintf(w, list, version, configMap("a", version))
	case query.Get("resourceVersion") != version:
		_, _ = io.WriteString(w, `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
	default:
		events, watch := io.Pipe()
		s.watches = append(s.watches, watch)
		return &http.Response{StatusCode: http.StatusOK, Header: w.Header(), Body: events}, nil
	}
	return w.Result(), nil
}

func startCache(t *testing.T, server http.RoundTripper) *lookup.Objects[corev1.ConfigMap] {
	wh := webhooks.NewWebHook(nil)
	objects := lookup.For[corev1.ConfigMap](wh, configMaps, "")
	cache := &lookup.Cache{WebHook: wh, RESTConfig: &rest.Config{Host: "http://127.0.0.1", Transport: server}}
	go func() { wantEqual(t, cache.Start(t.Context()), nil) }()
	return objects
}

func namesIn(t *testing.T, objects *lookup.Objects[corev1.ConfigMap]) (string, error) {
	all, err := objects.List(t.Context(), "")
	var names []string
	for _, object := range all {
		names = append(names, object.Name)
	}
	return strings.Join(names, " "), err
}

// afterEachOutage runs test once the API server has been away for d.
func afterEachOutage(t *testing.T, d time.Duration, test func(*testing.T, *restartingServer, *lookup.Objects[corev1.ConfigMap])) {
	for name, o := range outages {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &restartingServer{version: 1}
				objects := startCache(t, server)
				time.Sleep(time.Minute)
				server.enter(o)
				time.Sleep(d)
				test(t, server, objects)
			})
		})
	}
}

func TestACacheGoesOnFromItsLastEventWithoutAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &restartingServer{version: 1}
		objects := startCache(t, server)
		for i, tc := range []struct{ event, name, want string }{
			{"ADDED", "b", "1 b"},
			{"BOOKMARK", "", "1 b"},
			{"MODIFIED", "b", "1 b"},
			{"DELETED", "1", "b"},
			{"BOOKMARK", "", "b"},
		} {
			time.Sleep(2 * time.Minute)
			const event = `{"type":%q,"object":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"a","name":%q,"resourceVersion":"%d"}}}`
			server.mu.Lock()
			_, _ = fmt.Fprintf(server.watches[i], event, tc.event, tc.name, server.version+1)
			server.mu.Unlock()
			server.enter(nil)
			time.Sleep(time.Second)
			names, err := namesIn(t, objects)
			wantEqual(t, fmt.Sprint(names, err), tc.want+"<nil>")
		}
	})
}

func TestACacheIsCurrentWithinSecondsOfTheEndOfAnOutage(t *testing.T) {
	for d := 40 * time.Second; d < 10*time.Minute; d *= 2 {
		afterEachOutage(t, d, func(t *testing.T, server *restartingServer, objects *lookup.Objects[corev1.ConfigMap]) {
			server.enter(nil)
			time.Sleep(5 * time.Second)
			name, err := namesIn(t, objects)
			wantEqual(t, fmt.Sprint(name, err), "3<nil>")
		})
	}
}

// client-go tries a watch again within one call, so the call can succeed minutes after it was made.
func TestAWatchThatOpensLateDoesNotMakeAnOldTableCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &restartingServer{version: 1}
		objects := startCache(t, dialling{server})
		time.Sleep(time.Minute)
		server.enter(outages["timing out"])
		time.Sleep(4 * time.Minute)
		server.enter(nil)
		var name string
		for range 10 * (dialTime + 5*time.Second) / time.Second {
			time.Sleep(100 * time.Millisecond)
			if name, _ = namesIn(t, objects); name == "1" {
				t.Fatal("the old object is read")
			}
		}
		wantEqual(t, name, "3")
	})
}

// dialling lets a request that times out take its time.
type dialling struct{ http.RoundTripper }

func (d dialling) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := d.RoundTripper.RoundTrip(r)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		select {
		case <-time.After(dialTime):
		case <-r.Context().Done():
		}
	}
	return response, err
}

func TestACacheThatIsOutOfDateIsNotReadBeforeItsNextList(t *testing.T) {
	afterEachOutage(t, 62*time.Second, func(t *testing.T, server *restartingServer, objects *lookup.Objects[corev1.ConfigMap]) {
		for i := range 3000 {
			if i == 2000 {
				server.enter(nil)
			}
			if name, _ := namesIn(t, objects); name == "1" {
				t.Fatalf("after %d tenths of a second more, the old object is read", i)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
}
