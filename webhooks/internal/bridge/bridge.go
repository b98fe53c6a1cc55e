// Package bridge carries functions whose Go types are known only at run time, from
// a scheme, through the generic functions that register them.
//
// A function on a type of this package is not a handler. It is called once, when
// it is registered, and fills its argument in with the real one.
package bridge

import (
	"context"
	"reflect"
)

// A Conversion is one direction between a hub and a spoke.
type Conversion struct {
	From, To reflect.Type
	// Call gets pointers to those types.
	Call func(ctx context.Context, from, to any) error
}

// Describe is the function that stands for c in conversion.Add.
func (c Conversion) Describe(_ context.Context, _, out *Conversion) error {
	*out = c
	return nil
}

// ConversionOf returns the Conversion that fn is, or describes.
func ConversionOf[From, To any](fn func(context.Context, *From, *To) error) (c Conversion) {
	if describe, ok := any(fn).(func(context.Context, *Conversion, *Conversion) error); ok {
		_ = describe(context.Background(), nil, &c) // it cannot fail
		return c
	}
	return Conversion{reflect.TypeFor[From](), reflect.TypeFor[To](), func(ctx context.Context, from, to any) error {
		return fn(ctx, from.(*From), to.(*To))
	}}
}
