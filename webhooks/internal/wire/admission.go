package wire

import (
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A Review is an AdmissionReview of either version; they have the same fields.
type Review struct {
	metav1.TypeMeta
	// Request's raw objects point into the body.
	Request *admissionv1.AdmissionRequest
	// New and Old hold the objects that were decoded along with the envelope.
	New, Old Decoded
}

// A Planner says which type the objects of a request will be wanted in, if any.
// It sees the fields that precede them, which from the API server is all that
// routing needs.
type Planner interface {
	Plan(partial *admissionv1.AdmissionRequest) *codec.Type
}

type admissionEnvelope struct {
	metav1.TypeMeta `json:",inline"`
	Request         *admissionRequest `json:"request"`

	first   admissionRequest // saves Request an allocation
	planner Planner
	planned bool          // an object was decoded into a user's type
	update  *updateReader // nil in a small review
}

type admissionRequest struct {
	admissionv1.AdmissionRequest
	// These shadow the embedded fields of the same names.
	New     object `json:"object"`
	Old     object `json:"oldObject"`
	Options Raw    `json:"options"`
}

type object struct {
	Object
	envelope *admissionEnvelope
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (o *object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == 'n' {
		return dec.SkipValue()
	}
	e := o.envelope
	if e == nil || e.planner == nil {
		return o.Read(dec, nil)
	}
	objectType := e.planner.Plan(&e.first.AdmissionRequest)
	e.planned = e.planned || objectType != nil
	if e.first.Operation == admissionv1.Update {
		return o.read(dec, objectType, e.update)
	}
	return o.Read(dec, objectType)
}

// DecodeReview reads body in one pass. With a refusal, the review has whatever
// came before the fault, and its Request may be nil.
func DecodeReview(body []byte, planner Planner) (Review, *Refusal) {
	e := &admissionEnvelope{planner: planner}
	e.Request = &e.first
	if len(body) > smallUpdate {
		e.update = new(updateReader)
	}
	e.first.New.envelope = e
	e.first.Old.envelope = e
	refusal := Decode(body, e)
	if refusal != nil && e.planned {
		return DecodeReview(body, nil) // the object may only not fit the type
	}
	review := Review{TypeMeta: e.TypeMeta}
	if r := e.Request; r != nil {
		review.Request = &r.AdmissionRequest
		review.Request.Object.Raw = r.New.Raw
		review.Request.OldObject.Raw = r.Old.Raw
		review.Request.Options.Raw = r.Options
		review.New = r.New.Decoded
		review.Old = r.Old.Decoded
	}
	if wrongType := CheckType(e.TypeMeta, admissionv1.GroupName, "AdmissionReview"); wrongType != nil {
		return Review{}, wrongType
	}
	if refusal == nil {
		refusal = checkRequest(review.Request)
	}
	return review, refusal
}

func checkRequest(r *admissionv1.AdmissionRequest) *Refusal {
	if r == nil || r.Operation == "" && r.UID == "" && r.Kind.Kind == "" {
		return Malformed("the review has no request, or no operation in it")
	}
	if !IsOperation(r.Operation) {
		return Malformed("unknown operation %.64q: want CREATE, UPDATE, DELETE or CONNECT", r.Operation)
	}
	return nil
}

// IsOperation reports whether a review can carry op.
func IsOperation(op admissionv1.Operation) bool {
	return op == admissionv1.Create || op == admissionv1.Update || op == admissionv1.Delete || op == admissionv1.Connect
}
