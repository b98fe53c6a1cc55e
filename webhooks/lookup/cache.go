package lookup

import (
	"context"
	"net/http"
	"slices"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
)

// A Cache keeps the objects current that the handlers of a WebHook have declared,
// now or later. It is a Runnable for controller-runtime. Set its fields before Start.
type Cache struct {
	WebHook *webhooks.WebHook
	// RESTConfig reaches the cluster. Its limits on time and on the rate of requests are
	// not used: a watch lasts, and a requester could use up the rate to make look-ups fail.
	RESTConfig *rest.Config
	// Converted names the CRDs, such as "widgets.example.com", whose conversion webhook is this
	// program. Listing their objects may need a ready replica, so Ready waits only for a first try.
	Converted []string
}

// Start fills the cache and keeps it current. It returns nil when ctx ends, and the
// objects stay readable then, for the reviews that a server still drains.
//
// It returns an error if a cache cannot be filled for want of a right, or because its
// objects are of another kind than its type. It waits for a resource that the cluster lacks.
func (c *Cache) Start(ctx context.Context) error {
	if c.WebHook == nil || c.RESTConfig == nil {
		return errors.New("start the look-ups: set Cache.WebHook and Cache.RESTConfig")
	}
	config := rest.CopyConfig(c.RESTConfig)
	config.Timeout = 0
	config.QPS = -1
	config.RateLimiter = nil
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return errors.Wrap(err, "use Cache.RESTConfig")
	}

	group, running := errgroup.WithContext(ctx)
	started := 0
	for running.Err() == nil {
		changed := c.WebHook.Changed()
		all := declarationsOf(c.WebHook)
		for _, d := range all[started:] {
			w := newWatched(d, client.Resource(d.resource))
			d.watched.Store(w)
			group.Go(func() error { return errors.Wrapf(w.run(running), "look up %s", d) })
		}
		started = len(all)
		select {
		case <-changed:
		case <-running.Done():
		}
	}
	return group.Wait()
}

// NeedLeaderElection tells controller-runtime that every replica needs its own cache.
func (*Cache) NeedLeaderElection() bool { return false }

// Ready is a readiness check. It passes once every cache has been filled. Later trouble
// fails only the look-ups that it concerns, so that the other rules go on answering.
func (c *Cache) Ready(*http.Request) error {
	for _, d := range declarationsOf(c.WebHook) {
		if c.awaits(d) {
			if err := d.Trouble(); err != nil {
				return errors.Wrapf(err, "look up %s", d)
			}
		}
	}
	return nil
}

func (c *Cache) awaits(d *declaration) bool {
	w := d.watched.Load()
	if w == nil {
		return true
	}
	h := w.currentHealth()
	needsThisReplica := h.lastErr != nil && slices.Contains(c.Converted, d.resource.GroupResource().String())
	return !h.filled && !needsThisReplica
}
