package ballast_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/hookmux/hookmux/internal/ballast"
)

func liveMiB() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc >> 20
}

func TestTheBallastCountsUntilItsReleaseAndNotUnderALimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for limit, want := range map[int64]uint64{math.MaxInt64: 16, 1 << 30: 0} {
		debug.SetMemoryLimit(limit)
		release := ballast.Hold()
		held := liveMiB()
		release()
		if after := liveMiB(); held-after != want {
			t.Errorf("limit %d: %d MiB held and %d after the release, want %d more", limit, held, after, want)
		}
	}
}
