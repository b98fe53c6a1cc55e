// Package metrics exports what a webhook does to Prometheus. standalone.Run sets it
// up itself. Any other program does this:
//
//	m, err := metrics.New(prometheus.DefaultRegisterer)
//	if err != nil {
//		return err
//	}
//	m.ObserveWebHook(wh)
//
// No label takes its value from the text of a request, so a requester cannot add
// series. The file alerts.yaml, beside this package, has alerts on the metrics.
package metrics

import (
	"context"
	"crypto/tls"
	"strconv"
	"sync"
	"time"

	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/internal/converted"
)

// Metrics is the set of metrics in one registry. It is safe for concurrent use.
type Metrics struct {
	reviews, unmatched, nearTimeout, panics, malformed *prometheus.CounterVec
	dryRuns, waived, ratcheted, denials, conversions   *prometheus.CounterVec
	excepted                                           *prometheus.CounterVec

	duration        *prometheus.HistogramVec
	inFlight        *prometheus.GaugeVec
	reconcileErrors prometheus.Counter
	expiry          expiry
	inForce         *inForce
	lookups         *lookups
	ignored         *ignoredExceptions

	mu     sync.RWMutex
	series map[route]*series
}

type route struct {
	path      string
	operation admissionv1.Operation
}

// series spares each review the hashing of its labels.
type series struct {
	inFlight prometheus.Gauge
	outcomes map[webhooks.Outcome]outcomeSeries
}

type outcomeSeries struct {
	count    prometheus.Counter
	dryRuns  prometheus.Counter
	duration func() prometheus.Observer // a histogram has many series, so it is made on first use
}

// New registers the metrics with registry.
func New(registry prometheus.Registerer) (*Metrics, error) {
	var collectors []prometheus.Collector
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		collectors = append(collectors, c)
		return c
	}
	m := &Metrics{
		reviews: counter("hookmux_reviews_total",
			"Admission reviews answered.", "path", "operation", "outcome"),
		dryRuns: counter("hookmux_dry_run_reviews_total",
			"Those of hookmux_reviews_total that were dry runs.", "path", "operation", "outcome"),
		unmatched: counter("hookmux_unmatched_reviews_total",
			"Reviews for which no handler ran, whatever their outcome.", "path"),
		nearTimeout: counter("hookmux_reviews_near_timeout_total",
			"Reviews that used over 80% of the time before their deadline.", "path"),
		panics: counter("hookmux_panics_total",
			"Reviews that failed with a panic.", "path"),
		malformed: counter("hookmux_malformed_requests_total",
			"Requests that could not be read as a review.", "path", "code"),
		waived: counter("hookmux_warn_only_total",
			"Denials that WarnOnly turned into warnings.", "path", "rule", "dry_run"),
		ratcheted: counter("hookmux_ratcheted_total",
			"Updates whose old violations OnlyNewViolations let through.", "path", "rule", "dry_run"),
		denials: counter("hookmux_rule_denials_total",
			"Reviews that a named rule denied.", "path", "rule", "dry_run"),
		excepted: counter("hookmux_exceptions_used_total",
			"Uses of exceptions. The rule is empty where the handlers of a path were not called.", "path", "rule", "dry_run"),
		conversions: counter("hookmux_conversions_total",
			"Objects converted.", "kind", "from", "to", "outcome"),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "hookmux_review_duration_seconds",
			Help:    "Time from a review's arrival to its verdict.",
			Buckets: []float64{.0001, .00025, .001, .0025, .01, .025, .1, .25, 1, 2.5, 5, 10, 30},
		}, []string{"path", "operation", "outcome"}),
		inFlight: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "hookmux_reviews_in_flight",
			Help: "Reviews in their chain now.",
		}, []string{"path"}),
		reconcileErrors: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "hookmux_reconcile_errors_total",
			Help: "Failed attempts to keep the cluster current.",
		}),
		expiry: expiry{desc: prometheus.NewDesc("hookmux_certificate_expiry_timestamp_seconds",
			"When the served certificate expires.", nil, nil)},
		inForce: newInForce(),
		lookups: newLookups(),
		ignored: newIgnoredExceptions(),
		series:  map[route]*series{},
	}
	collectors = append(collectors, m.duration, m.inFlight, m.reconcileErrors, &m.expiry, m.inForce, m.lookups, m.ignored)
	for _, c := range collectors {
		if err := registry.Register(c); err != nil {
			return nil, errors.Wrap(err, "register the webhook's metrics")
		}
	}
	return m, nil
}

// ObserveWebHook counts the reviews of wh, also those that its middleware decides.
func (m *Metrics) ObserveWebHook(wh *webhooks.WebHook) {
	wh.UseOutermost(m.observeReview)
	m.lookups.observe(wh)
	m.ignored.observe(wh)
	wh.OnMalformed(func(path string, code int) { m.malformed.WithLabelValues(path, strconv.Itoa(code)).Inc() })
}

func (m *Metrics) observeReview(
	ctx context.Context, call *webhooks.Call, next func(context.Context) webhooks.Result,
) error {
	path := call.Path
	received := call.Received
	s := m.seriesFor(route{path, call.Operation})
	s.inFlight.Inc()
	result := next(ctx)
	s.inFlight.Dec()

	took := time.Since(received)
	outcome := s.outcomes[result.Outcome]
	outcome.count.Inc()
	if call.DryRun {
		outcome.dryRuns.Inc()
	}
	outcome.duration().Observe(took.Seconds())
	if deadline, ok := ctx.Deadline(); ok && took > deadline.Sub(received)/5*4 {
		m.nearTimeout.WithLabelValues(path).Inc()
	}
	if result.Unmatched {
		m.unmatched.WithLabelValues(path).Inc()
	}
	if result.Panicked {
		m.panics.WithLabelValues(path).Inc()
	}
	dryRun := strconv.FormatBool(call.DryRun)
	for _, rule := range result.Waived {
		m.waived.WithLabelValues(path, rule, dryRun).Inc()
	}
	for _, rule := range result.Ratcheted {
		m.ratcheted.WithLabelValues(path, rule, dryRun).Inc()
	}
	for _, use := range result.Excepted {
		m.excepted.WithLabelValues(path, use.Rule, dryRun).Inc()
	}
	if result.Denial != nil {
		for _, rule := range result.Rules {
			m.denials.WithLabelValues(path, rule, dryRun).Inc()
		}
	}
	return nil
}

func (m *Metrics) seriesFor(r route) *series {
	m.mu.RLock()
	s := m.series[r]
	m.mu.RUnlock()
	if s != nil {
		return s
	}
	// Counters start at zero, or increase() would miss the first failure.
	s = &series{m.inFlight.WithLabelValues(r.path), map[webhooks.Outcome]outcomeSeries{}}
	for _, outcome := range [...]webhooks.Outcome{
		webhooks.OutcomeAllowed, webhooks.OutcomePatched, webhooks.OutcomeDenied,
		webhooks.OutcomeUnmatched, webhooks.OutcomeFailed,
	} {
		labels := []string{r.path, string(r.operation), string(outcome)}
		s.outcomes[outcome] = outcomeSeries{
			count:    m.reviews.WithLabelValues(labels...),
			dryRuns:  m.dryRuns.WithLabelValues(labels...),
			duration: sync.OnceValue(func() prometheus.Observer { return m.duration.WithLabelValues(labels...) }),
		}
	}
	m.nearTimeout.WithLabelValues(r.path)
	m.panics.WithLabelValues(r.path)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.series[r] = s
	return s
}

// ObserveConversions counts the objects that h converts. A panic counts as failed.
// The labels kind, from and to are empty for a kind or version that is not
// registered, and for a request that could not be read.
func (m *Metrics) ObserveConversions(h *conversion.Handler) {
	converted.Observe(h, func(e converted.Event) {
		converted := m.conversions.WithLabelValues(e.Kind.String(), e.From, e.To, "converted")
		failed := m.conversions.WithLabelValues(e.Kind.String(), e.From, e.To, "failed")
		if e.Err != nil {
			failed.Inc()
		} else {
			converted.Inc()
		}
	})
}

// ObserveCertificate exports the expiry of what get returns at each scrape. It is
// called with a nil argument. Of several certificates, the first to expire counts.
func (m *Metrics) ObserveCertificate(get func(*tls.ClientHelloInfo) (*tls.Certificate, error)) {
	m.expiry.observe(get)
}

// CountReconcileError is for the OnError field of a cluster.Reconciler.
func (m *Metrics) CountReconcileError(error) { m.reconcileErrors.Inc() }

// expiry is absent while there is no certificate. A zero would read as expired.
type expiry struct {
	desc *prometheus.Desc
	sources[func(*tls.ClientHelloInfo) (*tls.Certificate, error)]
}

func (e *expiry) Describe(descs chan<- *prometheus.Desc) { descs <- e.desc }

func (e *expiry) Collect(metrics chan<- prometheus.Metric) {
	var first time.Time
	for _, get := range e.all() {
		pair, err := get(nil)
		if err != nil || pair == nil || pair.Leaf == nil {
			continue
		}
		if first.IsZero() || pair.Leaf.NotAfter.Before(first) {
			first = pair.Leaf.NotAfter
		}
	}
	if !first.IsZero() {
		metrics <- prometheus.MustNewConstMetric(e.desc, prometheus.GaugeValue, float64(first.Unix()))
	}
}
