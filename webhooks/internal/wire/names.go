package wire

import (
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Names are what an object's metadata calls it.
type Names struct {
	Name         string `json:"name"`
	GenerateName string `json:"generateName"`
}

// NamesOf reads the request's object, or on a DELETE the stored one. What cannot be read is empty.
// The request's own Name is empty under generateName and deletecollection.
func NamesOf(r *admissionv1.AdmissionRequest) Names {
	raw := r.Object.Raw
	if len(raw) == 0 {
		raw = r.OldObject.Raw
	}
	var object struct {
		Metadata Names `json:"metadata"`
	}
	_ = codec.Unmarshal(raw, &object)
	return object.Metadata
}
