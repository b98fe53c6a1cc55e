package webhooks

import (
	"cmp"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// statusOf returns the status that err denies with.
func statusOf(err error, plain plainStatus) *metav1.Status {
	if deny, ok := diag.Find[*denyError](err); ok {
		if api, ok := diag.Find[apierrors.APIStatus](deny); ok {
			return completed(api.Status())
		}
		plain = forbidden
	}
	// Other statuses tend to report on a request of the handler's own.
	for e := range diag.Tree(err) {
		api, ok := e.(apierrors.APIStatus)
		if ok && (apierrors.IsInvalid(e) || apierrors.IsForbidden(e) || apierrors.IsBadRequest(e)) {
			return completed(api.Status())
		}
	}
	return completed(plain(diag.Text(err)))
}

// A plainStatus is the denial for an error that carries nothing but its text.
type plainStatus func(text string) metav1.Status

func forbidden(text string) metav1.Status { return metav1.Status{Message: text} }

func (x *exchange) internalError(text string) metav1.Status {
	details := detailsOf(x.review.Request)
	details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeInternal, Message: text}}
	return metav1.Status{Reason: metav1.StatusReasonInternalError, Message: text, Details: details}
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

// completed fills in the blanks of a denial's status. The API server makes the code
// its client's HTTP status, so one outside 400 to 599 counts as blank.
func completed(status metav1.Status) *metav1.Status {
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
	return &status
}
