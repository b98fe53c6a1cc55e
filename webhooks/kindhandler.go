package webhooks

import (
	"context"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A KindHandler is a validator or a mutator for a Go type that is known only at
// run time, from a scheme, say. With a type that you can name, use [Validate] or [Mutate].
//
// It is matched by kind, in any subresource, so a path can have handlers for many kinds.
// A review for one of its operations is denied with 400 if it holds a kind that no route of
// the path has ever taken, such as a Scale. So is its own kind in another version, unless a
// typed handler names that version. Package manifest finds the resource through a RESTMapper.
type KindHandler struct {
	Path string
	// Type is Validating or Mutating.
	Type       Type
	Kind       schema.GroupVersionKind
	Operations []admissionv1.Operation
	// Object points to a value of the kind's Go type. Only its type is used.
	Object runtime.Object
	// Handle finds pointers of that type in *r.New and *r.Old. It can be wrapped as any typed handler can.
	Handle func(ctx context.Context, r *Request[runtime.Object]) error

	// WriteGoForm is as in [Route].
	WriteGoForm bool
}

// AddKindHandler appends h to the chain of its path. remove takes it out again.
// AddKindHandler panics on a mistake, as [Validate] and [Mutate] do.
func (wh *WebHook) AddKindHandler(h KindHandler) (remove func()) {
	pointerType := reflect.TypeOf(h.Object)
	switch {
	case h.Handle == nil:
		panic(mistake("the handler for %q is nil; pass a function", h.Path))
	case h.Type != Validating && h.Type != Mutating:
		panic(mistake("the handler for %q has the type %q; use webhooks.Validating or webhooks.Mutating",
			h.Path, h.Type))
	case h.Kind.Kind == "" || h.Kind.Version == "" || h.Kind.Kind == Any || h.Kind.Version == Any || h.Kind.Group == Any:
		panic(mistake("the handler for %q is for no one kind and version; name both in its Kind", h.Path))
	case pointerType == nil || pointerType.Kind() != reflect.Pointer:
		panic(mistake("the handler for %q has the Object %T; pass a pointer, such as &corev1.Pod{}", h.Path, h.Object))
	}
	route := Route{
		Path:       h.Path,
		Kind:       h.Kind.GroupKind(),
		Resource:   schema.GroupVersionResource{Group: Any, Version: h.Kind.Version, Resource: Any + "/" + Any},
		Operations: h.Operations,
	}
	s := &step{route: route.clone(), objectType: codec.TypeOf(pointerType.Elem()), goForm: h.WriteGoForm}
	s.call = func(ctx context.Context, in input) (any, error) {
		r := newRequest(in, heldObject(in.new), heldObject(in.old))
		err := h.Handle(ctx, r)
		if r.New == nil || reflect.TypeOf(*r.New) != pointerType || reflect.ValueOf(*r.New).IsNil() {
			return nil, err
		}
		return *r.New, err
	}
	return wh.registerTyped(s, h.Type)
}

func heldObject(pointer any) *runtime.Object {
	if pointer == nil {
		return nil
	}
	return new(pointer.(runtime.Object))
}
