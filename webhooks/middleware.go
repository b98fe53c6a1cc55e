package webhooks

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/webhooks/internal/perreview"
)

// Middleware runs around the chain of every review. next runs the rest, once,
// with the context that it is given, and says how that went.
//
// Middleware denies or fails a review by returning an error, as a typed handler
// does. It cannot allow one: a denial from next is final, nil leaves the result
// of next as it is, and if it returns nil without calling next, next runs then.
type Middleware func(ctx context.Context, call *Call, next func(context.Context) Result) error

// A Call is a review as [Middleware] sees it. Changing it changes nothing.
type Call struct {
	Path     string
	Header   http.Header
	Received time.Time // before the body was read

	UID             types.UID
	Operation       admissionv1.Operation
	Kind            metav1.GroupVersionKind
	Resource        metav1.GroupVersionResource
	SubResource     string
	Namespace, Name string
	DryRun          bool // as [Request.IsDryRun] reports it

	mu       sync.Mutex
	exchange *exchange // nil once the body is reused
}

// Request returns a copy of the whole request as it arrived, with its user and
// its objects. Once the review is answered it returns nil.
func (c *Call) Request() *admissionv1.AdmissionRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.exchange == nil {
		return nil
	}
	return c.exchange.review.Request.DeepCopy()
}

// Use adds middleware for all paths. The first to be added is the outermost.
func (wh *WebHook) Use(middleware ...Middleware) {
	wh.addMiddleware("Use", nil, middleware)
}

// UseOutermost is Use for middleware that has to see how each review ends: it goes
// around what was added before.
func (wh *WebHook) UseOutermost(middleware ...Middleware) {
	wh.addMiddleware("UseOutermost", middleware, nil)
}

func (wh *WebHook) addMiddleware(method string, outer, inner []Middleware) {
	wh.mu.Lock()
	defer wh.mu.Unlock()
	all := slices.Concat(outer, wh.middleware, inner)
	if slices.ContainsFunc(all, func(m Middleware) bool { return m == nil }) {
		panic(mistake("%s: the middleware is nil; pass a function", method))
	}
	wh.middleware = all
}

// OnMalformed has observe told of each request to a registered path that cannot
// be read as a review, and so reaches no middleware. The code is 400, 413 or
// 415, or 429 for a large review whose turn never came.
func (wh *WebHook) OnMalformed(observe func(path string, code int)) {
	if observe == nil {
		panic(mistake("OnMalformed: the observer is nil; pass a function"))
	}
	wh.mu.Lock()
	defer wh.mu.Unlock()
	wh.onMalformed = append(wh.onMalformed, observe)
}

func (x *exchange) runMiddleware(ctx context.Context) verdict {
	ctx = perreview.With(ctx, &x.notes.store)
	x.wh.mu.RLock()
	middleware := x.wh.middleware
	x.wh.mu.RUnlock()
	if len(middleware) == 0 {
		return x.runChain(ctx)
	}
	request := x.review.Request
	call := &Call{
		Path:        x.path,
		Header:      x.post.Header,
		Received:    x.received,
		UID:         request.UID,
		Operation:   request.Operation,
		Kind:        request.Kind,
		Resource:    request.Resource,
		SubResource: request.SubResource,
		Namespace:   request.Namespace,
		Name:        request.Name,
		DryRun:      isDryRun(request),
		exchange:    x,
	}
	defer func() {
		call.mu.Lock()
		defer call.mu.Unlock()
		call.exchange = nil
	}()
	return x.runLayers(ctx, call, middleware)
}

// A layer is the part of a review inside one middleware.
type layer struct {
	once    sync.Once
	verdict verdict
	result  Result
}

func (x *exchange) runLayers(ctx context.Context, call *Call, middleware []Middleware) verdict {
	if len(middleware) == 0 {
		return x.runChain(ctx)
	}
	var inner layer
	next := func(ctx context.Context) Result {
		inner.once.Do(func() {
			ctx := perreview.With(ctx, &x.notes.store) // in case it does not derive from the review's
			inner.verdict = x.runLayers(ctx, call, middleware[1:])
			inner.result = x.resultOf(inner.verdict)
		})
		return inner.result
	}
	own := func() (v verdict) {
		defer recoverAsFailure(&v)
		return x.judge(ctx, middleware[0](ctx, call, next), forbidden)
	}()
	own = x.unlessCrowdedOut(own)
	if own.denial == nil && own.failure == nil {
		next(ctx)
		return inner.verdict
	}
	// This waits for a next that is still running, and rules out a later one.
	inner.once.Do(func() { inner.result = x.resultOf(own) })
	if inner.verdict.denial != nil || inner.verdict.failure != nil && own.failure != nil {
		x.noteOverruled(own, inner.verdict.failure)
		return inner.verdict
	}
	x.noteOverruled(inner.verdict, own.failure)
	own.unmatched = inner.verdict.unmatched
	return own
}
