package webhooks

import (
	"cmp"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/internal/wire"
)

func (x *exchange) answer(w http.ResponseWriter, v verdict) {
	if v.failure != nil {
		wire.WriteFailure(w, v.failure.Error())
		return
	}
	response := admissionv1.AdmissionResponse{Allowed: v.denial == nil, Result: v.denial}
	response.Warnings, response.AuditAnnotations, _ = x.notes.snapshot()
	if response.Allowed && x.object.Changed() {
		response.Patch, response.PatchType = x.object.Patch(), new(admissionv1.PatchTypeJSONPatch)
	}
	x.respond(w, &response)
}

// refuse answers a request that could not be read. One that is refused only for
// its size is denied: as a failure, padding would get it past a fail-open check.
func (x *exchange) refuse(w http.ResponseWriter, refusal *wire.Refusal) {
	x.logRefusal(refusal)
	for _, observe := range x.wh.onMalformed.All() {
		observe(x.path, refusal.Code)
	}
	if r := x.review.Request; refusal.OverLimit && r != nil && r.UID != "" {
		x.respond(w, &admissionv1.AdmissionResponse{Result: refusal.Status()})
		return
	}
	refusal.Write(w)
}

func (x *exchange) respond(w http.ResponseWriter, response *admissionv1.AdmissionResponse) {
	response.UID = x.review.Request.UID
	wire.WriteResponse(w, cmp.Or(x.review.APIVersion, admissionv1.GroupName+"/v1"), response)
}
