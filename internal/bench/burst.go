package main

import (
	"io"
	"sync"
	"time"
)

type burstResult struct{ peakMiB, seconds, smallP99 float64 }

// burst sends 64 large updates at a time, and small reviews among them.
func burst(s side, large, small []byte) (result burstResult) {
	server, stop := startAlone(s, "burst")
	client := clientOf(server)

	var senders sync.WaitGroup
	start := time.Now()
	for range 64 {
		senders.Go(func() {
			for range 3 {
				post(client, server.URL+path, large)
			}
		})
	}
	result.smallP99 = drive(1, 500*time.Millisecond, func() { post(client, server.URL+path, small) }).p99
	senders.Wait()
	result.seconds = time.Since(start).Seconds()
	result.peakMiB = stop()
	return result
}

func reportBurst(out io.Writer) {
	large, small := generated(configMap(3, 1_440_000), true).update, generated(configMap(1, 400), true).create
	a, b := alternate(min(*rounds, 3), func() burstResult { return burst(ourSide, large, small) }, func() burstResult { return burst(peerSide, large, small) },
		func(r burstResult) float64 { return r.peakMiB })
	newTable(out, "A burst of 64 concurrent UPDATEs of "+size(len(large))+", three times over",
		"share of the peer's memory", "peak RSS MiB", "peer", "seconds", "peer", "p99 µs of a small review", "peer").
		row(percent(a.peakMiB/b.peakMiB), a.peakMiB, b.peakMiB, a.seconds, b.seconds, a.smallP99, b.smallP99)
}
