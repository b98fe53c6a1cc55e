// Package ballast keeps the garbage collector from running all the time in a small program.
package ballast

import (
	"math"
	"runtime"
	"runtime/debug"
)

// The collector runs whenever the heap has doubled. A webhook keeps a few megabytes,
// so that would be every few dozen reviews.
const size = 16 << 20

// Hold makes the heap count as 16 MiB larger until release is called. That costs as
// much in uncollected garbage, whatever the program keeps; a higher GOGC would multiply
// a large cache too. Under GOMEMLIMIT it does nothing, since it would use up the limit.
func Hold() (release func()) {
	var block []byte
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		block = make([]byte, size)
	}
	return func() { runtime.KeepAlive(block) }
}
