package wire

import "bytes"

// mayNestDeeply is a quick guess that errs only towards yes.
func mayNestDeeply(body []byte) bool {
	const levels, notWorthCounting = 2000, 64 << 10
	if len(body) < 2*levels || len(body) > notWorthCounting {
		return len(body) > notWorthCounting
	}
	return bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) > levels
}

// Descend calls work, which may recurse as deep as the body nests. That can take
// megabytes of stack, which a goroutine would keep while its review waits and its
// connection idles, so work may get a goroutine of its own.
func (b *Body) Descend(work func()) {
	if !b.deep {
		work()
		return
	}
	panicked := make(chan any)
	go func() {
		defer func() { panicked <- recover() }()
		work()
	}()
	if value := <-panicked; value != nil {
		panic(value)
	}
}
