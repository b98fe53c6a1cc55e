package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

type agreeableCluster struct{}

func (agreeableCluster) RoundTrip(*http.Request) (*http.Response, error) {
	return httptest.NewRecorder().Result(), nil
}

// failuresInABurst has 100 reviews of ten seconds each make one call, through one client.
func failuresInABurst(t *testing.T, qps float32) int32 {
	var failures atomic.Int32
	synctest.Test(t, func(t *testing.T) {
		ctx := withConfig(t.Context(), &rest.Config{Host: "http://127.0.0.1", Transport: agreeableCluster{}, QPS: qps})
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(RESTConfig(ctx)))
		if err != nil {
			t.Fatal(err)
		}
		var reviews sync.WaitGroup
		for range 100 {
			reviews.Go(func() {
				if client.Get().Do(ctx).Error() != nil {
					failures.Add(1)
				}
			})
		}
		reviews.Wait()
	})
	return failures.Load()
}

func TestRESTConfigLimitsTheRateOnlyIfTheProgramDoes(t *testing.T) {
	byDefault, limited := failuresInABurst(t, 0), failuresInABurst(t, rest.DefaultQPS)
	t.Logf("%d of 100 calls fail by default, and %d at client-go's rate", byDefault, limited)
	if byDefault != 0 || limited == 0 {
		t.Fail()
	}
}
