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

// setNew gives r.New the content of object. It assigns only the fields that differ, since
// the mutator around a wrapper may hold pointers into the others.
func (r *Request[T]) setNew(object *T) {
	isValidator := r.scope.notes != nil && !r.scope.mutates
	switch {
	case isValidator || object == nil:
	case r.New == nil:
		r.New = object
	default:
		assignDifferences(reflect.ValueOf(r.New).Elem(), reflect.ValueOf(object).Elem())
	}
}

func assignDifferences(target, source reflect.Value) {
	if reflect.DeepEqual(target.Interface(), source.Interface()) {
		return
	}
	if !hasOnlyExportedFields(target.Type()) {
		target.Set(source)
		return
	}
	for i := range target.NumField() {
		assignDifferences(target.Field(i), source.Field(i))
	}
}

func hasOnlyExportedFields(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if !f.IsExported() {
			return false
		}
	}
	return true
}
