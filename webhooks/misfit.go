package webhooks

import (
	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// A misfit is what a review has found out about objects that do not fit a type.
// A requester can send and store such objects, so they never make a failure. They
// can be repaired, or lose their finalizers.
type misfit struct {
	// tooLarge says why the new object must not be decoded.
	tooLarge error
	// judged says that the new object does not fit. The verdict on that is nil if
	// the update only removes finalizers.
	judged  bool
	verdict error

	// unread says why the stored object does not fit.
	unread error
}

func (x *exchange) noteMisfit(t *codec.Type, m misfit) {
	if x.misfits == nil {
		x.misfits = map[*codec.Type]misfit{}
	}
	x.misfits[t] = m
}

// judgeMisfit returns the verdict on a new object that does not fit t.
func (x *exchange) judgeMisfit(t *codec.Type, cause error) error {
	if x.object.Changed() && !isTooLarge(cause) {
		if _, err := t.Decode(x.review.Request.Object.Raw); err == nil {
			return Failure(errors.Wrap(cause, "after an earlier handler's patch, the object does not fit the next one's type"))
		}
	}
	m := misfit{judged: true}
	if !onlyRemovesFinalizers(t, x.review.Request, x.notes) {
		m.verdict = misfitDenial("cannot read the object: ", cause)
	}
	x.noteMisfit(t, m)
	return m.verdict
}

// takeOld returns the stored object, and why it is not whole. On an update it
// leaves out what does not fit t; on a delete it is nil then.
func (x *exchange) takeOld(t *codec.Type, neededAgain bool) (old any, unread error) {
	request := x.review.Request
	unread = x.misfits[t].unread
	if unread == nil {
		old, unread = x.decoded.old.take(t, request.OldObject.Raw, neededAgain)
		if unread == nil {
			return old, nil
		}
		x.noteMisfit(t, misfit{unread: unread})
	}
	if request.Operation == admissionv1.Delete {
		return nil, unread
	}
	x.notes.warn("", "", "the stored object was checked without what the webhook cannot read, such as "+unread.Error())
	return t.Salvage(request.OldObject.Raw, x.body.MaxDecoded), unread
}

// denyOnPanic is for a handler that may count on a field of Old that was left out.
// A wrapper may have made the panic an error.
func (x *exchange) denyOnPanic(result *error, unread error) {
	if value := recover(); value != nil {
		*result = diag.NewPanic(value)
	}
	if diag.IsPanic(*result) {
		x.noteOverruled(verdict{failure: *result}, nil)
		*result = misfitDenial("cannot check the update without a field of the stored object: ", unread)
	}
}

func isTooLarge(err error) bool {
	var cause *codec.MisfitError
	return errors.As(err, &cause) && cause.TooLarge
}

func misfitDenial(prefix string, cause error) error {
	status := metav1.Status{Reason: metav1.StatusReasonBadRequest, Message: prefix + cause.Error()}
	if isTooLarge(cause) {
		status.Reason = metav1.StatusReasonRequestEntityTooLarge
	}
	return Deny(&apierrors.StatusError{ErrStatus: status})
}
