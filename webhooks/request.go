package webhooks

import (
	"fmt"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hookmux/hookmux/internal/codec"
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

	notes  *notes
	waived bool
}

// Warnf sends the requester a warning, whether or not the request is allowed.
// Control characters become spaces, or the API server would drop it.
func (r *Request[T]) Warnf(format string, args ...any) {
	r.notes.warn(fmt.Sprintf(format, args...))
}

// Audit adds an annotation to the request's audit event, under
// "<webhook name>/<key>". The API server takes keys of up to 63 letters, digits
// and "-_."; in any other key, what does not fit is replaced by '-' or cut off.
func (r *Request[T]) Audit(key, value string) {
	r.notes.audit(key, value)
}

// Logger returns the webhook's logger, with fields that identify the request.
func (r *Request[T]) Logger() logrus.FieldLogger {
	if r.notes == nil || r.AdmissionRequest == nil {
		return logrus.StandardLogger()
	}
	return r.notes.wh.logFor(r.notes.path, r.AdmissionRequest)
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

// OnlyRemovesFinalizers reports whether this update takes finalizers off the
// object and changes nothing else. A validator that allows such updates lets an
// object go that would no longer pass.
//
// Fields of T may be spelled anew, as a typed client does: "90m" as "1h30m0s", or
// an absent struct as {}. Fields that T lacks must be equal as JSON.
func (r *Request[T]) OnlyRemovesFinalizers() bool {
	return onlyRemovesFinalizers(codec.TypeFor[T](), r.AdmissionRequest)
}

func onlyRemovesFinalizers(t *codec.Type, r *admissionv1.AdmissionRequest) bool {
	if r.Operation != admissionv1.Update {
		return false
	}
	had, has := finalizersOf(r.OldObject.Raw), finalizersOf(r.Object.Raw)
	return len(has) < len(had) && sets.New(had...).HasAll(has...) && t.Same(contentOf(r.OldObject.Raw), contentOf(r.Object.Raw))
}

func finalizersOf(raw []byte) []string {
	var object struct {
		Metadata struct {
			Finalizers []string `json:"finalizers"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(raw, &object) // the API server has checked the metadata
	return object.Metadata.Finalizers
}

// contentOf returns an object without its finalizers, and without what the API
// server keeps even if a client leaves it out of an update.
func contentOf(raw []byte) codec.Members {
	object := codec.MembersOf(raw)
	metadata := codec.MembersOf(object["metadata"])
	for _, field := range [...]string{
		"finalizers", "managedFields", "resourceVersion", "uid", "generation",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(metadata, field)
	}
	object["metadata"], _ = codec.Marshal(metadata) // it was JSON
	return object
}
