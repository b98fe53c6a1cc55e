package metrics_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/metrics"
)

type dependency struct {
	resource string
	trouble  error
}

func (d *dependency) Reads() (schema.GroupVersionResource, string) {
	return schema.ParseGroupResource(d.resource).WithVersion("v1"), ""
}

func (d *dependency) Trouble() error { return d.trouble }

func (d *dependency) Version(context.Context) (any, error) { return d, d.trouble }

func TestAResourceIsFailingWhileAnyOfItsLookUpsIs(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	m, err := metrics.New(registry)
	if err != nil {
		t.Fatal(err)
	}
	first, second := &webhooks.WebHook{}, &webhooks.WebHook{}
	m.ObserveWebHook(first)
	m.ObserveWebHook(second)
	bans := &dependency{"bans.example.com", errors.New("not served")}
	mounts.Of(first).AddDependency(bans)
	mounts.Of(first).AddDependency(&dependency{resource: "configmaps"})
	mounts.Of(second).AddDependency(&dependency{resource: "bans.example.com"})

	for _, failing := range []string{"1", "0"} {
		want := `hookmux_lookup_failing{resource="bans.example.com"} ` + failing + "\n" + `hookmux_lookup_failing{resource="configmaps"} 0`
		if got := scrape(registry); !strings.Contains(got, want) {
			t.Errorf("want %s in:\n%s", want, got)
		}
		bans.trouble = nil
	}
}
