package webhooks

import (
	"fmt"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A Request is what a typed handler gets. All of it is the handler's own, to
// change or keep. Its methods are safe for concurrent use.
type Request[T any] struct {
	*admissionv1.AdmissionRequest
	// New is the object, with the edits of earlier mutators. It is nil on DELETE.
	New *T
	// Old is the stored object. It is nil on CREATE and CONNECT.
	Old *T

	// PartialOld says that the update repairs fields which did not fit T. Those
	// fields have their zero value in Old, and so has a list that is too large.
	PartialOld bool
	// Copied tells [OnlyNewViolations] that New was copied from something that is
	// stored, as a Pod is from a template, so that none of its violations is new.
	// Package workload sets it. Set it yourself for what your own controller creates.
	Copied bool

	scope scope
}

// A scope ties a Request to its review. It is zero in a Request that a test built itself.
type scope struct {
	label
	notes *notes
	// objectType is that of the whole object, also where the Request is for a part.
	objectType *codec.Type
	mutates    bool
	// rehearsed says that a mutator runs inside a validator, on an object that is not the review's.
	rehearsed bool
}

// Warnf sends the requester a warning, whether or not the request is allowed.
// Control characters become spaces, or the API server would drop it.
func (r *Request[T]) Warnf(format string, args ...any) {
	r.scope.notes.warn(r.scope.rule, "", fmt.Sprintf(format, args...))
}

// Audit adds an annotation to the request's audit event, under
// "<webhook name>/<key>". The API server takes keys of up to 63 letters, digits
// and "-_."; in any other key, what does not fit is replaced by '-' or cut off.
func (r *Request[T]) Audit(key, value string) {
	if !r.scope.rehearsed {
		r.scope.notes.audit(key, value)
	}
}

// Logger returns the webhook's logger, with fields that identify the request
// and the rule.
func (r *Request[T]) Logger() logrus.FieldLogger {
	if r.scope.notes == nil || r.AdmissionRequest == nil {
		return logrus.StandardLogger()
	}
	entry := r.scope.notes.logs.LogFor(r.AdmissionRequest)
	if r.scope.rule != "" {
		entry.Data["rule"] = r.scope.rule
	}
	return entry
}

// IsDryRun reports whether nothing will be stored, so that the handler must have
// no side effects. Unlike the DryRun field, it also sees an Eviction that asks
// for a dry run only in its deleteOptions.
func (r *Request[T]) IsDryRun() bool { return isDryRun(r.AdmissionRequest) }

func isDryRun(r *admissionv1.AdmissionRequest) bool {
	if r.DryRun != nil && *r.DryRun {
		return true
	}
	if r.Resource.Group != "" || resourceName(r) != "pods/eviction" {
		return false
	}
	var eviction struct {
		DeleteOptions struct {
			DryRun []string `json:"dryRun"`
		} `json:"deleteOptions"`
	}
	err := codec.Unmarshal(r.Object.Raw, &eviction)
	return err == nil && len(eviction.DeleteOptions.DryRun) > 0
}
