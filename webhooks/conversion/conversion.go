// Package conversion serves the conversion webhook of custom resources:
//
//	hub := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Widget"}
//	converter := &conversion.Handler{}
//	conversion.Add(converter, hub, "v1",
//		func(_ context.Context, in *V1, out *V2) error { out.Spec.Replicas = in.Spec.Size; return nil },
//		func(_ context.Context, in *V2, out *V1) error { out.Spec.Size = in.Spec.Replicas; return nil })
//	mux.Handle("/convert", converter)
//
// Each kind has one hub version. [Add] links another version to it with two plain
// functions, and the [Handler] then converts between any two versions of the kind.
// [AddTypes] does the same for types that are known only at run time.
package conversion

import (
	"sync"

	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/converted"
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

	mu       sync.RWMutex
	versions versions
	observers

	intake     wire.Intake
	failureLog diag.Throttle
}

// The alias keeps the embedded field unexported.
type observers = converted.Observers

func (h *Handler) newReview(body *wire.Body) *review {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return &review{body: body, known: h.versions, observers: converted.ObserversOf(&h.observers)}
}
