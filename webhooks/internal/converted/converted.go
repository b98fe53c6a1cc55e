// Package converted lets package metrics observe a conversion.Handler.
package converted

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Event is one object's conversion, or a review that failed before any.
type Event struct {
	// Kind, From and To hold only what was registered, and are empty otherwise.
	Kind     schema.GroupKind
	From, To string
	// Err is nil for a success.
	Err error
}

// Observers is embedded in a conversion.Handler, to which it adds no exported method.
type Observers struct {
	mu   sync.RWMutex
	list []func(Event)
}

func (o *Observers) embedded() *Observers { return o }

// A Handler is a *conversion.Handler.
type Handler interface{ embedded() *Observers }

// Observe adds a function that is called for every conversion, while the review waits.
func Observe(h Handler, observe func(Event)) {
	o := h.embedded()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.list = append(o.list, observe)
}

// ObserversOf returns the functions that have been added to h so far.
func ObserversOf(h Handler) []func(Event) {
	o := h.embedded()
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.list
}
