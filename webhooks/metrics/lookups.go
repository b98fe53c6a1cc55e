package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// lookups says at each scrape which of the resources that rules read cannot be looked up.
type lookups struct {
	desc *prometheus.Desc
	sources[*webhooks.WebHook]
}

func newLookups() *lookups {
	return &lookups{desc: prometheus.NewDesc("hookmux_lookup_failing",
		"1 while look-ups of the resource fail, and otherwise 0.", []string{"resource"}, nil)}
}

func (l *lookups) Describe(descs chan<- *prometheus.Desc) { descs <- l.desc }

func (l *lookups) Collect(metrics chan<- prometheus.Metric) {
	failing := map[string]bool{}
	for _, wh := range l.all() {
		for _, d := range mounts.Of(wh).Dependencies() {
			resource, _ := d.Reads()
			name := resource.GroupResource().String()
			failing[name] = failing[name] || d.Trouble() != nil
		}
	}
	for name, fails := range failing {
		value := 0.0
		if fails {
			value = 1
		}
		metrics <- prometheus.MustNewConstMetric(l.desc, prometheus.GaugeValue, value, name)
	}
}
