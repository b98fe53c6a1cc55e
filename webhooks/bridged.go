package webhooks

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/bridge"
	"github.com/hookmux/hookmux/internal/codec"
)

// newBridgedStep returns the step for the handler that describe stands for. The
// route takes every resource, so that checkKind sees all that reaches the path.
// Package manifest derives its rule from the Kind.
func newBridgedStep(r Route, describe func(context.Context, *Request[bridge.Handler]) error) *step {
	var h bridge.Handler
	_ = describe(context.Background(), &Request[bridge.Handler]{New: &h}) // it cannot fail
	r.Kind, r.Resource = h.Kind.GroupKind(), schema.GroupVersionResource{Group: Any, Version: Any, Resource: Any + "/" + Any}
	objectType := *codec.TypeOf(h.Type)
	objectType.Identity.GroupVersionKind = h.Kind // the scheme knows better than the type's name
	s := &step{route: r.clone(), objectType: &objectType}
	s.call = func(ctx context.Context, in typedInput) (any, error) {
		if err := h.Call(ctx, in); err != nil || !s.mutates {
			return nil, err
		}
		return in.New, nil
	}
	return s
}
