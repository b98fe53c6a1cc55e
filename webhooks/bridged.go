package webhooks

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/bridge"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// newBridgedStep returns the step for the handler that describe stands for. The
// route takes every resource, so that checkKind sees all that reaches the path.
// Package manifest derives its rule from the Kind.
func newBridgedStep(r Route, describe func(context.Context, *Request[bridge.Handler]) error) *step {
	var h bridge.Handler
	_ = describe(context.Background(), &Request[bridge.Handler]{New: &h}) // it cannot fail
	r.Kind, r.Resource = h.Kind.GroupKind(), schema.GroupVersionResource{Group: Any, Version: h.Kind.Version, Resource: Any + "/" + Any}
	s := &step{route: r.clone(), objectType: codec.TypeOf(h.Type)}
	s.call = func(ctx context.Context, in bridge.Input) (any, error) {
		if err := h.Call(ctx, in); err != nil || !s.mutates {
			return nil, err
		}
		return in.New, nil
	}
	return s
}
