package controllerruntime_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	logrus.SetOutput(io.Discard)
	os.Exit(m.Run())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// must is for calls that cannot fail unless the test is broken.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one containing %q", err, text)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within a minute: %s", what)
		}
	}
}

// job returns an object of the test's kind. metadata is further members, each with a comma after it.
func job(version, metadata, spec string) string {
	return fmt.Sprintf(`{"apiVersion":"batch.example.com/%s","kind":"Job","metadata":{%s"namespace":"shop"},"spec":{%s}}`, version, metadata, spec)
}

func hubWith(spec string) string { return job("v1", `"name":"a",`, spec) }

// newManager returns a manager that has no cluster, and needs none while it has no informer.
func newManager(o manager.Options) manager.Manager {
	if o.Scheme == nil {
		o.Scheme = newScheme()
	}
	o.Metrics = metricsserver.Options{BindAddress: "0"}
	return must(manager.New(&rest.Config{Host: "https://127.0.0.1:1"}, o))
}

// start returns a function that stops mgr, and waits for that.
func start(t *testing.T, mgr manager.Manager) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("the manager ended with %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// A journal is a log that is safe for concurrent use.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(text)
}

// has reports whether one line has all of parts.
func (j *journal) has(parts ...string) bool {
	return slices.ContainsFunc(strings.Split(j.String(), "\n"), func(line string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}
