package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// ignoredExceptions counts at each scrape. It is absent while no exceptions can be read.
type ignoredExceptions struct {
	desc *prometheus.Desc
	sources[*webhooks.WebHook]
}

func newIgnoredExceptions() *ignoredExceptions {
	return &ignoredExceptions{desc: prometheus.NewDesc("hookmux_exceptions_ignored",
		"Exceptions that excuse nothing, because they have a fault.", nil, nil)}
}

func (e *ignoredExceptions) Describe(descs chan<- *prometheus.Desc) { descs <- e.desc }

func (e *ignoredExceptions) Collect(metrics chan<- prometheus.Metric) {
	count, known := 0, false
	for _, wh := range e.all() {
		exceptions := mounts.Of(wh).Exceptions()
		if exceptions == nil {
			continue
		}
		if faults, err := exceptions.Faults(context.Background()); err == nil {
			count += len(faults)
			known = true
		}
	}
	if known {
		metrics <- prometheus.MustNewConstMetric(e.desc, prometheus.GaugeValue, float64(count))
	}
}
