// Package conversion serves the conversion webhook of custom resources.
//
// Each kind has one hub version. [Add] links another version to it with two plain
// functions, and the [Handler] then converts between any two versions of the kind.
// [AddTypes] does the same for types that are known only at run time.
//
// # Files
//
// link.go registers versions. serve.go answers a review, which review.go reads.
// object.go converts one object of it, in one or two calls of the user's functions
// (hop.go). metadata.go works out what such a function did to labels and
// annotations, and editable.go applies and checks those edits.
package conversion

import (
	"sync"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A Handler answers ConversionReviews, v1 and v1beta1, for any number of kinds.
// The zero value is ready. Set its fields before it serves; [Add] is safe at any time.
type Handler struct {
	// Logger never gets an object. Nil means [logrus.StandardLogger].
	Logger logrus.FieldLogger
	// MaxBodyBytes limits the size of a review. Zero means 32 MiB.
	MaxBodyBytes int64
	// MaxDecodedBytes limits the memory that one object may take as its Go type. Zero means 64 MiB.
	MaxDecodedBytes int64
	// MaxBytesInFlight limits the total size of the reviews over 256 KiB that run
	// at once; further ones wait their turn. Zero means 16 MiB.
	MaxBytesInFlight int64

	mu        sync.RWMutex
	versions  versions
	observers []func(Event)

	intake     wire.Intake
	failureLog diag.Throttle
}

// An Event is one object's conversion, or a review that failed before any.
type Event struct {
	// Kind, From and To hold only what [Add] was given, and are empty otherwise.
	Kind     schema.GroupKind
	From, To string
	// Err is nil for a success.
	Err error
}

// Observe adds a function that is called for every conversion, while the review waits.
func (h *Handler) Observe(observe func(Event)) {
	if observe == nil {
		panic("conversion: Observe: the observer is nil; pass a function")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.observers = append(h.observers, observe)
}

func (h *Handler) newReview(body *wire.Body) *review {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return &review{body: body, known: h.versions, observers: h.observers}
}
