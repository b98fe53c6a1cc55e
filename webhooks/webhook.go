package webhooks

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A WebHook routes admission reviews to chains of handlers, on an
// [http.ServeMux]. Set its fields before it serves; its methods are safe for
// concurrent use, also while it serves. The zero value has a mux of its own.
//
// # Chains
//
// Each path has one chain. The handlers that match a request as it arrived run in the
// order of their registration, each seeing the object with all earlier patches applied,
// until one denies or fails. The answer carries one patch that does all of it. With
// [Policy.ReportAll], every validator runs. A request that no handler matches is allowed,
// unless that would let a configured check go unperformed: see [Unmatched].
//
// # Denials and failures
//
// An error from a handler is a denial, which stands under every failurePolicy. It is
// sent with HTTP 200, in a status that the WebHook completes, since the API server takes
// a malformed denial for a failure. Field errors give 422 Invalid, and beside other errors
// the first of those gives the code. Invalid, Forbidden and BadRequest API errors pass
// through; see [Deny] for the rest. Any other error gives 403 from a typed handler or
// from middleware, and 500 InternalError from a [Handler].
//
// A failure means that the webhook could not decide. It is answered with HTTP 500, and
// the API server applies the failurePolicy. An error marked by [Failure] is one, as are
// a panic, a patch that does not apply, and the error of the handler's context.
//
// # Time
//
// A handler's context ends a quarter of the request's ?timeout= early, and one second
// early at most. A timeout over 30 seconds counts as 30. A verdict that comes late
// still stands, but a requester must not gain from taking time away:
//
//   - A review that had to wait for its turn is denied with 429 once three quarters of its
//     timeout are up, whatever its handler is doing.
//   - If a handler runs out of a timeout that is below [Policy.Timeout], as under kubectl
//     --request-timeout=1s, the failure is held back until the API server has given up.
//
// # Requests that are no reviews
//
// Reviews may be v1 or v1beta1. Keys are case sensitive, and unknown keys are ignored. One
// that is written by hand needs no apiVersion, kind, uid or Content-Type, and may use
// any HTTP method. Anything else gets a Status with the cause: 415 for another
// Content-Type, 404 for a path with no handler, and otherwise 400. A review that reaches
// a limit ahead of its uid cannot be denied, and gets that limit's code in the same way.
type WebHook struct {
	// Logger gets the identity and outcome of reviews, and never an object, a
	// patch or the text of a denial. Nil means [logrus.StandardLogger].
	Logger logrus.FieldLogger

	// MaxBodyBytes limits the size of a review. Zero means 32 MiB, which covers
	// an update of any object that etcd stores by default.
	MaxBodyBytes int64

	// MaxDecodedBytes limits the memory that one object may take as a handler's type,
	// estimated from its numbers of JSON values and levels. An object past it is denied.
	// Text does not count, and each object in a list counts as one and a half times the
	// type's widest list item.
	//
	// Zero means 64 MiB, which is room for a Pod with 70,000 environment variables, a CRD of
	// 1.4 MB with no descriptions, or a status of 27,000 entries beside a list of Job templates.
	MaxDecodedBytes int64

	// MaxBytesInFlight limits the total size of the reviews over 256 KiB that run
	// at once, and four times as much limits the reviews that decode to over 1 MiB.
	// Further ones wait their turn, and are denied if their time runs out. Zero
	// means 16 MiB.
	//
	// Once its caller has gone, such a review starts no further handler. It gives its
	// turn back as soon as it is not decoding, even if its handler never returns.
	MaxBytesInFlight int64

	muxOnce sync.Once
	mux     *http.ServeMux

	mu           sync.RWMutex
	endpoints    map[string]*endpoint
	changed      chan struct{}
	middleware   []Middleware
	onMalformed  []func(path string, code int)
	dependencies []mounts.Dependency

	exceptions atomic.Pointer[mounts.Exceptions]
	attached   sync.Map // what the library's other packages keep for this WebHook

	intake                     wire.Intake
	unmatchedLog, malformedLog diag.Throttle
}

// A Handler decides on a review whose objects are raw JSON. It gets a copy of
// its own, with a Response that allows. To deny, it returns an error or sets
// Response.Allowed to false; to mutate, it sets Response.Patch.
//
// Of the review that it returns, only Allowed, Result, Patch, Warnings and
// AuditAnnotations are read.
//
// [Mutate] spares a handler the decoding and the patch, but writes only the edits. Before
// you move a Handler that diffs the marshalled object to it, see [Route.WriteGoForm].
type Handler func(review admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error)

// NewWebHook returns a WebHook that mounts its paths on mux, beside whatever is
// there already. With a nil mux it has one of its own.
func NewWebHook(mux *http.ServeMux) *WebHook {
	return &WebHook{mux: mux}
}

// AddHandler appends h to the chain at path, for one operation on one kind, in
// every version and subresource. The group, the kind and op may each be [Any].
//
// It panics on a mistake, such as a nil h or a path that the mux already serves.
func (wh *WebHook) AddHandler(path string, gk schema.GroupKind, op admissionv1.Operation, h Handler) {
	if h == nil {
		panic(mistake("AddHandler on %q: the handler is nil; pass a function", path))
	}
	if gk.Kind == "" {
		panic(mistake(`AddHandler on %q: the kind is empty; name one, such as "Pod", or use webhooks.Any`, path))
	}
	wh.register(&step{route: Route{Path: path, Kind: gk, Operations: []admissionv1.Operation{op}}, handler: h}, "")
}

// ServeHTTP serves the mux, with all its routes. A review for a path that the mux
// lacks is answered in a form whose text, with the path, reaches the requester.
func (wh *WebHook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && wh.mountedAt(r.URL.Path) == nil && !wh.muxKnows(r) {
		wire.WriteNoHandler(w, r.URL.Path)
		return
	}
	wh.serveMux().ServeHTTP(w, r)
}

// muxKnows reports whether the mux has a pattern for a POST, or for a GET of the same URL.
func (wh *WebHook) muxKnows(post *http.Request) bool {
	get := *post
	get.Method = http.MethodGet
	_, forPost := wh.serveMux().Handler(post)
	_, forGet := wh.serveMux().Handler(&get)
	return forPost != "" || forGet != ""
}

// ReviewsOnly returns a handler for the webhook's own paths, present and future,
// and nothing else that is on the mux.
func (wh *WebHook) ReviewsOnly() http.Handler { return sharedMux{wh} }

func (wh *WebHook) serveMux() *http.ServeMux {
	wh.muxOnce.Do(func() {
		if wh.mux == nil {
			wh.mux = http.NewServeMux()
		}
	})
	return wh.mux
}
