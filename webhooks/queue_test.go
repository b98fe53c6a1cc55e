package webhooks_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func configMapOf(t *testing.T, size int) []byte {
	return bodyOf(t, webhooktest.Create(&corev1.ConfigMap{Data: map[string]string{"a": strings.Repeat("a", size)}}))
}

func TestLargeReviewsTakeTurnsAndSmallOnesDoNotWait(t *testing.T) {
	large := configMapOf(t, 1<<20)
	synctest.Test(t, func(t *testing.T) {
		running, release := make(chan struct{}, 8), make(chan struct{})
		wh := newWebHook(func(r review) (review, error) {
			if r.Request.Kind.Kind == "ConfigMap" {
				running <- struct{}{}
				<-release
			}
			return r, nil
		})
		wh.MaxBytesInFlight = 3 * int64(len(large))
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { wantEqual(t, post(wh, large).Code, 200) })
		}
		synctest.Wait()
		wantEqual(t, len(running), 3)

		start := time.Now()
		webhooktest.Send(t, wh, path, createPod()).WantAllowed()
		wantEqual(t, time.Since(start), 0)
		wantEqual(t, responseOf(t, postFrom(wh, path+"?timeout=2s", bytes.NewReader(large))).Result.Code, 429)
		wantEqual(t, time.Since(start), 1500*time.Millisecond)

		close(release)
		all.Wait()
	})
}

func TestAStalledSenderHoldsNobodyUpAndLosesItsTurn(t *testing.T) {
	large := configMapOf(t, 1<<20)
	for _, http2 := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			wh := newWebHook(allow)
			wh.MaxBytesInFlight = 1 << 20
			refused := make(chan int, 1)
			wh.OnMalformed(func(_ string, code int) { refused <- code })
			client := serveInMemory(t, wh).client(t, http2)
			isAllowed := func(query string, body io.Reader) bool {
				response, err := client.Post("http://test"+path+query, "application/json", body)
				if err != nil {
					return false
				}
				defer response.Body.Close()
				answer, _ := io.ReadAll(response.Body)
				wantEqual(t, response.ProtoMajor == 2, http2)
				return bytes.Contains(answer, []byte(`"allowed":true`))
			}

			start := time.Now()
			stalled, sender := io.Pipe()
			defer func() { _ = sender.Close() }()
			go isAllowed("?timeout=2s", stalled)
			if _, err := sender.Write(large[:len(large)/2]); err != nil {
				t.Fatal(err)
			}
			var all sync.WaitGroup
			for range 8 {
				all.Go(func() { wantEqual(t, isAllowed("", bytes.NewReader(large)), true) })
			}
			wantEqual(t, isAllowed("", bytes.NewReader(fixture.Review("pod-create-small"))), true)
			all.Wait()
			wantEqual(t, time.Since(start), 0)
			wantEqual(t, <-refused, 400)
			wantEqual(t, time.Since(start), 1500*time.Millisecond)
		})
	}
}

func TestAReviewThatWaitedAndRunsOutOfTimeIsDenied(t *testing.T) {
	large := configMapOf(t, 1<<20)
	honouring := func(end func(error) error) func(context.Context) error {
		return func(ctx context.Context) error {
			select {
			case <-time.After(2 * time.Second):
				return errors.New("forbidden")
			case <-ctx.Done():
				return end(ctx.Err())
			}
		}
	}
	for name, lookUp := range map[string]func(context.Context) error{
		"the context's error": honouring(func(err error) error { return err }),
		"a Failure":           honouring(func(error) error { return webhooks.Failure(errors.New("no answer")) }),
		"a plain error":       honouring(func(error) error { return errors.New("no answer") }),
		"no error":            honouring(func(error) error { return nil }),
		"a panic":             honouring(func(err error) error { panic(err) }),
		"a rate limiter's": func(ctx context.Context) error {
			limiter := flowcontrol.NewTokenBucketRateLimiter(0.5, 1)
			limiter.Accept()
			return cmp.Or(webhooks.Failure(limiter.Wait(ctx)), errors.New("forbidden"))
		},
		"no regard for it": func(context.Context) error { time.Sleep(2 * time.Second); return errors.New("forbidden") },
	} {
		for _, inMiddleware := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				wh := newWebHook()
				wh.MaxBytesInFlight = 1 << 20 // two at a time
				var counted atomic.Int32
				wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error {
					if d := next(ctx).Denial; d != nil && d.Code == 429 {
						counted.Add(1)
					}
					return nil
				})
				if inMiddleware {
					wh.Use(func(ctx context.Context, _ *webhooks.Call, _ next) error { return lookUp(ctx) })
				}
				webhooks.Validate(wh, onAnything, func(ctx context.Context, _ *webhooks.Request[struct{}]) error { return lookUp(ctx) })

				var all sync.WaitGroup
				var crowded atomic.Int32
				start := time.Now()
				for range 4 {
					all.Go(func() {
						got := responseOf(t, postFrom(wh, path+"?timeout=4s", bytes.NewReader(large)))
						if got.Allowed || time.Since(start) > 3*time.Second {
							t.Errorf("%s: got %v after %s", name, got, time.Since(start))
						} else if got.Result.Code == 429 && got.Result.Details.RetryAfterSeconds == 1 {
							crowded.Add(1)
						}
					})
				}
				all.Wait()
				time.Sleep(time.Minute)
				wantEqual(t, [2]int32{crowded.Load(), counted.Load()}, [2]int32{2, 2})
			})
		}
	}
}

func TestReviewsTakeTurnsByTheirDecodedSize(t *testing.T) {
	heavy := bodyOf(t, webhooktest.Create(widget("", emptySteps(37_000)))) // 110 KB, and 24 MiB decoded
	braces := bodyOf(t, webhooktest.Create(widget("", `"name":"`+strings.Repeat("{},", 30_000)+`"`)))
	synctest.Test(t, func(t *testing.T) {
		running, release := make(chan struct{}, 6), make(chan struct{})
		wh := newWebHook()
		webhooks.Validate(wh, onAnything, func(_ context.Context, r *webhooks.Request[gizmo]) error {
			if len(r.New.Spec.Steps) > 0 {
				running <- struct{}{}
				<-release
			}
			return nil
		})
		var all sync.WaitGroup
		for range cap(running) {
			all.Go(func() { wantEqual(t, responseOf(t, post(wh, heavy)).Allowed, true) })
			synctest.Wait()
		}
		wantEqual(t, len(running), 2)

		start := time.Now()
		wantEqual(t, responseOf(t, post(wh, braces)).Allowed, true)
		webhooktest.Send(t, wh, path, webhooktest.Create(widget("", emptySteps(120_000)))).WantDenied("limit")
		wantEqual(t, time.Since(start), 0)
		wantEqual(t, responseOf(t, postFrom(wh, path+"?timeout=2s", bytes.NewReader(heavy))).Result.Code, 429)
		close(release)
		all.Wait()
	})
}

func TestStalledSendersStepAsideAndMayGoOn(t *testing.T) {
	const sent = 257 << 10
	large := configMapOf(t, 9<<20)
	synctest.Test(t, func(t *testing.T) {
		server, start := serveInMemory(t, newWebHook(allow)), time.Now()
		var stalled []*openPost
		for range 8 {
			stalled = append(stalled, server.open(t, "?timeout=24h", len(large), large[:sent]))
		}
		wantContains(t, <-server.open(t, "?timeout=20s", len(large), large).answer, `"allowed":true`)
		if waited := time.Since(start); waited > time.Second {
			t.Errorf("the answer took %s", waited)
		}
		stalled[0].send(t, large[sent:])
		wantContains(t, <-stalled[0].answer, `"allowed":true`)
	})
}

func TestADenialReachesACallerWhoReadsOnlyAfterSending(t *testing.T) {
	large := configMapOf(t, 2<<20) // more than net/http would throw away by itself
	synctest.Test(t, func(t *testing.T) {
		running, release := make(chan struct{}), make(chan struct{})
		defer close(release)
		wh := newWebHook(func(r review) (review, error) { running <- struct{}{}; <-release; return r, nil })
		wh.MaxBodyBytes = int64(len(large))
		wh.MaxBytesInFlight = 1 << 20 // two at a time
		// Like many a middleware, this hides the writer's other methods.
		wrapped := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { wh.ServeHTTP(struct{ http.ResponseWriter }{w}, r) })
		servers := []*memoryServer{serveInMemory(t, wh), serveInMemory(t, wrapped)}
		for _, server := range servers {
			server.open(t, "", len(large), large)
			<-running
		}
		for _, server := range servers {
			wantContains(t, <-server.open(t, "?timeout=200ms", len(large), large).answer, `"details":{"retryAfterSeconds":1},"code":429`)
			wantContains(t, <-server.open(t, "", len(large)+1, append(large, ' ')).answer, `"allowed":false`)
		}
	})
}

func TestAFailureNeverComesAheadOfAShortenedTimeout(t *testing.T) {
	for full, want := range map[time.Duration]time.Duration{0: 2 * time.Second, 2 * time.Second: 1500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			wh := newWebHook()
			wh.SetPolicy(path, webhooks.Policy{Timeout: full})
			webhooks.Validate(wh, onPods, func(ctx context.Context, _ *podRequest) error { <-ctx.Done(); return ctx.Err() })
			served, start := context.WithValue(t.Context(), http.ServerContextKey, &http.Server{}), time.Now()
			w := serve(wh, httptest.NewRequestWithContext(served, http.MethodPost, path+"?timeout=2s", bytes.NewReader(bodyOf(t, createPod()))))
			wantEqual(t, w.Code, 500)
			wantEqual(t, time.Since(start), want)
		})
	}
}

func TestAReviewGivesItsTurnBackWhenItsCallerHasGone(t *testing.T) {
	large := configMapOf(t, 1<<20)
	for _, hangsUp := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			release := make(chan struct{})
			defer close(release)
			wh := newWebHook(func(r review) (review, error) { <-release; return r, nil })
			wh.AddHandler("/other", anyKind, webhooks.Any, allow)
			wh.MaxBytesInFlight = 1 << 20 // two at a time
			caller, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			for range 2 {
				go serve(wh, httptest.NewRequestWithContext(caller, http.MethodPost, path+"?timeout=10s", bytes.NewReader(large)))
			}
			synctest.Wait()
			other := func() bool { return responseOf(t, postFrom(wh, "/other?timeout=1s", bytes.NewReader(large))).Allowed }
			wantEqual(t, other(), false)
			if hangsUp {
				hangUp()
			} else {
				time.Sleep(10 * time.Second)
			}
			wantEqual(t, other(), true)
		})
	}
}
