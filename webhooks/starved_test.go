package webhooks_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// A gauge counts work that takes a minute, as decoding does on a replica that is starved of CPU.
type gauge struct {
	mu                   sync.Mutex
	begun, running, most int
}

func (g *gauge) work() {
	g.mu.Lock()
	g.begun++
	g.running++
	g.most = max(g.most, g.running)
	g.mu.Unlock()
	time.Sleep(time.Minute)
	g.mu.Lock()
	g.running--
	g.mu.Unlock()
}

func (g *gauge) read() (begun, most int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.begun, g.most
}

// The methods of a decoded value can reach no other gauge.
var starved *gauge

type slowToDecode struct{}

func (*slowToDecode) UnmarshalJSON([]byte) error { starved.work(); return nil }

type slowToEncode struct{}

func (slowToEncode) MarshalJSON() ([]byte, error) { starved.work(); return []byte("1"), nil }

func addingWhatIsSlowToEncode(pause time.Duration) func(context.Context, *webhooks.Request[untyped]) error {
	return func(_ context.Context, r *webhooks.Request[untyped]) error {
		time.Sleep(pause)
		(*r.New)["slow"] = slowToEncode{}
		return nil
	}
}

func largeWidget(t *testing.T) []byte {
	return bodyOf(t, webhooktest.Create(widget("", `"name":"`+strings.Repeat("a", 600<<10)+`"`)))
}

func TestAStarvedReviewKeepsItsTurnPastItsTimeout(t *testing.T) {
	large := largeWidget(t)
	for name, register := range map[string]func(*testing.T, *webhooks.WebHook){
		"while it decodes": func(t *testing.T, wh *webhooks.WebHook) {
			webhooks.Validate(wh, onAnything, func(context.Context, *webhooks.Request[slowToDecode]) error {
				t.Error("a handler ran for a caller that had gone")
				return nil
			})
		},
		"while it builds the patch": func(_ *testing.T, wh *webhooks.WebHook) {
			webhooks.Mutate(wh, onAnything, addingWhatIsSlowToEncode(0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				starved = new(gauge)
				wh := newWebHook()
				wh.MaxBytesInFlight = 1 << 20 // two at a time
				register(t, wh)
				wh.AddHandler("/other", anyKind, webhooks.Any, allow)
				for range 10 {
					go postFrom(wh, path+"?timeout=10s", bytes.NewReader(large))
					time.Sleep(4 * time.Second)
				}
				time.Sleep(time.Hour)
				_, most := starved.read()
				wantEqual(t, most, 2)
				wantEqual(t, responseOf(t, postFrom(wh, "/other", bytes.NewReader(large))).Allowed, true)
			})
		})
	}
}

func TestNothingIsDecodedOrPatchedForACallerThatHasGone(t *testing.T) {
	large := largeWidget(t)
	for name, register := range map[string]func(*webhooks.WebHook){
		"after middleware": func(wh *webhooks.WebHook) {
			wh.Use(func(context.Context, *webhooks.Call, next) error { time.Sleep(time.Minute); return nil })
		},
		"after a raw handler": func(wh *webhooks.WebHook) {
			wh.AddHandler(path, anyKind, create, func(r review) (review, error) { time.Sleep(time.Minute); return r, nil })
		},
		"after a mutator": func(wh *webhooks.WebHook) {
			webhooks.Mutate(wh, onAnything, addingWhatIsSlowToEncode(time.Minute))
		},
	} {
		for _, patience := range []time.Duration{time.Second, time.Hour} { // it hangs up, or its timeout ends
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					starved = new(gauge)
					wh := newWebHook()
					register(wh)
					webhooks.Mutate(wh, onAnything, typed[slowToDecode](nil))
					caller, hangUp := context.WithTimeout(t.Context(), patience)
					defer hangUp()
					w := serve(wh, httptest.NewRequestWithContext(caller, http.MethodPost, path+"?timeout=10s", bytes.NewReader(large)))
					begun, _ := starved.read()
					wantEqual(t, begun, 0)
					wantEqual(t, w.Code, 500)
					wantContains(t, w.Body.String(), "the caller has hung up, or its timeout is over")
				})
			})
		}
	}
}

func TestAReviewWhoseCallerHungUpAtOnceIsNotDecoded(t *testing.T) {
	heavy := bodyOf(t, webhooktest.Create(widget("", emptySteps(37_000)))) // 110 KB, and 24 MiB decoded
	wh := validating[gizmo](onAnything)
	caller, hangUp := context.WithCancel(t.Context())
	hangUp()
	r := httptest.NewRequestWithContext(caller, http.MethodPost, path, bytes.NewReader(heavy))
	if size := allocated(func() { serve(wh, r) }); size > 4<<20 {
		t.Errorf("allocated %d bytes", size)
	}
}
