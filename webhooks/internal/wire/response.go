package wire

import (
	"encoding/base64"
	"net/http"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// WriteResponse answers with an AdmissionReview that holds only response.
func WriteResponse(w http.ResponseWriter, apiVersion string, response *admissionv1.AdmissionResponse) {
	body := make([]byte, 0, 320+base64.StdEncoding.EncodedLen(len(response.Patch)))
	body = append(body, `{"kind":"AdmissionReview","apiVersion":`...)
	body = codec.AppendString(body, apiVersion)
	body = append(body, `,"response":`...)
	if isPlain(response) {
		body = appendPlain(body, response)
	} else {
		encoded, err := codec.Marshal(new(*response)) // a copy, so that a plain response can stay on the stack
		if err != nil {
			WriteFailure(w, "encode the answer: "+err.Error())
			return
		}
		body = append(body, encoded...)
	}
	WriteJSON(w, http.StatusOK, append(body, '}'))
}

// isPlain reports whether r has only the fields that appendPlain writes.
func isPlain(r *admissionv1.AdmissionResponse) bool {
	if r.Warnings != nil || r.AuditAnnotations != nil {
		return false
	}
	s := r.Result
	return s == nil || s.Details == nil && s.TypeMeta == metav1.TypeMeta{} && s.ListMeta == metav1.ListMeta{}
}

// appendPlain spells the common answers out, which is several times as fast as reflection.
func appendPlain(out []byte, r *admissionv1.AdmissionResponse) []byte {
	out = append(out, `{"uid":`...)
	out = codec.AppendString(out, string(r.UID))
	out = append(out, `,"allowed":`...)
	out = strconv.AppendBool(out, r.Allowed)
	if s := r.Result; s != nil {
		out = append(out, `,"status":{"metadata":{},"status":"Failure","message":`...)
		out = codec.AppendString(out, s.Message)
		out = append(out, `,"reason":`...)
		out = codec.AppendString(out, string(s.Reason))
		out = append(out, `,"code":`...)
		out = strconv.AppendInt(out, int64(s.Code), 10)
		out = append(out, '}')
	}
	if r.Patch != nil {
		out = append(out, `,"patch":"`...)
		out = base64.StdEncoding.AppendEncode(out, r.Patch)
		out = append(out, `","patchType":"JSONPatch"`...)
	}
	return append(out, '}')
}
