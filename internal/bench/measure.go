package main

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"runtime"
	"slices"
	"time"
)

// sink is a ResponseWriter that costs neither side anything.
type sink struct{ header http.Header }

func (s sink) Header() http.Header       { return s.header }
func (sink) Write(b []byte) (int, error) { return len(b), nil }
func (sink) WriteHeader(int)             {}

// caller returns a function that passes body to h in process.
func caller(h http.Handler, body []byte) func() {
	r, reader, w := newRequest(body), bytes.NewReader(nil), sink{http.Header{}}
	r.Body = io.NopCloser(reader)
	return func() {
		reader.Reset(body)
		clear(w.header)
		h.ServeHTTP(w, r)
	}
}

type cost struct{ micros, bytes, allocs float64 }

func sample(call func(), d time.Duration) cost {
	var before, after runtime.MemStats
	runtime.GC() // or one side would collect the other's garbage
	call()       // and refill what that emptied
	runtime.ReadMemStats(&before)
	n, start := 0.0, time.Now()
	for ; n == 0 || time.Since(start) < d; n++ {
		call()
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return cost{elapsed.Seconds() * 1e6 / n, float64(after.TotalAlloc-before.TotalAlloc) / n, float64(after.Mallocs-before.Mallocs) / n}
}

// alternate measures a and b in turns, and returns the round with the median ratio.
// A machine's speed drifts, so each side's own median could be from another moment.
func alternate[T any](rounds int, a, b func() T, key func(T) float64) (T, T) {
	type round struct{ a, b T }
	all := make([]round, rounds)
	for i := range all {
		all[i] = round{a(), b()}
	}
	slices.SortFunc(all, func(x, y round) int { return cmp.Compare(key(x.a)/key(x.b), key(y.a)/key(y.b)) })
	return all[rounds/2].a, all[rounds/2].b
}

// compare runs on one core, so that the garbage collector's time counts.
func compare(ours, peer func(), rounds int) (cost, cost) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	return alternate(rounds, func() cost { return sample(ours, *roundTime) }, func() cost { return sample(peer, *roundTime) },
		func(c cost) float64 { return c.micros })
}
