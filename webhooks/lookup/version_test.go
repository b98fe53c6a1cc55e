package lookup_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

func TestAVersionStandsForTheObjectsThatAListGives(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	objects := lookup.For[corev1.ConfigMap](wh, configMaps, "a")
	declared := mounts.Of(wh).Dependencies()[0]
	wantError(t, errOf(declared.Version(t.Context())), errOf(objects.List(t.Context(), "")).Error())

	empty, _ := holding(t)
	alsoEmpty, _ := holding(t)
	x, _ := holding(t, configMap("a", "x"))
	y, _ := holding(t, configMap("a", "y"))
	withoutX := snapshot.Without(x, configMaps.GroupResource(), "a", "x")
	seen := map[any]bool{}
	for i, ctx := range []context.Context{empty, alsoEmpty, x, y, withoutX} {
		for range 2 {
			version, err := declared.Version(ctx)
			wantEqual(t, err, nil)
			seen[version] = true
			wantEqual(t, len(seen), i+1)
		}
	}
	wantEqual(t, testing.AllocsPerRun(100, func() { _, _ = declared.Version(x) }), 0)
}
