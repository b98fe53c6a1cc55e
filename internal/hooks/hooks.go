// Package hooks holds lists of callbacks that may grow while they are in use.
package hooks

import (
	"slices"
	"sync/atomic"
)

// A List is safe for concurrent use. The zero value is empty.
type List[T any] struct{ items atomic.Pointer[[]T] }

// All returns the items in order. The caller must not change them.
func (l *List[T]) All() []T { return deref(l.items.Load()) }

// Add appends items.
func (l *List[T]) Add(items ...T) { l.surround(nil, items) }

// Prepend puts items before all others.
func (l *List[T]) Prepend(items ...T) { l.surround(items, nil) }

func (l *List[T]) surround(before, after []T) {
	for {
		old := l.items.Load()
		if l.items.CompareAndSwap(old, new(slices.Concat(before, deref(old), after))) {
			return
		}
	}
}

func deref[T any](items *[]T) []T {
	if items == nil {
		return nil
	}
	return *items
}
