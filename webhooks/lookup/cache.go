package lookup

import (
	"context"
	"net/http"
	"slices"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
)

// A Cache keeps the objects current that the handlers of a WebHook have declared,
// now or later. Set its fields before Start.
//
// When a watch fails, the Cache resumes it within seconds, or after the Retry-After of a busy API server.
// It lists again only if the resource version has expired, or an event cannot be read. Look-ups are answered
// for a minute of such trouble, a 403 or a 429 included, and then fail. For a watch that goes silent, the minute
// counts from when it opened. Look-ups of a resource that the cluster does not serve fail at once.
// Trouble is logged to the WebHook's Logger, once a minute while it lasts.
//
// With controller-runtime, call Start beside the manager's. A manager starts what is added to it
// only after its own caches have filled. Those may need a conversion, which needs a ready pod.
type Cache struct {
	WebHook *webhooks.WebHook
	// RESTConfig reaches the cluster. Its limits on time and on the rate of requests are
	// not used: a watch lasts, and a requester could use up the rate to make look-ups fail.
	RESTConfig *rest.Config
	// Converted names the CRDs, such as "widgets.example.com", whose conversion webhook is this
	// program. Listing their objects may need a ready replica, so Ready waits only for a first try.
	Converted []string
}

// Start fills the cache and keeps it current. It returns nil when ctx ends. The objects then stay
// readable for a minute, but no longer follow the cluster, so end ctx only once the server has drained.
//
// It returns an error if a right to get, list or watch is missing for the first minute, if a resource
// cannot be watched, or if its objects are of another kind than the type that was declared.
// It waits for a resource that the cluster does not serve.
func (c *Cache) Start(ctx context.Context) error {
	if c.WebHook == nil || c.RESTConfig == nil {
		return errors.New("start the look-ups: set Cache.WebHook and Cache.RESTConfig")
	}
	config := rest.CopyConfig(c.RESTConfig)
	config.Timeout = 0
	config.QPS = -1
	config.RateLimiter = nil
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return errors.Wrap(err, "use Cache.RESTConfig")
	}

	group, running := errgroup.WithContext(ctx)
	started := 0
	for running.Err() == nil {
		changed := c.WebHook.Changed()
		all := declarationsOf(c.WebHook)
		for _, d := range all[started:] {
			w := newWatched(d, client)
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

// NeedLeaderElection tells controller-runtime that every replica needs its own cache, for an operator
// that converts nothing and adds the Cache to its manager.
func (*Cache) NeedLeaderElection() bool { return false }

// Ready is a readiness check. It passes once every cache has been filled, or has found that the cluster
// does not serve its resource. That, and later trouble, fails only the look-ups that it concerns, so that
// the other rules go on answering.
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
	h := w.health.Load()
	listHasFailed := h.lastErr != nil && !apierrors.IsForbidden(h.lastErr)
	needsThisReplica := listHasFailed && slices.Contains(c.Converted, d.resource.GroupResource().String())
	return h.isStarting() && !needsThisReplica
}
