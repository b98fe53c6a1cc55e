package webhooks

import (
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/logging"
)

// runTyped runs one typed handler on its objects. rest is the chain after it.
//
// A requester can store an object that does not fit the handler's type, so that
// is never a failure. Such an object can be repaired, or lose its finalizers.
func (x *exchange) runTyped(ctx context.Context, s *step, rest []*step) (err error) {
	request := x.review.Request
	if err := s.checkKind(request); err != nil {
		return err
	}
	hasNew, hasOld := request.Operation != admissionv1.Delete, request.Operation == admissionv1.Update || request.Operation == admissionv1.Delete
	if hasOld && len(request.OldObject.Raw) == 0 {
		return apierrors.NewBadRequest("the review has no oldObject, which " + string(request.Operation) + " needs")
	}
	if hasNew && len(request.Object.Raw) == 0 {
		return apierrors.NewBadRequest("the review has no object, which " + string(request.Operation) + " needs")
	}
	neededAgain := slices.ContainsFunc(rest, func(later *step) bool { return later.objectType == s.objectType })

	in := typedInput{notes: x.notes}
	if hasNew {
		if in.new, err = x.takeNew(s, neededAgain); err != nil {
			return x.judgeMisfit(s.objectType, err)
		}
	}
	if hasOld {
		if in.old, err = x.decoded.old.take(s.objectType, request.OldObject.Raw, neededAgain); err != nil {
			if !hasNew {
				return misfitDenial("cannot read the stored object, so repair it first: ", err)
			}
			in.old = x.readableOld(s.objectType, err)
			defer x.denyOnPanic(&err, err)
		}
	}
	in.request = x.copyRequest(x.object.Bytes())
	edited, err := s.call(ctx, in)
	if edited == nil {
		return err
	}
	return x.keepEdits(s, edited, neededAgain)
}

// judgeMisfit returns the verdict on a new object that does not fit t.
func (x *exchange) judgeMisfit(t *codec.Type, misfit error) error {
	if x.object.Changed() && !isTooLarge(misfit) {
		if _, err := t.Decode(x.review.Request.Object.Raw); err == nil {
			return Failure(errors.Wrap(misfit, "after an earlier handler's patch, the object does not fit the next one's type"))
		}
	}
	if onlyRemovesFinalizers(t, x.review.Request) {
		return nil
	}
	return misfitDenial("cannot read the object: ", misfit)
}

func isTooLarge(err error) bool {
	var misfit *codec.MisfitError
	return errors.As(err, &misfit) && misfit.TooLarge
}

func misfitDenial(prefix string, misfit error) error {
	status := metav1.Status{Reason: metav1.StatusReasonBadRequest, Message: prefix + misfit.Error()}
	if isTooLarge(misfit) {
		status.Reason = metav1.StatusReasonRequestEntityTooLarge
	}
	return Deny(&apierrors.StatusError{ErrStatus: status})
}

// denyOnPanic is for a handler that may count on a field of Old that was left out.
func (x *exchange) denyOnPanic(result *error, misfit error) {
	if value := recover(); value != nil {
		x.logOverruled(logging.NewPanic(value), nil)
		*result = misfitDenial("cannot check the update without a field of the stored object: ", misfit)
	}
}

// readableOld returns the stored object without the fields that do not fit t, and
// warns of those.
func (x *exchange) readableOld(t *codec.Type, misfit error) any {
	mended, misfits := t.Mend(x.review.Request.OldObject.Raw)
	old, err := t.Decode(mended)
	if err != nil {
		x.notes.warn("the stored object was checked as if it were empty: " + misfit.Error())
		return t.New()
	}
	texts := make([]string, len(misfits))
	for i, m := range misfits {
		texts[i] = m.Error()
	}
	x.notes.warn("the stored object was checked without what the webhook cannot read: " + strings.Join(texts, "; "))
	return old
}
