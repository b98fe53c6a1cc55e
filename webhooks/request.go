package webhooks

import (
	"fmt"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
)

// A Request is what a typed handler gets. All of it is the handler's own, to
// change or keep. Its methods are safe for concurrent use.
type Request[T any] struct {
	*admissionv1.AdmissionRequest
	// New is the object, with the edits of earlier mutators. It is nil on DELETE.
	New *T
	// Old is the stored object. It is nil on CREATE and CONNECT. On an update that
	// repairs fields which did not fit T, those are unset here.
	Old *T

	hidden //nolint:unused // scope.Of reaches it
}

type hidden = scope.Holder //nolint:unused // Request embeds it

// Warnf sends the requester a warning, whether or not the request is allowed.
// Control characters become spaces, or the API server would drop it.
func (r *Request[T]) Warnf(format string, args ...any) {
	s := scope.Of(r)
	s.Notes.Warn(s.Rule, "", fmt.Sprintf(format, args...))
}

// Audit adds an annotation to the request's audit event, under
// "<webhook name>/<key>". The API server takes keys of up to 63 letters, digits
// and "-_."; in any other key, what does not fit is replaced by '-' or cut off.
func (r *Request[T]) Audit(key, value string) {
	scope.Of(r).Notes.Audit(key, value)
}

// Logger returns the webhook's logger, with fields that identify the request
// and the rule.
func (r *Request[T]) Logger() logrus.FieldLogger {
	s := scope.Of(r)
	if s.Notes == nil || r.AdmissionRequest == nil {
		return logrus.StandardLogger()
	}
	entry := s.Notes.Logs.LogFor(r.AdmissionRequest)
	if s.Rule != "" {
		entry.Data["rule"] = s.Rule
	}
	return entry
}

// IsDryRun reports whether nothing will be stored, so that the handler must have
// no side effects. Unlike the DryRun field, it also sees an Eviction that asks
// for a dry run only in its deleteOptions.
func (r *Request[T]) IsDryRun() bool {
	if r.DryRun != nil && *r.DryRun {
		return true
	}
	var eviction struct {
		DeleteOptions struct {
			DryRun []string `json:"dryRun"`
		} `json:"deleteOptions"`
	}
	return r.Resource.Group == "" && resourceName(r.AdmissionRequest) == "pods/eviction" &&
		codec.Unmarshal(r.Object.Raw, &eviction) == nil && len(eviction.DeleteOptions.DryRun) > 0
}
