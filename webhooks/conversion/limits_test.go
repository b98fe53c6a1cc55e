package conversion_test

import (
	"context"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

func converting(fn func(context.Context, *corev1.PodSpec, *corev1.PodSpec) error) *conversion.Handler {
	h := &conversion.Handler{Logger: &logrus.Logger{Out: io.Discard}}
	conversion.Add(h, gadgetHub, "v1", fn, fn)
	return h
}

func reviewWith(members string) string {
	return reviewOf("v1", "example.com/v2", `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":{"name":"a"},`+members+`}`)
}

func containers(n int) string { return `"containers":[` + strings.Repeat("{},", n-1) + `{}]` }

func TestACostlyObjectFailsQuicklyInLittleMemory(t *testing.T) {
	var many field.ErrorList
	for i := range 16_000 {
		many = append(many, field.Required(field.NewPath("a").Index(i), ""))
	}
	err := many.ToAggregate()
	h := converting(func(context.Context, *corev1.PodSpec, *corev1.PodSpec) error { return err })
	for members, text := range map[string]string{
		`"overhead":{"cpu":"1e-999999999"}`: "overhead.cpu: the string does not fit resource.Quantity",
		containers(1_000_000):               "containers: the list takes the decoded object past",
		`"hostname":"1e-999999999"`:         "a[0]: Required value",
	} {
		body := reviewWith(members)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := post(h, body).Body.String()
		runtime.ReadMemStats(&after)
		if size := after.TotalAlloc - before.TotalAlloc; !strings.Contains(got, text) || len(got) > 8<<10 || size > 32<<20 {
			t.Errorf("%.40s: allocated %d bytes, and got %.400s", members, size, got)
		}
	}
}

func TestConversionsTakeTurnsByTheirDecodedSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, release := make(chan struct{}, 5), make(chan struct{})
		h := converting(func(_ context.Context, in, out *corev1.PodSpec) error {
			running <- struct{}{}
			<-release
			*out = *in
			return nil
		})
		var all sync.WaitGroup
		for range cap(running) {
			all.Go(func() {
				if got := post(h, reviewWith(containers(37_000))).Body.String(); !strings.Contains(got, `"Success"`) {
					t.Errorf("got %.400s", got)
				}
			})
			synctest.Wait()
		}
		if len(running) != 2 {
			t.Errorf("%d conversions of 24 MiB run at once", len(running))
		}
		close(release)
		all.Wait()
	})
}

func TestAConversionGivesItsRoomBackWhenItsCallerHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, release := make(chan struct{}, 3), make(chan struct{})
		defer close(release)
		h := converting(func(context.Context, *corev1.PodSpec, *corev1.PodSpec) error {
			running <- struct{}{}
			<-release
			return nil
		})
		for range cap(running) {
			go post(h, reviewWith(containers(60_000)))
			time.Sleep(time.Minute) // past any timeout
		}
		if len(running) != cap(running) {
			t.Errorf("%d conversions got their turn", len(running))
		}
	})
}

// A starvedSpec takes a minute to decode, as on a replica that is short of CPU.
type starvedSpec struct{}

var starvedDecodings atomic.Int32

func (*starvedSpec) UnmarshalJSON([]byte) error {
	starvedDecodings.Add(1)
	time.Sleep(time.Minute)
	return nil
}

func TestAStarvedConversionKeepsItsTurnPastItsTimeout(t *testing.T) {
	type gadget struct {
		Spec starvedSpec `json:"spec"`
	}
	// The second object starts too late to be decoded along with the review.
	body := reviewOf("v1", "example.com/v2",
		`{"apiVersion":"example.com/v2","kind":"Gadget","padding":"`+strings.Repeat("a", 1<<20)+`"}`,
		`{"apiVersion":"example.com/v1","kind":"Gadget","spec":{}}`)
	synctest.Test(t, func(t *testing.T) {
		starvedDecodings.Store(0)
		h := &conversion.Handler{Logger: &logrus.Logger{Out: io.Discard}, MaxBytesInFlight: 1 << 20} // two at a time
		fn := func(context.Context, *gadget, *gadget) error {
			t.Error("a function ran for a caller that had gone")
			return nil
		}
		conversion.Add(h, gadgetHub, "v1", fn, fn)
		for range 5 {
			go post(h, body)
			time.Sleep(10 * time.Second)
		}
		if got := starvedDecodings.Load(); got != 2 {
			t.Errorf("%d objects are being decoded at once", got)
		}
		time.Sleep(time.Hour)
	})
}
