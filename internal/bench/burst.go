package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// burstVariable makes this program the server of one side, alone in its process.
const burstVariable = "HOOKMUX_BENCH_SERVE"

type burstServer struct {
	URL string
	CA  []byte
}

// serveBurst prints its address, serves until its input ends, and prints its peak RSS.
func serveBurst(side string) {
	j := validating("", nil, allowed, hasName[*corev1.ConfigMap])
	server := httptest.NewTLSServer(map[string]http.Handler{"ours": j.ours, "peer": j.peer}[side])
	out := json.NewEncoder(os.Stdout)
	check(out.Encode(burstServer{server.URL, caOf(server)}))
	must(io.Copy(io.Discard, os.Stdin))
	// Unlike getrusage, this leaves out the parent's memory at the fork.
	_, status, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	var kibibytes float64
	must(fmt.Sscan(status, &kibibytes))
	check(out.Encode(kibibytes / 1024))
}

type burstResult struct{ peakMiB, seconds, smallP99 float64 }

// burst sends 64 large updates at a time, and small reviews among them.
func burst(side string, large, small []byte) (result burstResult) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), burstVariable+"="+side), os.Stderr
	stdin, stdout := must(cmd.StdinPipe()), json.NewDecoder(must(cmd.StdoutPipe()))
	check(cmd.Start())
	var server burstServer
	check(stdout.Decode(&server))
	client := must(rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: server.CA, NextProtos: []string{"http/1.1"}}}))

	var senders sync.WaitGroup
	start := time.Now()
	for range 64 {
		senders.Go(func() {
			for range 3 {
				post(client, server.URL, large)
			}
		})
	}
	result.smallP99 = drive(1, 500*time.Millisecond, func() { post(client, server.URL, small) }).p99
	senders.Wait()
	result.seconds = time.Since(start).Seconds()
	check(errors.Join(stdin.Close(), stdout.Decode(&result.peakMiB), cmd.Wait()))
	return result
}

func reportBurst(out io.Writer) {
	large, small := generated(configMap(3, 1_440_000), true).update, generated(configMap(1, 400), true).create
	a, b := alternate(min(*rounds, 3), func() burstResult { return burst("ours", large, small) }, func() burstResult { return burst("peer", large, small) },
		func(r burstResult) float64 { return r.peakMiB })
	newTable(out, "A burst of 64 concurrent UPDATEs of "+size(len(large))+", three times over",
		"share of the peer's memory", "peak RSS MiB", "peer", "seconds", "peer", "p99 µs of a small review", "peer").
		row(percent(a.peakMiB/b.peakMiB), a.peakMiB, b.peakMiB, a.seconds, b.seconds, a.smallP99, b.smallP99)
}
