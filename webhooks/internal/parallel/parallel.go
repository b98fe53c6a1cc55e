// Package parallel spreads work over the processors.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns fn of each item, in order. It runs a few more at once than there are
// processors, since fn may wait for a look-up.
func Map[In, Out any](items []In, fn func(In) Out) []Out {
	if len(items) == 1 {
		return []Out{fn(items[0])}
	}
	results := make([]Out, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(items), runtime.GOMAXPROCS(0)+4) {
		workers.Go(func() {
			for {
				i := int(next.Add(1)) - 1
				if i >= len(items) {
					return
				}
				results[i] = fn(items[i])
			}
		})
	}
	workers.Wait()
	return results
}
