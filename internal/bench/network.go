package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

type latency struct{ perSecond, p50, p99 float64 } // microseconds

// drive calls from several goroutines for a while.
func drive(connections int, d time.Duration, call func()) latency {
	each := make([][]float64, connections)
	var all sync.WaitGroup
	start := time.Now()
	for i := range each {
		all.Go(func() {
			for len(each[i]) == 0 || time.Since(start) < d {
				began := time.Now()
				call()
				each[i] = append(each[i], time.Since(began).Seconds()*1e6)
			}
		})
	}
	all.Wait()
	elapsed, times := time.Since(start), slices.Concat(each...)
	slices.Sort(times)
	return latency{float64(len(times)) / elapsed.Seconds(), times[len(times)/2], times[len(times)*99/100]}
}

func compareLatency(connections int, ours, peer func()) (latency, latency) {
	run := func(call func()) func() latency {
		return func() latency { return drive(connections, 8**roundTime, call) }
	}
	return alternate(*rounds, run(ours), run(peer), func(l latency) float64 { return l.perSecond })
}

func post(client *http.Client, url string, body []byte) {
	response, err := client.Post(url+"?timeout=30s", "application/json", bytes.NewReader(body))
	check(err)
	defer response.Body.Close()
	if answer := must(io.ReadAll(response.Body)); !bytes.Contains(answer, []byte(`"allowed":true`)) {
		panic(fmt.Sprintf("got %s: %.200s", response.Status, answer))
	}
}

// clientOf uses HTTP/1.1 with keep-alive, as the API server does.
func clientOf(server aloneServer) *http.Client {
	return must(rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: server.CA, NextProtos: []string{"http/1.1"}}}))
}

func reportTLS(out io.Writer, in input) {
	t := newTable(out, "Over TLS, "+in.String(), "job", "connections", "ratio", "per second", "peer", "p50 µs", "peer", "p99 µs", "peer")
	for _, name := range coreJobs {
		body := jobNamed(name, in).body
		var calls []func()
		for _, s := range []side{ourSide, peerSide} {
			server, stop := startAlone(s, name)
			defer stop()
			client := clientOf(server)
			calls = append(calls, func() { post(client, server.URL+path, body) })
		}
		for _, connections := range []int{1, 16} {
			a, b := compareLatency(connections, calls[0], calls[1])
			t.row(name, connections, ratio(a.perSecond/b.perSecond), a.perSecond, b.perSecond, a.p50, b.p50, a.p99, b.p99)
		}
	}
}

func caOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}
