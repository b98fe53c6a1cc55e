package controllerruntime

import (
	"io"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/metrics"
)

// telemetry leads the library's logs and metrics to a manager's.
type telemetry struct {
	logger  *logrus.Logger
	metrics *metrics.Metrics
}

// newTelemetry returns a value that works even with an error, but whose metrics nobody can scrape then.
func newTelemetry(target logr.Logger) (*telemetry, error) {
	m, err := sharedMetrics()
	t := &telemetry{logger: logrus.New(), metrics: m}
	t.logger.Out = io.Discard
	t.logger.Formatter = noFormat{}
	t.logTo(target)
	return t, err
}

func (t *telemetry) observeWebHook(wh *webhooks.WebHook) {
	wh.Logger = t.logger
	t.metrics.ObserveWebHook(wh)
}

func (t *telemetry) observeConversions(h *conversion.Handler) {
	if h.Logger == nil {
		h.Logger = t.logger
	}
	t.metrics.ObserveConversions(h)
}

// A metricsCollector lets the next to register it find the Metrics.
type metricsCollector struct {
	prometheus.Collector
	metrics *metrics.Metrics
}

// sharedMetrics returns the library's metrics in controller-runtime's registry. A
// process has one of those, however many managers its tests start.
func sharedMetrics() (*metrics.Metrics, error) {
	own := prometheus.NewRegistry()
	m, err := metrics.New(own)
	if err == nil {
		err = ctrlmetrics.Registry.Register(metricsCollector{own, m})
	}
	var registered prometheus.AlreadyRegisteredError
	if errors.As(err, &registered) {
		if first, ok := registered.ExistingCollector.(metricsCollector); ok {
			return first.metrics, nil
		}
	}
	return m, errors.Wrap(err, "add the webhooks' metrics to the manager's (remove your own call of metrics.New)")
}

// logTo leads the logs to target from now on, also while they are being written. They
// go through slog, which has a level for warnings where logr has none.
func (t *telemetry) logTo(target logr.Logger) {
	const debug = 1 // the verbosity of --zap-log-level=debug
	level := logrus.InfoLevel
	if target.V(debug).Enabled() {
		level = logrus.DebugLevel
	}
	handler := logr.ToSlogHandler(target.WithName("webhooks"))
	hooks := logrus.LevelHooks{}
	hooks.Add(logrusslog.NewHook(slog.New(handler), &logrusslog.HookOptions{
		LevelMapper: func(level logrus.Level) slog.Level { return max(logrusslog.Level(level).Level(), -debug) },
	}))
	t.logger.ReplaceHooks(hooks)
	t.logger.SetLevel(level)
}

// noFormat spares formatting an entry that only the hook wants.
type noFormat struct{}

func (noFormat) Format(*logrus.Entry) ([]byte, error) { return nil, nil }
