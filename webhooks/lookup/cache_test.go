package lookup_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

// A pagingServer has three pages of one ConfigMap each, and ends every watch after two seconds.
type pagingServer struct {
	t      *testing.T
	status atomic.Int32 // if set, the answer to everything
	// watchesHang keeps all watches from opening, but the one that tests the right.
	watchesHang bool
}

func (s *pagingServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w, query := httptest.NewRecorder(), r.URL.Query()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case s.status.Load() != 0:
		w.WriteHeader(int(s.status.Load()))
	case query.Has("watch") && !query.Has("fieldSelector") && s.watchesHang:
		<-r.Context().Done()
		return nil, r.Context().Err()
	case query.Has("watch"):
		events, server := io.Pipe()
		end := time.AfterFunc(2*time.Second, func() { _ = server.Close() })
		context.AfterFunc(r.Context(), func() { end.Reset(0) })
		return &http.Response{StatusCode: http.StatusOK, Header: w.Header(), Body: events}, nil
	case query.Has("fieldSelector") || len(query) == 0: // a test of the rights
		w.WriteHeader(http.StatusNotFound)
	default:
		if !query.Has("limit") || query.Has("resourceVersion") {
			s.t.Errorf("the API server would not page the list %s", r.URL)
		}
		page, _ := strconv.Atoi(query.Get("continue"))
		next := []string{"1", "2", ""}[page]
		_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ConfigMapList","metadata":{"resourceVersion":"1","continue":%q},"items":[%s]}`,
			next, configMap("a", fmt.Sprint("page-", page)))
	}
	return w.Result(), nil
}

func (s *pagingServer) start(converted ...string) (*lookup.Cache, *lookup.Objects[corev1.ConfigMap]) {
	wh := webhooks.NewWebHook(nil)
	objects := lookup.For[corev1.ConfigMap](wh, configMaps, "")
	cache := &lookup.Cache{WebHook: wh, RESTConfig: &rest.Config{Host: "http://127.0.0.1", Transport: s}, Converted: converted}
	stopped := make(chan error)
	go func() { stopped <- cache.Start(s.t.Context()) }()
	s.t.Cleanup(func() { wantEqual(s.t, <-stopped, nil) })
	return cache, objects
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("not within a minute:", what)
		}
	}
}

func TestACacheThatLosesItsRightFailsItsLookUpsAndRecovers(t *testing.T) {
	t.Parallel()
	server := &pagingServer{t: t}
	cache, objects := server.start()
	eventually(t, "it is ready", func() bool { return cache.Ready(nil) == nil })
	all, err := objects.List(t.Context(), "")
	wantEqual(t, []any{len(all), err}, []any{3, nil})

	server.status.Store(http.StatusForbidden)
	eventually(t, "look-ups fail", func() bool { return errOf(objects.List(t.Context(), "")) != nil })
	wantEqual(t, cache.Ready(nil), nil)
	server.status.Store(0)
	eventually(t, "look-ups work", func() bool { return errOf(objects.List(t.Context(), "")) == nil })
}

func TestAReadyCacheAnswersBeforeItsWatchOpens(t *testing.T) {
	t.Parallel()
	for _, status := range []int32{http.StatusNotFound, http.StatusInternalServerError} {
		server := &pagingServer{t: t, watchesHang: true}
		server.status.Store(status)
		cache, objects := server.start()
		eventually(t, "a list has failed", func() bool { return strings.Contains(fmt.Sprint(cache.Ready(nil)), "not filled yet: ") })
		server.status.Store(0)
		eventually(t, "it is ready", func() bool { return cache.Ready(nil) == nil })
		all, err := objects.List(t.Context(), "")
		wantEqual(t, []any{len(all), err}, []any{3, nil})
	}
}

func TestAReplicaDoesNotWaitForObjectsThatItHasToConvert(t *testing.T) {
	t.Parallel()
	server := &pagingServer{t: t}
	server.status.Store(http.StatusInternalServerError)
	waiting, _ := server.start()
	converting, objects := server.start("configmaps")
	eventually(t, "both have tried", func() bool {
		return converting.Ready(nil) == nil && strings.Contains(fmt.Sprint(waiting.Ready(nil)), "not filled yet: ")
	})
	wantError(t, errOf(objects.List(t.Context(), "")), "the cache is not filled yet")
}
