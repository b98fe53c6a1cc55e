package lookup_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

func TestACacheFillsByPagesAndIsReadyOnlyAfterTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		for i := range 600 {
			c.write("ADDED", fmt.Sprint(i))
		}
		c.fail(answering(http.StatusGone), "continue")
		r := start(t, c)
		wantError(t, r.Ready(nil), "the cache is not filled yet")
		c.fail(nil, "continue")
		time.Sleep(time.Second)
		all, err := r.objects.List(t.Context(), "")
		wantEqual(t, []any{len(all), err, r.Ready(nil)}, []any{600, nil, nil})
	})
}

func TestACacheGoesOnFromItsLastEventWithoutAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		r := start(t, c)
		declared := mounts.Of(r.WebHook).Dependencies()[0]
		for _, tc := range []struct{ change, name, want string }{
			{"ADDED", "b", "a b"},
			{"BOOKMARK", "", "a b"},
			{"MODIFIED", "b", "a b"},
			{"DELETED", "a", "b"},
			{"BOOKMARK", "", "b"},
		} {
			before, _ := declared.Version(t.Context())
			c.write(tc.change, tc.name)
			synctest.Wait()
			c.compact()
			time.Sleep(6 * time.Minute)
			wantEqual(t, namesIn(r), tc.want)
			after, err := declared.Version(t.Context())
			wantEqual(t, []any{before == after, err}, []any{tc.change == "BOOKMARK", nil})
		}
		b, _ := r.objects.Get(t.Context(), "a", "b")
		wantEqual(t, b.Data["version"], "4")
		wantEqual(t, []int{c.count("list"), len(r.log.AllEntries())}, []int{1, 0})
		wantEqual(t, testing.AllocsPerRun(100, func() { _, _ = declared.Version(t.Context()) }), 0)
	})
}

func TestAReadyCacheAnswersBeforeItsWatchOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		c.fail(answering(http.StatusInternalServerError), allVerbs...)
		r := start(t, c)
		wantError(t, r.Ready(nil), "not filled yet: ")
		c.fail(nil, allVerbs...)
		c.fail(hanging, "watch")
		time.Sleep(15 * time.Second)
		wantEqual(t, []any{namesIn(r), r.Ready(nil)}, []any{"a", nil})
	})
}

func TestAReplicaDoesNotWaitForObjectsThatItHasToConvert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.fail(answering(http.StatusForbidden), allVerbs...)
		waiting, converting := start(t, c), start(t, c, "configmaps")
		wantError(t, converting.Ready(nil), "a right is missing")
		c.fail(answering(http.StatusInternalServerError), allVerbs...)
		time.Sleep(time.Second)
		wantError(t, waiting.Ready(nil), "not filled yet: ")
		wantEqual(t, converting.Ready(nil), nil)
		wantText(t, namesIn(converting), "the cache is not filled yet")
	})
}

func TestAMissingRightEndsTheStartOnlyIfItLasts(t *testing.T) {
	for _, verb := range []string{"get", "list", "watch"} {
		onFakeClock(t, verb, func(t *testing.T) {
			brief, lasting := newCluster("a"), newCluster("a")
			brief.fail(answering(http.StatusForbidden), verb)
			lasting.fail(answering(http.StatusForbidden), verb)
			recovering, ending := start(t, brief), start(t, lasting)
			time.Sleep(55 * time.Second)
			wantError(t, ending.Ready(nil), "a right is missing")
			if len(ending.ended) > 0 {
				t.Fatal("the cache ended within a minute")
			}
			wantText(t, fmt.Sprint(ending.log.LastEntry().Data["cause"]), "a right is missing")

			brief.fail(nil, verb)
			time.Sleep(10 * time.Second)
			wantEqual(t, []any{namesIn(recovering), recovering.Ready(nil), len(ending.ended)}, []any{"a", nil, 1})
			wantError(t, <-ending.ended, "a right is missing")
		})
	}
}

func TestAResourceThatCannotBeWatchedIsAMistake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		c.fail(answering(http.StatusMethodNotAllowed), "watch")
		r := start(t, c)
		if len(r.ended) == 0 {
			t.Fatal("the cache goes on")
		}
		wantError(t, <-r.ended, "look up configmaps: a cache needs a resource that can be listed and watched")
		wantEqual(t, c.count("list"), 0)
	})
}

func TestAResourceThatIsNotServedFailsOnlyItsOwnLookUps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		r := start(t, c)
		pods := lookup.For[corev1.Pod](r.WebHook, corev1.SchemeGroupVersion.WithResource("pods"), "") // the cluster answers 404
		nodes := lookup.For[metav1.PartialObjectMetadata](r.WebHook, corev1.SchemeGroupVersion.WithResource("nodes"), "")
		time.Sleep(150 * time.Second)
		wantEqual(t, []any{namesIn(r), r.Ready(nil)}, []any{"a", nil})
		wantError(t, errOf(pods.List(t.Context(), "")), "look up pods: the cluster does not serve the resource")
		wantError(t, errOf(nodes.Get(t.Context(), "", "a")), "look up nodes: the cluster does not serve the resource")

		logged := map[any]int{}
		for _, entry := range r.log.AllEntries() {
			wantText(t, fmt.Sprint(entry.Data["cause"]), "does not serve")
			logged[entry.Data["objects"]]++
		}
		wantEqual(t, logged, map[any]int{"pods": 3, "nodes": 3})
	})
}

func TestAResourceThatWasGoneIsNotReadBeforeItsNextList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("old")
		r := start(t, c)
		c.fail(answering(http.StatusNotFound), allVerbs...)
		time.Sleep(time.Second)
		wantText(t, namesIn(r), "the cluster does not serve the resource")
		wantError(t, errOf(mounts.Of(r.WebHook).Dependencies()[0].Version(t.Context())), "does not serve")

		c.fail(answering(http.StatusInternalServerError), allVerbs...)
		time.Sleep(5 * time.Second)
		wantText(t, namesIn(r), "the cache is not filled yet")
		wantEqual(t, r.Ready(nil), nil)

		c.write("DELETED", "old")
		c.write("ADDED", "new")
		c.fail(nil, allVerbs...)
		time.Sleep(5 * time.Second)
		wantEqual(t, namesIn(r), "new")
		wantEqual(t, r.log.LastEntry().Message, "a look-up follows its objects again")
	})
}

func TestACacheThatHasStoppedIsReadForAMinuteAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("old")
		r := start(t, c)
		r.stop()
		wantEqual(t, <-r.ended, nil)
		c.write("DELETED", "old")
		wantOld(t, time.Minute, r, true)
		time.Sleep(time.Second)
		wantText(t, namesIn(r), "the cache is out of date: Cache.Start has returned")
	})
}
