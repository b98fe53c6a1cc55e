package webhooks

import (
	"maps"
	"strings"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// LogFor returns a logger that identifies r, which may be nil. Text from the
// request goes only into fields, which formatters quote.
func (e *endpoint) LogFor(r *admissionv1.AdmissionRequest) *logrus.Entry {
	const maxLength = 256
	// WithFields would copy the map, which is a good part of what a denial costs.
	entry, fields := diag.Logger(e.wh.Logger).WithFields(nil), make(logrus.Fields, 12)
	maps.Copy(fields, entry.Data)
	fields["path"] = e.path
	if r != nil {
		for _, f := range [...][2]string{
			{"uid", string(r.UID)}, {"operation", string(r.Operation)}, {"group", r.Resource.Group}, {"resource", resourceName(r)},
			{"kind", r.Kind.Kind}, {"namespace", r.Namespace}, {"name", objectName(r)}, {"user", r.UserInfo.Username},
		} {
			if value := f[1]; value != "" {
				fields[f[0]] = value[:min(len(value), maxLength)]
			}
		}
	}
	entry.Data = fields
	return entry
}

func (x *exchange) log(v verdict) {
	level := logrus.DebugLevel
	switch {
	case v.failure != nil:
		level = logrus.ErrorLevel
	case v.unmatched:
		level = logrus.WarnLevel
	case v.denial != nil:
		level = logrus.InfoLevel
	}
	if !diag.LogEnabled(x.wh.Logger, level) {
		return
	}
	message, skipped := "review answered", 0
	if v.unmatched && !diag.IsPanic(v.failure) {
		var ok bool
		if skipped, ok = x.wh.unmatchedLog.Allow(); !ok {
			return
		}
		message = "no handler matches the review"
	}
	entry := diag.WithSkipped(x.LogFor(x.review.Request), skipped)
	entry.Data["outcome"] = string(x.outcome(v))
	if v.denial != nil {
		entry.Data["code"] = v.denial.Code
	}
	v.addTo(entry).Log(level, message)
}

func (v verdict) addTo(entry *logrus.Entry) *logrus.Entry {
	if rules := v.rules(); rules != nil {
		entry.Data["rule"] = strings.Join(rules, ",")
	}
	return diag.WithFailure(entry, v.failure)
}

// logOverruled reports a failure that will not be the review's outcome.
func (x *exchange) logOverruled(v verdict, standing error) {
	if v.failure == nil || errors.Is(v.failure, standing) {
		return
	}
	v.addTo(x.LogFor(x.review.Request)).Error("another verdict stands in place of a failure")
}

func (x *exchange) logRefusal(refusal *wire.Refusal) {
	if skipped, ok := x.wh.malformedLog.Allow(); ok {
		diag.WithSkipped(x.LogFor(x.review.Request), skipped).
			WithFields(logrus.Fields{"code": refusal.Code, "cause": refusal.Message}).Warn("cannot read the review")
	}
}
