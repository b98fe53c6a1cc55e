package controllerruntime

import (
	"context"
	"fmt"
	"net/http"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	admissionmetrics "sigs.k8s.io/controller-runtime/pkg/webhook/admission/metrics"

	"github.com/hookmux/hookmux/webhooks"
)

// answer runs the handler, and gives its result the meaning that controller-runtime
// gives it. So a panic denies: as a failure, it would admit under Ignore what the
// operator refused before it moved.
func (h *hook) answer(ctx context.Context, r *request) (err error) {
	ctx = &reviewContext{Context: ctx, request: r.AdmissionRequest, logging: &h.logging}
	defer func() {
		if value := recover(); value != nil {
			admissionmetrics.WebhookPanics.WithLabelValues().Inc()
			for _, report := range utilruntime.PanicHandlers {
				report(ctx, value)
			}
			message := fmt.Sprintf("panic: %v [recovered]", value)
			err = webhooks.Deny(&denial{status: metav1.Status{Code: http.StatusInternalServerError, Message: message}})
		}
	}()
	warnings, err := h.call(ctx, r)
	for _, warning := range warnings {
		r.Warnf("%s", warning)
	}
	if err == nil {
		return nil
	}
	return webhooks.Deny(&denial{statusOf(err), err})
}

func statusOf(err error) metav1.Status {
	var api apierrors.APIStatus
	if !errors.As(err, &api) {
		return metav1.Status{Code: http.StatusForbidden, Message: webhooks.ErrorText(err)}
	}
	status := api.Status()
	status.Code = max(status.Code, http.StatusBadRequest) // as the API server would
	return status
}

// A denial puts a status in front of its cause, in which the library would otherwise
// look for field errors. It still finds a Failure there, or the context's error.
type denial struct {
	status metav1.Status
	cause  error
}

func (d *denial) Error() string         { return d.status.Message }
func (d *denial) Status() metav1.Status { return d.status }
func (d *denial) Unwrap() error         { return d.cause }
