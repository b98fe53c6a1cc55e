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
)

// judge turns an error from user code into a verdict. plain builds the denial
// for one that carries nothing more precise.
func (x *exchange) judge(ctx context.Context, err error, plain func(*admissionv1.AdmissionRequest, error) *metav1.Status) verdict {
	if err == nil {
		return verdict{}
	}
	if isFailure(ctx, err) {
		_ = err.Error() // a nil pointer panics here, where that is recovered
		return verdict{failure: err}
	}
	if deny, ok := find[*denyError](err); ok {
		if api, ok := find[apierrors.APIStatus](deny); ok {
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
	for e := range tree(err) {
		if api, ok := e.(apierrors.APIStatus); ok && (apierrors.IsInvalid(e) || apierrors.IsForbidden(e) || apierrors.IsBadRequest(e)) {
			return new(api.Status())
		}
	}
	return nil
}

// fieldErrors returns the leaves of err if all of them are field errors.
func fieldErrors(err error) (list field.ErrorList) {
	for e := range tree(err) {
		if fieldErr, ok := e.(*field.Error); ok { //nolint:errorlint // tree unwraps
			list = append(list, fieldErr)
		} else if len(wrapped(e)) == 0 {
			return nil
		}
	}
	return list
}

// invalid is apierrors.NewInvalid in linear time.
func invalid(r *admissionv1.AdmissionRequest, list field.ErrorList) *metav1.Status {
	details := detailsOf(r)
	texts := make([]string, len(list))
	for i, e := range list {
		body := e.ErrorBody()
		texts[i] = e.Field + ": " + body
		details.Causes = append(details.Causes, metav1.StatusCause{Type: metav1.CauseType(e.Type), Message: body, Field: e.Field})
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

func forbidden(_ *admissionv1.AdmissionRequest, err error) *metav1.Status {
	return completed(&metav1.Status{Message: err.Error()})
}

func internalError(r *admissionv1.AdmissionRequest, err error) *metav1.Status {
	details := detailsOf(r)
	details.Causes = []metav1.StatusCause{{Message: err.Error()}}
	return completed(&metav1.Status{Reason: metav1.StatusReasonInternalError, Message: err.Error(), Details: details})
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
	{metav1.StatusReasonTooManyRequests, http.StatusTooManyRequests},
	{metav1.StatusReasonServiceUnavailable, http.StatusServiceUnavailable},
}

// completed returns a copy of a denial's status, which may be nil, with its
// blanks filled in. The API server makes the code its client's HTTP status, so
// one outside 400 to 599 counts as blank.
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
	status.Message = cmp.Or(status.Message, string(status.Reason), "the webhook gave no reason")
	for _, pair := range reasonCodes {
		if status.Reason == "" && pair.code == status.Code {
			status.Reason = pair.reason
		}
	}
	return status
}
