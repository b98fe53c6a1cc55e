package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

// cacheTraffic counts what a cache asks of the API server, and what it is refused.
type cacheTraffic struct{ lists, watches, refusals atomic.Int32 }

func (c *cacheTraffic) counting(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{c, next} })
	return config
}

type countingTransport struct {
	*cacheTraffic
	next http.RoundTripper
}

func (c countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	switch query := r.URL.Query(); {
	case err != nil:
	case response.StatusCode == http.StatusForbidden:
		c.refusals.Add(1)
	case query.Has("limit"):
		c.lists.Add(1)
	case query.Has("timeoutSeconds"):
		c.watches.Add(1)
	}
	return response, err
}

func TestLookUpsAreAnsweredThroughARestartOfTheAPIServer(t *testing.T) {
	namespace := newNamespace()
	api := admin.CoreV1().ConfigMaps(namespace)
	must(api.Create(ctx, configMap("before"), metav1.CreateOptions{}))
	var traffic cacheTraffic
	reader := traffic.counting(readerIn(t, namespace, "get,list,watch"))
	start := func() (*lookup.Objects[corev1.ConfigMap], func() error) {
		wh := webhooks.NewWebHook(nil)
		objects := lookup.For[corev1.ConfigMap](wh, configMaps, namespace)
		_, stop := startCache(t, wh, reader)
		return objects, stop
	}
	holds := func(objects *lookup.Objects[corev1.ConfigMap], count int) func() bool {
		return func() bool {
			all, _ := objects.List(ctx, "")
			return len(all) == count
		}
	}
	serving, stopServing := start()
	eventually(t, "the cache is full", holds(serving, 1))
	within(t, 2*time.Minute, "a watch has ended, and the next is open", func() bool { return traffic.watches.Load() > 1 })
	wantEqual(t, traffic.lists.Load(), 1)

	// On a busy machine, a restart can outlast the minute for which a cache is read.
	graceEnds := time.Now().Add(time.Minute)
	inGrace := func(err error) error {
		if time.Now().After(graceEnds) {
			return nil
		}
		return err
	}
	wantNoFailure := repeat(t,
		func() error { return inGrace(errOf(serving.List(ctx, ""))) },
		func() error { return inGrace(errOf(serving.Get(ctx, namespace, "absent"))) },
	)
	check(t, env.ControlPlane.APIServer.Stop())
	starting, stopStarting := start()
	check(t, env.ControlPlane.APIServer.Start())
	eventually(t, "the API server takes a write", func() bool {
		return errOf(api.Create(ctx, configMap("after"), metav1.CreateOptions{})) == nil
	})
	within(t, time.Minute, "the cache follows the new API server", holds(serving, 2))
	within(t, time.Minute, "a cache that started meanwhile is full", holds(starting, 2))
	wantNoFailure()
	check(t, stopServing())
	check(t, stopStarting())
	t.Logf("the API server answered 403 to %d requests, and %s of the grace was left", traffic.refusals.Load(), time.Until(graceEnds))
}
