package cluster

import (
	"fmt"
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A journal is where the parts of a replica log. It is safe for concurrent use.
type journal struct {
	logger  logrus.FieldLogger
	onError func(error) // may be nil

	errorLog diag.Throttle
	warned   sync.Map
}

// warnOnce is for what every pass would find again.
func (j *journal) warnOnce(field, value, message string) {
	j.warnOnceWith(logrus.Fields{field: value}, message)
}

func (j *journal) warnOnceWith(fields logrus.Fields, message string) {
	key := fmt.Sprintf("%q %s", fields, message)
	if _, said := j.warned.LoadOrStore(key, nil); !said {
		j.logger.WithFields(fields).Warn(message)
	}
}

// report tells of a failed attempt that will be made again.
func (j *journal) report(err error) {
	if skipped, ok := j.errorLog.Allow(); ok {
		diag.WithSkipped(j.logger.WithError(err), skipped).Error("cannot reconcile; will try again")
	}
	if j.onError != nil {
		j.onError(err)
	}
}
