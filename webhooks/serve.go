package webhooks

import (
	"net/http"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// An exchange is one review on its way from request to answer. It points into a
// body that will be reused, so user code gets only copies.
type exchange struct {
	*endpoint
	routes             *table
	received, deadline time.Time // the second is zero without a timeout

	post   *http.Request
	body   wire.Body
	review wire.Review

	chain        []*step
	chainBacking [8]*step
	noChain      error // the verdict if the chain is empty

	object  patch.Document
	decoded decodedObjects
	misfits map[*codec.Type]misfit
	notes   *notes
	// standing is a denial that is final, though more validators have yet to run.
	standing atomic.Pointer[verdict]
}

// A verdict is what a chain came to. The zero value allows.
type verdict struct {
	denial    *metav1.Status
	findings  []*finding // what the denial or the failure was made of
	failure   error
	unmatched bool
}

// ServeHTTP takes a review one way: read, decode, match, run the chain, answer.
func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{endpoint: e, routes: e.currentTable(), received: time.Now(), post: r}
	if !x.routes.decides && x.routes.router == nil {
		wire.WriteNoHandler(w, e.path)
		return
	}
	x.deadline = wire.Deadline(r, x.received)
	handedOver := false
	defer func() {
		if !handedOver {
			x.body.Release()
		}
	}()
	switch refusal := x.prepare(w); {
	case refusal != nil:
		x.refuse(w, refusal)
	case (x.body.Waited || x.reportsAll(r.Context())) && !x.deadline.IsZero():
		handedOver = true
		x.answerInTime(w)
	default:
		x.answer(w, wire.Descend(&x.body, (*exchange).decide, x))
	}
}

// prepare does all that comes before user code.
func (x *exchange) prepare(w http.ResponseWriter) *wire.Refusal {
	limits := wire.Limits{MaxBytes: x.wh.MaxBodyBytes, MaxInFlight: x.wh.MaxBytesInFlight, MaxDecoded: x.wh.MaxDecodedBytes}
	refusal := x.wh.intake.Read(&x.body, w, x.post, limits, x.received)
	if refusal == nil {
		refusal = wire.Scan(&x.body, (*exchange).decode, x)
	} else if refusal.OverLimit {
		x.review, _ = wire.DecodeReview(x.body.Head(), nil) // cut short, but it may have the uid
	}
	if refusal != nil {
		return refusal
	}
	x.chain, x.noChain = x.matchChain(x.chainBacking[:0])
	if refusal := x.makeRoom(); refusal != nil {
		return refusal
	}
	x.body.GiveBackWhenGone(x.post, x.received)
	x.object = patch.NewDocument(x.review.Request.Object.Raw)
	x.decoded.seed(x.review)
	x.notes = &notes{logs: x.endpoint}
	if !x.deadline.IsZero() {
		if x.body.Waited {
			x.deadline = x.body.Deadline
		}
		allowed := x.deadline.Sub(x.received)
		x.notes.trialsEnd = x.received.Add(allowed / 2)
		x.notes.rehearsalsEnd = x.received.Add(allowed / 4 * 3)
	}
	return nil
}

func (x *exchange) decode() (refusal *wire.Refusal) {
	x.review, refusal = wire.DecodeReview(x.body.Bytes, x)
	return refusal
}

// decide runs the middleware and the chain. It releases the body, so that a slow
// reader of the answer holds nobody up.
func (x *exchange) decide() reply {
	defer x.body.Release()
	ctx, cancel := wire.WithDeadline(x.post.Context(), x.deadline)
	defer cancel()
	v := x.runMiddleware(ctx)
	x.log(v)
	return x.replyTo(v)
}

// copyRequest returns the request with the given object, for user code to keep.
func (x *exchange) copyRequest(object []byte) *admissionv1.AdmissionRequest {
	request := *x.review.Request
	request.Object.Raw = object
	return request.DeepCopy()
}
