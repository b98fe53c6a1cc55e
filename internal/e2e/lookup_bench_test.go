package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func BenchmarkLookUp(b *testing.B) {
	const count = 10_000
	namespace := newNamespace()
	api := admin.NetworkingV1().Ingresses(namespace)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return errOf(api.Create(ctx, ingressNumber(i), metav1.CreateOptions{})) })
	}
	check(b, group.Wait())
	var list struct{ Items []json.RawMessage }
	check(b, json.Unmarshal(must(admin.NetworkingV1().RESTClient().Get().Namespace(namespace).Resource("ingresses").
		SetHeader("Accept", "application/json").DoRaw(ctx)), &list))

	type hosts struct {
		Spec struct {
			Rules []struct {
				Host string `json:"host"`
			} `json:"rules"`
		} `json:"spec"`
	}
	b.Run("Ingress", func(b *testing.B) {
		benchmarkLookUp(b, namespace, list.Items, func(i *networkingv1.Ingress) string { return i.Spec.Rules[0].Host })
	})
	b.Run("hosts", func(b *testing.B) {
		benchmarkLookUp(b, namespace, list.Items, func(i *hosts) string { return i.Spec.Rules[0].Host })
	})
}

// BenchmarkCacheFill reports the largest heap of this process while a cache fills with a little of 256 large Secrets.
// Run it alone, since that peak never falls.
func BenchmarkCacheFill(b *testing.B) {
	namespace := newNamespace()
	api := admin.CoreV1().Secrets(namespace)
	b.Cleanup(func() { check(b, api.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})) })
	for range 256 {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, Data: map[string][]byte{"a": make([]byte, 400<<10)}}
		must(api.Create(ctx, secret, metav1.CreateOptions{}))
	}
	b.Run("metadata", func(b *testing.B) { benchmarkFill[metav1.PartialObjectMetadata](b, namespace) })
	b.Run("type", func(b *testing.B) {
		benchmarkFill[struct {
			Type string `json:"type"`
		}](b, namespace)
	})
}

func benchmarkFill[T any](b *testing.B, namespace string) {
	var peak uint64
	runtime.GC()
	for b.Loop() {
		wh := webhooks.NewWebHook(nil)
		secrets := lookup.For[T](wh, corev1.SchemeGroupVersion.WithResource("secrets"), namespace)
		cache, stop := startCache(b, wh, env.Config)
		within(b, 5*time.Minute, "the cache is full", func() bool {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapSys)
			return cache.Ready(nil) == nil
		})
		wantEqual(b, len(must(secrets.List(ctx, ""))), 256)
		check(b, stop())
	}
	b.ReportMetric(float64(peak)/(1<<20), "MiB-heap")
}

func ingressNumber(i int) *networkingv1.Ingress {
	name := fmt.Sprint("web-", i)
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: name, Port: networkingv1.ServiceBackendPort{Number: 80}}}
	rule := networkingv1.IngressRule{Host: name + ".example.com"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec:       networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}, TLS: []networkingv1.IngressTLS{{Hosts: []string{rule.Host}, SecretName: name}}},
	}
}

// benchmarkLookUp times a review that reads every cached object, beside the time to decode them all.
func benchmarkLookUp[T any](b *testing.B, namespace string, stored []json.RawMessage, hostOf func(*T) string) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	resource := networkingv1.SchemeGroupVersion.WithResource("ingresses")
	wh := webhooks.NewWebHook(nil)
	ingresses := lookup.For[T](wh, resource, namespace)
	webhooks.Validate(wh, webhooks.On(path, resource, admissionv1.Create), func(ctx context.Context, r *webhooks.Request[T]) error {
		all, err := ingresses.List(ctx, "")
		if len(all) != len(stored) || slices.ContainsFunc(all, func(other *T) bool { return hostOf(other) == hostOf(r.New) }) {
			return fmt.Errorf("found a duplicate among %d objects", len(all))
		}
		return err
	})
	before := heap()
	cache, _ := startCache(b, wh, env.Config)
	within(b, time.Minute, "the cache is full", func() bool { return cache.Ready(nil) == nil })
	review := webhooktest.Create(ingressNumber(-1))
	webhooktest.Send(b, wh, path, review).WantAllowed()
	size := heap() - before

	start := time.Now()
	for _, object := range stored {
		check(b, jsonv2.Unmarshal(object, new(T)))
	}
	decoding := time.Since(start)
	body := must(review.Body())
	for b.Loop() {
		wh.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
	}
	b.ReportMetric(size, "MiB-cache")
	b.ReportMetric(decoding.Seconds()*1000, "ms-decoding")
	b.ReportMetric(100*b.Elapsed().Seconds()/float64(b.N)/decoding.Seconds(), "%-of-decoding")
}
