package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// ObserveRules exports what inForce returns at each scrape. Pass the InForce method
// of a cluster.Reconciler. After several calls, the metric is 1 only if all agree.
func (m *Metrics) ObserveRules(inForce func() bool) { m.inForce.observe(inForce) }

// inForce is absent where nothing watches the configurations. A zero would raise an alert.
type inForce struct {
	desc *prometheus.Desc
	sources[func() bool]
}

func newInForce() *inForce {
	return &inForce{desc: prometheus.NewDesc("hookmux_rules_in_force",
		"0 while a configuration that the handlers need is missing or does not call them, and otherwise 1.", nil, nil)}
}

func (f *inForce) Describe(descs chan<- *prometheus.Desc) { descs <- f.desc }

func (f *inForce) Collect(metrics chan<- prometheus.Metric) {
	sources := f.all()
	if len(sources) == 0 {
		return
	}
	value := 1.0
	for _, holds := range sources {
		if !holds() {
			value = 0
		}
	}
	metrics <- prometheus.MustNewConstMetric(f.desc, prometheus.GaugeValue, value)
}
