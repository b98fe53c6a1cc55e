package webhooks

import (
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// deepCopy returns a request that a wrapper's function can edit, with no effect on r.
func (r *Request[T]) deepCopy() *Request[T] {
	copied := new(*r)
	copied.AdmissionRequest = r.DeepCopy()
	copied.New = r.copyObject(r.New)
	copied.Old = r.copyObject(r.Old)
	return copied
}

func (r *Request[T]) copyObject(object *T) *T {
	if object == nil {
		return nil
	}
	if held, ok := any(object).(*runtime.Object); ok && *held != nil { // from a KindHandler
		copied := r.scope.copyPointer(*held).(T)
		return &copied
	}
	return r.scope.copyPointer(object).(*T)
}

// copyPointer goes through JSON for what package clone would have to share, such
// as an int that a mutator has put into a map[string]any. A validator can do with
// sharing, and its type need not be able to encode itself.
func (s scope) copyPointer(pointer any) any {
	copied, whole := clone.Of(pointer)
	if whole || !s.mutates {
		return copied
	}
	encoded, err := json.Marshal(pointer)
	if err != nil {
		return copied // the patch cannot be built either, which is reported
	}
	decoded, err := codec.TypeOf(reflect.TypeOf(pointer).Elem()).Decode(encoded)
	if err != nil {
		return copied
	}
	return decoded
}
