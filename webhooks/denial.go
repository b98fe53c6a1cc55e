package webhooks

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/errs"
)

// judge turns an error from user code into a verdict. plain builds the denial
// for one that carries nothing more precise.
func (x *exchange) judge(ctx context.Context, err error, plain func(*admissionv1.AdmissionRequest, error) *metav1.Status) verdict {
	if err == nil {
		return verdict{}
	}
	if isFailure(ctx, err) {
		return verdict{failure: errs.Bounded(err)} // a nil pointer panics here, where that is recovered
	}
	if deny, ok := errs.Find[*denyError](err); ok {
		if api, ok := errs.Find[apierrors.APIStatus](deny); ok {
			return verdict{denial: completed(new(api.Status()))}
		}
		plain = forbidden
	}
	if status := verdictStatus(err); status != nil {
		return verdict{denial: completed(status)}
	}
	if list := fieldErrors(err); list != nil {
		return verdict{denial: invalid(x.review.Request, list)}
	}
	return verdict{denial: plain(x.review.Request, err)}
}

// verdictStatus returns the first API status in err that judges the request,
// rather than reporting on one of the handler's own.
func verdictStatus(err error) *metav1.Status {
	for e := range errs.Tree(err) {
		if api, ok := e.(apierrors.APIStatus); ok && (apierrors.IsInvalid(e) || apierrors.IsForbidden(e) || apierrors.IsBadRequest(e)) {
			return new(api.Status())
		}
	}
	return nil
}

// fieldErrors returns the leaves of err if all of them are field errors.
func fieldErrors(err error) (list field.ErrorList) {
	for e := range errs.Tree(err) {
		if fieldErr, ok := e.(*field.Error); ok { //nolint:errorlint // Tree unwraps
			list = append(list, fieldErr)
		} else if len(errs.Wrapped(e)) == 0 {
			return nil
		}
	}
	return list
}

// invalid is apierrors.NewInvalid in linear time.
func invalid(r *admissionv1.AdmissionRequest, list field.ErrorList) *metav1.Status {
	details := detailsOf(r)
	details.Causes = causes(len(list), func(i int) metav1.StatusCause {
		return metav1.StatusCause{Type: metav1.CauseType(list[i].Type), Message: list[i].ErrorBody(), Field: list[i].Field}
	})
	texts := make([]string, len(details.Causes))
	for i, cause := range details.Causes {
		texts[i] = strings.TrimPrefix(cause.Field+": "+cause.Message, ": ")
	}
	text := strings.Join(texts, ", ")
	if len(texts) > 1 {
		text = "[" + text + "]"
	}
	kind := schema.GroupKind{Group: details.Group, Kind: details.Kind}
	return completed(&metav1.Status{
		Reason: metav1.StatusReasonInvalid, Details: details,
		Message: fmt.Sprintf("%s %q is invalid: %s", kind, details.Name, text),
	})
}

// causes returns n causes, or the first ones and a count of the others.
func causes(n int, at func(int) metav1.StatusCause) (list []metav1.StatusCause) {
	const maxCauses, maxText = 100, 1 << 10
	for i := range min(n, maxCauses) {
		cause := at(i)
		if i == maxCauses-1 && n > maxCauses {
			cause = metav1.StatusCause{Type: cause.Type, Message: fmt.Sprintf("and %d more", n-i)}
		}
		cause.Field, cause.Message = errs.Clip(cause.Field, maxText), errs.Clip(cause.Message, maxText)
		list = append(list, cause)
	}
	return list
}

func forbidden(_ *admissionv1.AdmissionRequest, err error) *metav1.Status {
	return completed(&metav1.Status{Message: errs.Text(err)})
}

func internalError(r *admissionv1.AdmissionRequest, err error) *metav1.Status {
	details, text := detailsOf(r), errs.Text(err)
	details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeInternal, Message: text}}
	return completed(&metav1.Status{Reason: metav1.StatusReasonInternalError, Message: text, Details: details})
}

func detailsOf(r *admissionv1.AdmissionRequest) *metav1.StatusDetails {
	return &metav1.StatusDetails{Name: objectName(r), Group: r.Kind.Group, Kind: r.Kind.Kind}
}

// objectName also finds a name where the request has none: under generateName
// and deletecollection.
func objectName(r *admissionv1.AdmissionRequest) string {
	if r.Name != "" {
		return r.Name
	}
	raw := r.Object.Raw
	if len(raw) == 0 {
		raw = r.OldObject.Raw
	}
	var object struct {
		Metadata struct {
			Name         string `json:"name"`
			GenerateName string `json:"generateName"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(raw, &object) // a name is a courtesy
	return cmp.Or(object.Metadata.Name, object.Metadata.GenerateName)
}

var reasonCodes = [...]struct {
	reason metav1.StatusReason
	code   int32
}{
	{metav1.StatusReasonForbidden, http.StatusForbidden},
	{metav1.StatusReasonInvalid, http.StatusUnprocessableEntity},
	{metav1.StatusReasonBadRequest, http.StatusBadRequest},
	{metav1.StatusReasonInternalError, http.StatusInternalServerError},
	{metav1.StatusReasonUnauthorized, http.StatusUnauthorized},
	{metav1.StatusReasonNotFound, http.StatusNotFound},
	{metav1.StatusReasonConflict, http.StatusConflict},
	{metav1.StatusReasonAlreadyExists, http.StatusConflict},
	{metav1.StatusReasonRequestEntityTooLarge, http.StatusRequestEntityTooLarge},
	{metav1.StatusReasonTooManyRequests, http.StatusTooManyRequests},
	{metav1.StatusReasonServiceUnavailable, http.StatusServiceUnavailable},
}

// completed returns a copy of a denial's status, which may be nil, with its
// blanks filled in and its text bounded. The API server makes the code its
// client's HTTP status, so one outside 400 to 599 counts as blank.
func completed(partial *metav1.Status) *metav1.Status {
	status := cmp.Or(partial.DeepCopy(), &metav1.Status{})
	status.Status = metav1.StatusFailure
	if status.Code < http.StatusBadRequest || status.Code > 599 {
		status.Code = http.StatusForbidden
		for _, pair := range reasonCodes {
			if pair.reason == status.Reason {
				status.Code = pair.code
			}
		}
	}
	status.Message = errs.Clip(cmp.Or(status.Message, string(status.Reason), "the webhook gave no reason"), errs.MaxText)
	if d := status.Details; d != nil {
		d.Name = errs.Clip(d.Name, errs.MaxText) // a mutator sees it before it is validated
		d.Causes = causes(len(d.Causes), func(i int) metav1.StatusCause { return d.Causes[i] })
	}
	for _, pair := range reasonCodes {
		if status.Reason == "" && pair.code == status.Code {
			status.Reason = pair.reason
		}
	}
	return status
}
