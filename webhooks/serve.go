package webhooks

import (
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/internal/patch"
	"github.com/hookmux/hookmux/internal/wire"
)

// An exchange is one review on its way from request to answer. It points into a
// body that will be reused, so user code gets only copies.
type exchange struct {
	*endpoint
	routes *table
	review wire.Review

	object  patch.Document
	decoded decodedObjects
	notes   *notes
}

// A verdict is what a chain came to. The zero value allows.
type verdict struct {
	denial    *metav1.Status
	failure   error
	unmatched bool
}

// ServeHTTP takes a review one way: read, decode, match, run the chain, answer.
func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	received := time.Now()
	x := &exchange{endpoint: e, routes: e.currentTable()}
	if !x.routes.decides && x.routes.router == nil {
		http.NotFound(w, r)
		return
	}

	deadline := wire.Deadline(r, received)
	var body wire.Body
	defer body.Release()
	refusal := e.wh.intake.Read(&body, w, r, wire.Limits{MaxBytes: e.wh.MaxBodyBytes, MaxInFlight: e.wh.MaxBytesInFlight}, deadline)
	switch {
	case refusal == nil:
		x.review, refusal = wire.DecodeReview(body.Bytes, x.routes)
	case refusal.OverLimit:
		x.review, _ = wire.DecodeReview(body.Bytes, nil) // cut short, but it may have the uid
	}
	if refusal != nil {
		x.refuse(w, refusal)
		return
	}

	x.object = patch.NewDocument(x.review.Request.Object.Raw)
	x.decoded.seed(x.review)
	x.notes = &notes{wh: e.wh, path: e.path}
	ctx := wire.NewContext(r.Context(), deadline)
	defer ctx.Close()
	v := x.runMiddleware(ctx, r.Header, received)
	x.log(v)
	x.answer(w, v)
}

// copyRequest returns the request with the given object, for user code to keep.
func (x *exchange) copyRequest(object []byte) *admissionv1.AdmissionRequest {
	request := *x.review.Request
	request.Object.Raw = object
	return request.DeepCopy()
}
