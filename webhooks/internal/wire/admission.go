package wire

import (
	"encoding/base64"
	"net/http"
	"strconv"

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
	if e.planned = e.planned || objectType != nil; e.first.Operation == admissionv1.Update {
		return o.read(dec, objectType, e.update)
	}
	return o.Read(dec, objectType)
}

// DecodeReview reads body in one pass. With a refusal, the review has whatever
// came before the fault, and its Request may be nil.
func DecodeReview(body []byte, planner Planner) (Review, *Refusal) {
	e := &admissionEnvelope{planner: planner}
	if e.Request = &e.first; len(body) > smallUpdate {
		e.update = new(updateReader)
	}
	e.first.New.envelope, e.first.Old.envelope = e, e
	refusal := Decode(body, e)
	if refusal != nil && e.planned {
		return DecodeReview(body, nil) // the object may only not fit the type
	}
	review := Review{TypeMeta: e.TypeMeta}
	if r := e.Request; r != nil {
		review.Request, review.New, review.Old = &r.AdmissionRequest, r.New.Decoded, r.Old.Decoded
		review.Request.Object.Raw, review.Request.OldObject.Raw, review.Request.Options.Raw = r.New.Raw, r.Old.Raw, r.Options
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

// WriteResponse answers with an AdmissionReview that holds only response.
func WriteResponse(w http.ResponseWriter, apiVersion string, response *admissionv1.AdmissionResponse) {
	body := make([]byte, 0, 320+base64.StdEncoding.EncodedLen(len(response.Patch)))
	body = append(codec.AppendString(append(body, `{"kind":"AdmissionReview","apiVersion":`...), apiVersion), `,"response":`...)
	body, err := appendResponse(body, response)
	if err != nil {
		WriteFailure(w, "encode the answer: "+err.Error())
		return
	}
	WriteJSON(w, http.StatusOK, append(body, '}'))
}

// appendResponse spells the common answers out, which is several times as fast as reflection.
func appendResponse(out []byte, r *admissionv1.AdmissionResponse) ([]byte, error) {
	s := r.Result
	if r.Warnings != nil || r.AuditAnnotations != nil || s != nil && (s.Details != nil || s.TypeMeta != metav1.TypeMeta{} || s.ListMeta != metav1.ListMeta{}) {
		encoded, err := codec.Marshal(new(*r))
		return append(out, encoded...), err
	}
	out = strconv.AppendBool(append(codec.AppendString(append(out, `{"uid":`...), string(r.UID)), `,"allowed":`...), r.Allowed)
	if s != nil {
		out = codec.AppendString(append(out, `,"status":{"metadata":{},"status":"Failure","message":`...), s.Message)
		out = codec.AppendString(append(out, `,"reason":`...), string(s.Reason))
		out = append(strconv.AppendInt(append(out, `,"code":`...), int64(s.Code), 10), '}')
	}
	if r.Patch != nil {
		out = append(base64.StdEncoding.AppendEncode(append(out, `,"patch":"`...), r.Patch), `","patchType":"JSONPatch"`...)
	}
	return append(out, '}'), nil
}
