package webhooks

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hookmux/hookmux/internal/codec"
)

// A Request is what a typed handler gets. All of it is the handler's own, to
// change or keep. Its methods are safe for concurrent use.
type Request[T any] struct {
	*admissionv1.AdmissionRequest
	// New is the object, with the edits of earlier mutators. It is nil on DELETE.
	New *T
	// Old is the stored object. It is nil on CREATE and CONNECT.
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

// OnlyRemovesFinalizers reports whether this update takes finalizers off an
// object that is being deleted, and changes nothing else, in T or outside it.
// A validator that allows such updates lets an object go that would no longer pass.
func (r *Request[T]) OnlyRemovesFinalizers() bool {
	var stored struct {
		Metadata struct {
			DeletionTimestamp string `json:"deletionTimestamp"`
		} `json:"metadata"`
	}
	if r.Operation != admissionv1.Update || codec.Unmarshal(r.OldObject.Raw, &stored) != nil || stored.Metadata.DeletionTimestamp == "" {
		return false
	}
	old, had := withoutFinalizers(r.OldObject.Raw)
	updated, has := withoutFinalizers(r.Object.Raw)
	return len(has) < len(had) && sets.New(had...).HasAll(has...) && reflect.DeepEqual(old, updated)
}

var unstructuredType = sync.OnceValue(codec.TypeFor[unstructured.Unstructured])

func withoutFinalizers(raw []byte) (object map[string]any, finalizers []string) {
	decoded, err := unstructuredType().Decode(raw)
	if err != nil {
		return nil, nil
	}
	u := decoded.(*unstructured.Unstructured)
	finalizers = u.GetFinalizers()
	// The server keeps all but the first, and a client may leave them out of an update.
	for _, field := range []string{
		"finalizers", "managedFields", "resourceVersion", "uid", "generation",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	return u.Object, finalizers
}

// WarnOnly returns a validator that allows what fn denies, with a warning and
// the audit annotation "warn-only.<rule>", to try a new rule out. Failures stay
// failures. Around a mutator, it drops the edits of a call that denied.
func WarnOnly[T any](rule string, fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	if rule == "" || fn == nil {
		panic(mistake("WarnOnly needs a name for the rule and a function; pass both"))
	}
	return func(ctx context.Context, r *Request[T]) error {
		err := fn(ctx, r)
		if err == nil || isFailure(ctx, err) {
			return err
		}
		r.waived = true
		r.notes.waive(rule, err.Error())
		return nil
	}
}
