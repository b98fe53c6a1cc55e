package diag

import (
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// Logger returns logger, or the standard one if it is nil.
func Logger(logger logrus.FieldLogger) logrus.FieldLogger {
	if logger == nil {
		return logrus.StandardLogger()
	}
	return logger
}

// LogEnabled reports whether an entry at level is worth building.
func LogEnabled(logger logrus.FieldLogger, level logrus.Level) bool {
	switch l := Logger(logger).(type) {
	case *logrus.Logger:
		return l.IsLevelEnabled(level)
	case *logrus.Entry:
		return l.Logger.IsLevelEnabled(level)
	default:
		return true
	}
}

// A Throttle lets ten entries through every ten seconds, so that a sender cannot
// flood the log. The zero value is ready.
type Throttle struct {
	mu              sync.Mutex
	start           time.Time
	passed, skipped int
}

// Allow reports whether to log now, and how many entries it has held back since
// it last said so.
func (t *Throttle) Allow() (skipped int, ok bool) {
	const burst, window = 10, 10 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.start) >= window {
		t.start, t.passed = time.Now(), 0
	}
	if t.passed == burst {
		t.skipped++
		return 0, false
	}
	t.passed++
	skipped, t.skipped = t.skipped, 0
	return skipped, true
}

// WithSkipped adds the count from Allow to entry.
func WithSkipped(entry *logrus.Entry, skipped int) *logrus.Entry {
	if skipped == 0 {
		return entry
	}
	return entry.WithField("skipped", skipped)
}
