package webhooks

import (
	"cmp"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A reply is a verdict as it will be sent: a response, or else a failure.
type reply struct {
	response  admissionv1.AdmissionResponse
	failure   error
	unmatched bool
}

func (x *exchange) replyTo(v verdict) reply {
	taken := x.notes.snapshot()
	response := admissionv1.AdmissionResponse{
		Allowed:          v.denial == nil,
		Result:           v.denial,
		AuditAnnotations: taken.annotations,
	}
	for _, warning := range taken.warnings {
		response.Warnings = append(response.Warnings, warning.Text)
	}
	if response.Allowed && v.failure == nil && x.object.Changed() {
		response.Patch = x.object.Patch()
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return reply{response, v.failure, v.unmatched}
}

func (x *exchange) answer(w http.ResponseWriter, reply reply) {
	if reply.unmatched {
		w.Header().Set(wire.UnmatchedHeader, "true")
	}
	if reply.failure != nil {
		x.outlastShortTimeout(reply.failure)
		wire.WriteFailure(w, reply.failure.Error())
		return
	}
	x.respond(w, &reply.response)
}

// refuse answers a request that could not be read. One that is only over a limit
// is denied: as a failure, padding would get it past a fail-open check.
func (x *exchange) refuse(w http.ResponseWriter, refusal *wire.Refusal) {
	x.logRefusal(refusal)
	x.body.Release()
	x.wh.mu.RLock()
	observers := x.wh.onMalformed
	x.wh.mu.RUnlock()
	for _, observe := range observers {
		observe(x.path, refusal.Code)
	}
	if request := x.review.Request; refusal.OverLimit && request != nil && request.UID != "" {
		x.respond(w, &admissionv1.AdmissionResponse{Result: refusal.Status()})
	} else {
		refusal.Write(w)
	}
	if refusal.OverLimit {
		wire.Drain(w, x.post)
	}
}

func (x *exchange) respond(w http.ResponseWriter, response *admissionv1.AdmissionResponse) {
	response.UID = x.review.Request.UID
	wire.WriteResponse(w, cmp.Or(x.review.APIVersion, admissionv1.GroupName+"/v1"), response)
}
