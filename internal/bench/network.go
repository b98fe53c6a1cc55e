package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/e2e/controlplane"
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
	response, err := client.Post(url+path+"?timeout=30s", "application/json", bytes.NewReader(body))
	check(err)
	defer response.Body.Close()
	if answer := must(io.ReadAll(response.Body)); !bytes.Contains(answer, []byte(`"allowed":true`)) {
		panic(fmt.Sprintf("got %s: %.200s", response.Status, answer))
	}
}

// overTLS uses HTTP/1.1 with keep-alive, as the API server does. The client shares the process.
func overTLS(h http.Handler, body []byte) (call, stop func()) {
	server := httptest.NewTLSServer(h)
	client := server.Client()
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = 64
	return func() { post(client, server.URL, body) }, server.Close
}

func reportTLS(out io.Writer, in input) {
	t := newTable(out, "Over TLS, "+in.String(), "job", "connections", "ratio", "per second", "peer", "p50 µs", "peer", "p99 µs", "peer")
	for _, name := range coreJobs {
		j := jobNamed(name, in)
		ours, stopOurs := overTLS(j.ours, j.body)
		peer, stopPeer := overTLS(j.peer, j.body)
		for _, connections := range []int{1, 32} {
			a, b := compareLatency(connections, ours, peer)
			t.row(name, connections, ratio(a.perSecond/b.perSecond), a.perSecond, b.perSecond, a.p50, b.p50, a.p99, b.p99)
		}
		stopOurs()
		stopPeer()
	}
}

// reportAPIServer times a client's dry-run create, of which the webhook is a part.
func reportAPIServer(out io.Writer, in input) {
	dir := must(os.MkdirTemp("", "hookmux-bench"))
	defer func() { check(os.RemoveAll(dir)) }()
	env := must(controlplane.Start(dir, nil))
	defer func() { check(env.Stop()) }()
	ctx, client := context.Background(), kubernetes.NewForConfigOrDie(env.Config)

	var servers []*httptest.Server
	defer func() {
		for _, s := range servers {
			s.Close()
		}
	}()
	creator := func(h http.Handler) func() {
		namespace := must(client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})).Name
		pod := parse[corev1.Pod](in.object)
		pod.Namespace, pod.ManagedFields, pod.Spec.Priority, pod.Spec.PriorityClassName = namespace, nil, nil, ""
		create := func() {
			must(client.CoreV1().Pods(namespace).Create(ctx, pod.DeepCopy(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
		}
		if h == nil {
			return create
		}
		var called atomic.Bool
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { called.Store(true); h.ServeHTTP(w, r) }))
		servers = append(servers, server)
		must(client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, configurationFor(namespace, server), metav1.CreateOptions{}))
		for tries := 0; !called.Load(); tries++ {
			if create(); tries > 1000 {
				panic("the webhook is never called")
			}
		}
		return create
	}

	t := newTable(out, "Through kube-apiserver, "+in.String(), "job", "ratio", "p50 µs", "peer", "no webhook", "p99 µs", "peer")
	bare := creator(nil)
	for _, name := range []string{"create", "sidecar"} {
		j := jobNamed(name, in)
		a, b := compareLatency(1, creator(j.ours), creator(j.peer))
		t.row(name, ratio(b.p50/a.p50), a.p50, b.p50, drive(1, 16**roundTime, bare).p50, a.p99, b.p99)
	}
}

func caOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func configurationFor(namespace string, server *httptest.Server) *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: "bench.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig:      registrationv1.WebhookClientConfig{URL: new(server.URL + path), CABundle: caOf(server)},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}}
}
