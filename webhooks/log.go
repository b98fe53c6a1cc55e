package webhooks

import (
	"maps"
	"strings"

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
	entry := diag.Logger(e.wh.Logger).WithFields(nil)
	fields := make(logrus.Fields, 12)
	maps.Copy(fields, entry.Data)
	fields["path"] = e.path
	if r != nil {
		add := func(key, value string) {
			if value != "" {
				fields[key] = value[:min(len(value), maxLength)]
			}
		}
		add("uid", string(r.UID))
		add("operation", string(r.Operation))
		add("group", r.Resource.Group)
		add("resource", resourceName(r))
		add("kind", r.Kind.Kind)
		add("namespace", r.Namespace)
		add("name", objectName(r))
		add("user", r.UserInfo.Username)
		if isDryRun(r) {
			fields["dry_run"] = true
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
		skipped, ok = x.wh.unmatchedLog.Allow()
		if !ok {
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

func (x *exchange) logRefusal(refusal *wire.Refusal) {
	skipped, ok := x.wh.malformedLog.Allow()
	if !ok {
		return
	}
	entry := diag.WithSkipped(x.LogFor(x.review.Request), skipped)
	entry.WithFields(logrus.Fields{"code": refusal.Code, "cause": refusal.Message}).Warn("cannot read the review")
}
