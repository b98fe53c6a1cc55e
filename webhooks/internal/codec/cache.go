package codec

import (
	"reflect"
	"sync"
)

// A TypeCache holds one value for each type. Its zero value is ready, and safe for concurrent use.
type TypeCache[V any] struct{ values sync.Map }

// Get returns the value for t, which it has build make the first time. Two
// goroutines may both call build, but they get the same value.
func (c *TypeCache[V]) Get(t reflect.Type, build func(reflect.Type) V) V {
	v, ok := c.values.Load(t)
	if !ok {
		v, _ = c.values.LoadOrStore(t, build(t))
	}
	return v.(V)
}
