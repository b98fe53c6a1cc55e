package wire

import (
	"bytes"
	"context"
	"runtime"
)

// mayNestDeeply is a quick guess that errs only towards yes.
func mayNestDeeply(body []byte) bool {
	const levels, notWorthCounting = 2000, 64 << 10
	if len(body) < 2*levels || len(body) > notWorthCounting {
		return len(body) > notWorthCounting
	}
	return bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) > levels
}

// Descend returns work(input), which may recurse as deep as b nests. That can take
// megabytes of stack, which a goroutine would keep while its review waits and its
// connection idles, so work may get a goroutine of its own.
func Descend[In, Out any](b *Body, work func(In) Out, input In) Out {
	if !b.deep {
		return work(input)
	}
	done := make(chan Out, 1)
	panicked := make(chan any, 1)
	go func() {
		defer func() { panicked <- recover() }()
		done <- work(input)
	}()
	if value := <-panicked; value != nil {
		panic(value)
	}
	if len(done) == 0 {
		runtime.Goexit() // as work did, through t.Fatal say
	}
	return <-done
}

// maxScans bounds the stacks of scans that the scheduler interleaves.
const maxScans = 8

// Scan is Descend for work that comes before b has room, and only takes CPU time.
func Scan[In, Out any](b *Body, work func(In) Out, input In) Out {
	if b.deep {
		scans := b.intake.scans
		if !scans.TryAcquire(1) {
			b.Waited = true
			_ = scans.Acquire(context.Background(), 1) // without a scan there is no uid to deny
		}
		defer scans.Release(1)
	}
	return Descend(b, work, input)
}
