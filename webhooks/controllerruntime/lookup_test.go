package controllerruntime_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	managercache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/hookmux/hookmux/webhooks/lookup"
)

// This is the recipe of docs/lookups.md. The manager's caches stay empty, as they do
// while they wait for a conversion, which waits for a ready pod.
func TestAPodWithLookUpsTurnsReadyBeforeTheManagersCachesFill(t *testing.T) {
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("timeoutSeconds") {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, `{"items":[]}`)
	}))
	defer cluster.Close()
	o, caches := newOperator(t), &slowCache{synced: make(chan struct{})}
	mgr := o.newManager(manager.Options{
		NewCache: func(*rest.Config, managercache.Options) (managercache.Cache, error) { return caches, nil },
	})
	wh := o.server.WebHook()
	lookup.For[corev1.ConfigMap](wh, corev1.SchemeGroupVersion.WithResource("configmaps"), "")

	cache := &lookup.Cache{WebHook: wh, RESTConfig: &rest.Config{Host: cluster.URL}}
	check(mgr.AddReadyzCheck("lookups", cache.Ready))
	ctx, stop := context.WithCancel(t.Context())
	group, ctx := errgroup.WithContext(ctx)
	untilDrained, stopCache := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return cache.Start(untilDrained) })
	group.Go(func() error {
		defer stopCache()
		return mgr.Start(ctx)
	})
	defer func() {
		close(caches.synced)
		stop()
		check(group.Wait())
	}()
	eventually(t, "the pod is ready", o.isReady)
}
