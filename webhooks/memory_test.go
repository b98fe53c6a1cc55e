//go:build !race

package webhooks_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// Each case runs in a process of its own, which reports all that it ever took from the system.
// The race detector would change that figure.
func TestHeavyReviewsAtOnceTakeUnder300MiB(t *testing.T) {
	const variable = "HOOKMUX_TEST_ALONE"
	nested := `"future":` + strings.Repeat(`{"a":`, 9_990) + `1` + strings.Repeat("}", 9_990)
	for name, tc := range map[string]struct {
		spec    string
		reviews int
		allowed bool
		mutate  func(*webhooks.WebHook)
	}{
		"3MB":                {emptySteps(1_000_000), 20, false, slowly[bulky]},
		"300KB":              {emptySteps(100_000), 20, false, slowly[bulky]},
		"just-under-a-limit": {emptySteps(99_000), 20, true, slowly[bulky]},
		"nested":             {nested, 20, true, slowly[untyped]},
		"nested-unread":      {nested, 200, true, slowly[gizmo]},
	} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(variable) == "" {
				alone := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
				alone.Env = append(os.Environ(), variable+"=1", "GOGC=100")
				out, err := alone.CombinedOutput()
				if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "MiB from the system") {
					t.Fatal(err)
				}
				return
			}
			wh := newWebHook()
			tc.mutate(wh)
			body := bodyOf(t, webhooktest.Create(widget("", tc.spec)))
			var all sync.WaitGroup
			for range tc.reviews {
				all.Go(func() { wantEqual(t, responseOf(t, post(wh, body)).Allowed, tc.allowed) })
			}
			all.Wait()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			if t.Logf("%d MiB from the system", stats.Sys>>20); stats.Sys > 300<<20 {
				t.Fail()
			}
		})
	}
}

// bulky has steps of 408 bytes. That is about a Container's size, which differs between releases of k8s.io/api.
type bulky struct {
	Spec struct {
		Steps []struct {
			Lists [17][]string `json:"lists"`
		} `json:"steps"`
	} `json:"spec"`
}

func slowly[T any](wh *webhooks.WebHook) {
	webhooks.Mutate(wh, onAnything, func(context.Context, *webhooks.Request[T]) error {
		time.Sleep(50 * time.Millisecond)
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
