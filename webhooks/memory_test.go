//go:build !race

package webhooks_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// A burst is many heavy reviews at once, for a mutator that calls pause.
type burst struct {
	spec    string
	reviews int
	allowed bool
	mutate  func(wh *webhooks.WebHook, pause func())
}

func bursts() map[string]burst {
	nested := `"future":` + strings.Repeat(`{"a":`, 9_990) + `1` + strings.Repeat("}", 9_990)
	return map[string]burst{
		"3MB":                {emptySteps(1_000_000), 20, false, pausing[bulky]},
		"300KB":              {emptySteps(100_000), 20, false, pausing[bulky]},
		"just-under-a-limit": {emptySteps(99_000), 20, true, pausing[bulky]},
		"nested":             {nested, 20, true, pausing[untyped]},
		"nested-unread":      {nested, 200, true, pausing[gizmo]},
	}
}

// What is live after a collection does not depend on the machine's load. The race detector would change it.
func TestABurstOfHeavyReviewsHoldsUnder120MiB(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, burst := range bursts() {
		if !burst.allowed {
			continue // nothing is decoded
		}
		body := bodyOf(t, webhooktest.Create(widget("", burst.spec)))
		synctest.Test(t, func(t *testing.T) {
			release := make(chan struct{})
			defer close(release)
			caller, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			wh := newWebHook()
			burst.mutate(wh, func() { <-release })

			before := liveBytes()
			for range burst.reviews {
				go serve(wh, httptest.NewRequestWithContext(caller, http.MethodPost, path, bytes.NewReader(body)))
			}
			synctest.Wait()
			held := (liveBytes() - before) >> 20
			t.Logf("%s: %d MiB", name, held)
			if held > 120 {
				t.Errorf("%s: %d reviews hold %d MiB", name, burst.reviews, held)
			}
		})
	}
}

func liveBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// Each burst runs in a process of its own, which reports all that it ever took from the system.
func BenchmarkMemoryOfABurst(b *testing.B) {
	const variable, report = "HOOKMUX_TEST_ALONE", "MiB from the system: "
	for name, burst := range bursts() {
		b.Run(name, func(b *testing.B) {
			if os.Getenv(variable) != "" {
				fmt.Print(report, burst.run(b)>>20, "\n")
				return
			}
			var most float64
			for b.Loop() {
				alone := exec.Command(os.Args[0], "-test.run=^$", "-test.benchtime=1x", "-test.bench=^"+b.Name()+"$")
				alone.Env = append(os.Environ(), variable+"=1", "GOGC=100")
				out, err := alone.CombinedOutput()
				_, figure, _ := strings.Cut(string(out), report)
				var taken float64
				if _, scanErr := fmt.Sscan(figure, &taken); err != nil || scanErr != nil {
					b.Fatalf("%v: %s", err, out)
				}
				most = max(most, taken)
			}
			b.ReportMetric(most, "MiB")
		})
	}
}

func (burst burst) run(b *testing.B) (fromTheSystem uint64) {
	wh := newWebHook()
	burst.mutate(wh, func() { time.Sleep(50 * time.Millisecond) })
	body := bodyOf(b, webhooktest.Create(widget("", burst.spec)))
	var all sync.WaitGroup
	for range burst.reviews {
		all.Go(func() { wantEqual(b, responseOf(b, post(wh, body)).Allowed, burst.allowed) })
	}
	all.Wait()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Sys
}

// bulky has steps of 408 bytes. That is about a Container's size, which differs between releases of k8s.io/api.
type bulky struct {
	Spec struct {
		Steps []struct {
			Lists [17][]string `json:"lists"`
		} `json:"steps"`
	} `json:"spec"`
}

func pausing[T any](wh *webhooks.WebHook, pause func()) {
	webhooks.Mutate(wh, onAnything, func(context.Context, *webhooks.Request[T]) error {
		pause()
		return nil
	})
}

func TestOnlyRemovesFinalizersTakesLittleMemoryOutsideT(t *testing.T) {
	keys := make([]string, 150_000)
	for i := range keys {
		keys[i] = fmt.Sprintf(`"%d":0`, i)
	}
	// UTF-8 and UTF-16 sort these two keys differently.
	nested := strings.Repeat(`"～":0,"😀":{`, 9_900) + `"a":"` + strings.Repeat("a", 1<<20) + `X"` + strings.Repeat("}", 9_900)
	for _, spec := range []string{strings.Join(keys, ",") + `,"a":"X"`, nested} {
		r := received[gizmo](t, webhooktest.Update(widget(`"finalizers":["a"]`, spec), widget("", strings.Replace(spec, "X", "Y", 1))))
		if size := allocated(func() { wantEqual(t, r.OnlyRemovesFinalizers(), false) }); size > 16<<20 {
			t.Errorf("%.20s: allocated %d bytes", spec, size)
		}
	}
}
