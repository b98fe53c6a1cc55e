package lookup_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// forbidding has a rule that looks up each of names, and denies if it finds any. It returns a function that sends a review.
func forbidding(t *testing.T, r *replica[corev1.ConfigMap], timeout time.Duration, names ...string) (wantDenied func()) {
	route := webhooks.On("/validate", configMaps, admissionv1.Create)
	webhooks.Validate(r.WebHook, route, func(ctx context.Context, _ *webhooks.Request[corev1.ConfigMap]) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		for _, name := range names {
			found, err := r.objects.Get(ctx, "a", name)
			if err != nil {
				return err
			}
			if found != nil {
				return errors.New("found " + found.Name)
			}
		}
		return nil
	})
	return func() {
		t.Helper()
		webhooktest.Send(t, r.WebHook, "/validate", webhooktest.Create(&corev1.ConfigMap{})).WantDenied("found " + names[len(names)-1])
	}
}

func after(delay time.Duration, f fault) fault {
	return func(r *http.Request) (*http.Response, error) {
		select {
		case <-time.After(delay):
			return f(r)
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func TestMissesCannotMakeAReviewFail(t *testing.T) {
	var names []string
	for i := range 2000 {
		names = append(names, fmt.Sprint("absent-", i))
	}
	names = append(names, "forbidden")
	for name, tc := range map[string]struct {
		get           fault
		timeout, took time.Duration
		calls         int
	}{
		"absent":            {after(10*time.Millisecond, answering(http.StatusNotFound)), 10 * time.Second, 50 * time.Millisecond, 5},
		"no right":          {answering(http.StatusForbidden), 10 * time.Second, 0, 5},
		"overloaded":        {answering(http.StatusTooManyRequests), 10 * time.Second, 0, 5},
		"slow":              {after(400*time.Millisecond, answering(http.StatusNotFound)), 10 * time.Second, time.Second, 3},
		"no answer":         {hanging, 10 * time.Second, time.Second, 1},
		"in a short review": {hanging, time.Second, 250 * time.Millisecond, 1},
	} {
		onFakeClock(t, name, func(t *testing.T) {
			c := newCluster("forbidden")
			wantDenied := forbidding(t, start(t, c), tc.timeout, names...)
			c.fail(tc.get, "get")
			began := time.Now()
			wantDenied()
			if took := time.Since(began); took > tc.took || c.count("get") != tc.calls {
				t.Errorf("made %d calls in %s, want %d in %s", c.count("get"), took, tc.calls, tc.took)
			}
		})
	}
}

func TestEachReviewAsksOnceForAName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		names := []string{"", "..", "a/b", "a%b", "."} // no object has these, so they cost no call
		for range 34 {
			names = append(names, "absent")
		}
		wantDenied := forbidding(t, start(t, c), 10*time.Second, append(names, "newer")...)
		c.writeUnseen("newer", "{}")
		wantDenied()
		wantEqual(t, c.count("get"), 2)
		wantDenied()
		wantEqual(t, c.count("get"), 4)
	})
}

func TestTheGoroutinesOfAReviewShareItsCalls(t *testing.T) {
	for names, calls := range map[int]int{2: 2, 50: 5} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster()
			r := start(t, c)
			c.fail(after(100*time.Millisecond, func(*http.Request) (*http.Response, error) {
				return reply(configMap("a", "newer")), nil
			}), "get")
			found := make(chan bool, 100)
			route := webhooks.On("/validate", configMaps, admissionv1.Create)
			webhooks.Validate(r.WebHook, route, func(ctx context.Context, _ *webhooks.Request[corev1.ConfigMap]) error {
				var all sync.WaitGroup
				for i := range cap(found) {
					all.Go(func() {
						if object, _ := r.objects.Get(ctx, "a", fmt.Sprint(i%names)); object != nil {
							found <- true
						}
					})
				}
				all.Wait()
				return nil
			})
			webhooktest.Send(t, r.WebHook, "/validate", webhooktest.Create(&corev1.ConfigMap{})).WantAllowed()
			wantEqual(t, []int{c.count("get"), len(found)}, []int{calls, calls * cap(found) / names})
		})
	}
}

func TestAMissInACacheThatIsOutOfDateFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		r := start(t, c)
		c.fail(answering(http.StatusInternalServerError), allVerbs...)
		time.Sleep(time.Second)
		wantEqual(t, errOf(r.objects.Get(t.Context(), "a", "absent")), nil)
		wantText(t, r.log.LastEntry().Message, "takes it as absent")
		time.Sleep(time.Minute)
		wantError(t, errOf(r.objects.Get(t.Context(), "a", "absent")), "the cache is out of date")
	})
}
