package e2e

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

func TestAReplicaIsNotReadyBehindADeadLeaderWithNothingEnforced(t *testing.T) {
	t.Parallel()
	d := install(t, standalone.Options{})
	old := d.start(guarding(d.target))
	d.await(old)
	old.cutOff() // so that it cannot give the Lease up
	old.stop()
	deleteConfigurations(d.options.Name)
	d.apply(standalone.Workload{})

	wh := webhooks.NewWebHook(nil)
	refuse(wh, "/renamed", d.target, configMaps)
	next := d.start(wh)
	within(t, time.Minute, "the replica is ready", func() bool { return fetch(next.ops+"/readyz") == "ok\n" })
	wantEqual(t, len(validating(d.options.Name).Webhooks), 1)
}

func TestASplitThatAlsoChangesASelectorStaysUnready(t *testing.T) {
	t.Parallel()
	d := install(t, standalone.Options{})
	d.await(d.start(guarding(d.target)))
	wh := guarding(d.target)
	refuse(wh, "/split-off", d.target, configMaps)
	narrower := only(d.target)
	narrower.MatchLabels["tier"] = "production"
	for _, p := range []string{path, "/split-off"} {
		wh.SetPolicy(p, webhooks.Policy{NamespaceSelector: narrower})
	}
	next := d.start(wh)
	eventually(t, "the replica says why it is unready", func() bool {
		return strings.Contains(fetch(next.ops+"/readyz"), "release the addition first")
	})
	wantError(t, tryConfigMap(d.target, "bad"), "a bad name")
}

func TestTheAPIServerLeavesAReplicaThatTurnsUnready(t *testing.T) {
	t.Parallel()
	d := install(t, standalone.Options{})
	var broken atomic.Bool
	health := func(context.Context) error {
		if broken.Load() {
			return errors.New("the cache is stale")
		}
		return nil
	}
	wh := guarding(d.target)
	wh.Use(func(ctx context.Context, _ *webhooks.Call, next func(context.Context) webhooks.Result) error {
		if err := health(ctx); err != nil {
			return webhooks.Failure(err)
		}
		next(ctx)
		return nil
	})
	d.options.Ready = health
	d.await(d.start(wh))
	eventually(t, "the API server has a connection to the first replica", enforced(d.target))
	d.options.Ready = nil
	d.await(d.start(guarding(d.target)))

	broken.Store(true)
	eventually(t, "the first replica is no endpoint", func() bool { return len(d.ready()) == 1 })
	var failed int
	for range 30 {
		if tryConfigMap(d.target, "good") != nil {
			failed++
		}
	}
	if failed > 1 {
		t.Errorf("%d of 30 calls failed, and the API server had only one connection", failed)
	}
}
