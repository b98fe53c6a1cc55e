package cluster_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
)

// behindACatchAll returns a webhook with paths, on a mux whose "/" answers 200 and must not be called.
func behindACatchAll(t *testing.T, paths ...string) *webhooks.WebHook {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the catch-all was called for %s", r.URL.Path) })
	wh := webhooks.NewWebHook(mux)
	wh.Logger = serving().Logger
	for _, path := range paths {
		mutate(wh, path)
	}
	return wh
}

func TestACatchAllKeepsOnlyEntriesThatOthersWrote(t *testing.T) {
	client, first := newClient(chart("theirs")), behindACatchAll(t, "/a", "/named", "/stays")
	first.SetPolicy("/named", webhooks.Policy{Name: "named.example.com"})
	check(t, cluster.Apply(t.Context(), client, build(t, first)))
	wantEqual(t, names(t, client), "theirs a named stays")
	for range 2 {
		check(t, cluster.Apply(t.Context(), client, build(t, behindACatchAll(t, "/stays"))))
		wantEqual(t, names(t, client), "theirs stays")
	}
}

func TestAnEntryThatIsKeptForALateHandlerIsStillTheLibrarys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		first, awaiting := behindACatchAll(t, "/late"), behindACatchAll(t, "/a")
		for _, wh := range []*webhooks.WebHook{first, awaiting} {
			wh.SetPolicy("/late", webhooks.Policy{Name: "late.example.com", Unmatched: webhooks.DenyUnmatched})
		}
		for i, wh := range []*webhooks.WebHook{first, awaiting, behindACatchAll(t, "/a")} {
			stop := start(t, elected(client, wh))
			pass(time.Minute)
			wantEqual(t, names(t, client), []string{"late", "late a", "a"}[i])
			stop()
		}
	})
}

func TestBehindACatchAllARenamedPathIsAnsweredAndThenRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), behindACatchAll(t, "/new")
		stopOld := start(t, elected(client, behindACatchAll(t, "/old")))
		start(t, elected(client, wh))
		pass(10 * time.Second)
		send(t, wh, "/old", "configmaps", "shop")
		stopOld()
		pass(10 * time.Second)
		wantEqual(t, names(t, client), "new")
	})
}
