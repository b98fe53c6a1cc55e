package lookup_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func failingWith(err error) fault {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

var outages = map[string]fault{
	"refused":      failingWith(syscall.ECONNREFUSED),
	"disconnected": failingWith(io.EOF),
	"timing out":   failingWith(os.ErrDeadlineExceeded),
	"unauthorized": answering(http.StatusUnauthorized),
	"forbidden":    answering(http.StatusForbidden),
	"overloaded":   answering(http.StatusTooManyRequests),
	"an error":     answering(http.StatusInternalServerError),
	"cut off":      answering(http.StatusOK),
}

// inEachOutage runs test once the API server has gone away, and has replaced the ConfigMap "old" with "new".
func inEachOutage(t *testing.T, test func(*testing.T, *fakeCluster, *replica[corev1.ConfigMap])) {
	for name, outage := range outages {
		onFakeClock(t, name, func(t *testing.T) {
			c := newCluster("old")
			r := start(t, c)
			time.Sleep(100 * time.Second)
			c.fail(outage, allVerbs...)
			synctest.Wait()
			c.write("DELETED", "old")
			c.write("ADDED", "new")
			test(t, c, r)
		})
	}
}

// wantOld checks ten times a second, for d, whether a List gives the old ConfigMap.
func wantOld(t *testing.T, d time.Duration, r *replica[corev1.ConfigMap], want bool) {
	t.Helper()
	for began := time.Now(); time.Since(began) < d; time.Sleep(100 * time.Millisecond) {
		if got := namesIn(r); (got == "old") != want {
			t.Fatalf("after %s, got %q", time.Since(began), got)
		}
	}
}

func TestACacheIsReadForAMinuteOfAnyOutageAndNoLonger(t *testing.T) {
	inEachOutage(t, func(t *testing.T, c *fakeCluster, r *replica[corev1.ConfigMap]) {
		wantOld(t, time.Minute, r, true)
		time.Sleep(time.Second)
		wantOld(t, 2*time.Minute, r, false)
		wantEqual(t, r.Ready(nil), nil)

		// A watch opens although its version has expired, and the list may fail.
		c.compact()
		c.fail(nil, "watch")
		wantOld(t, 10*time.Second, r, false)
		c.fail(nil, allVerbs...)
		wantOld(t, 5*time.Second, r, false)
		wantEqual(t, namesIn(r), "new")
	})
}

func TestACacheResumesWithinSecondsOfTheEndOfAnOutage(t *testing.T) {
	for d := 40 * time.Second; d < 10*time.Minute; d *= 2 {
		inEachOutage(t, func(t *testing.T, c *fakeCluster, r *replica[corev1.ConfigMap]) {
			time.Sleep(d)
			c.fail(nil, allVerbs...)
			time.Sleep(5 * time.Second)
			wantEqual(t, []any{namesIn(r), c.count("list")}, []any{"new", 1})
		})
	}
}

func TestARightThatIsLostForGoodIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		r := start(t, c)
		c.fail(answering(http.StatusForbidden), allVerbs...)
		time.Sleep(5 * time.Minute)
		wantText(t, namesIn(r), "a right is missing")
	})
}

func TestABusyAPIServerGetsNoListAndTheTimeThatItAsksFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		r := start(t, c)
		c.fail(func(r *http.Request) (*http.Response, error) {
			response, err := answering(http.StatusTooManyRequests)(r)
			response.Header.Set("Retry-After", "20")
			return response, err
		}, "watch")
		time.Sleep(10 * time.Minute)
		if lists, watches := c.count("list"), c.count("watch"); lists != 1 || watches < 20 || watches > 31 {
			t.Errorf("got %d lists and %d watches", lists, watches)
		}
		c.fail(nil, "watch")
		time.Sleep(30 * time.Second)
		wantEqual(t, []any{namesIn(r), c.count("list")}, []any{"a", 1})
	})
}

func TestAWatchThatGoesSilentIsNotReadForLongerThanAMinute(t *testing.T) {
	for name, f := range map[string]fault{"once it is open": silent, "before it opens": hanging} {
		onFakeClock(t, name, func(t *testing.T) {
			c := newCluster("old")
			r := start(t, c)
			c.mu.Lock()
			c.faults["watch"] = f // for the next watch, which follows this one with no failure between them
			c.mu.Unlock()
			for c.count("watch") < 2 {
				time.Sleep(time.Second)
			}
			c.write("ADDED", "new")
			time.Sleep(61 * time.Second)
			wantText(t, namesIn(r), "the cache is out of date: the API server does not answer")
			wantOld(t, 10*time.Minute, r, false)
			c.fail(nil, "watch")
			time.Sleep(20 * time.Second)
			wantEqual(t, []any{namesIn(r), c.count("list")}, []any{"new old", 1})
		})
	}
}

func TestAListThatGoesSilentIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		c.fail(silent, "list")
		r := start(t, c)
		time.Sleep(time.Second)
		c.fail(nil, "list")
		time.Sleep(2 * time.Minute)
		wantEqual(t, namesIn(r), "a")
	})
}

func TestAWatchThatIsCutInsideAnEventIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("old")
		r := start(t, c)
		c.fail(func(*http.Request) (*http.Response, error) { return reply(`{"type":"ADDED","object":{"meta`), nil }, "watch")
		synctest.Wait()
		c.write("ADDED", "new")
		time.Sleep(10 * time.Second)
		c.fail(nil, "watch")
		time.Sleep(5 * time.Second)
		wantEqual(t, []any{namesIn(r), c.count("list")}, []any{"new old", 1})
	})
}

func TestAnObjectTooDeepToReadDoesNoHarmOnceItIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		r := start(t, c)
		const levels = 10_000 - 1 // with the object's own, the most that the API server reads
		c.writeData("ADDED", "deep", strings.Repeat("[", levels)+strings.Repeat("]", levels))
		time.Sleep(2 * time.Minute)
		wantText(t, namesIn(r), "the cache is out of date")
		c.write("DELETED", "deep")
		time.Sleep(5 * time.Second)
		wantEqual(t, namesIn(r), "a")
	})
}
