// Package perreview holds what belongs to one review, and not to one of its handlers.
// It travels in the review's context.
package perreview

import (
	"context"
	"sync"
)

// A Store has the values of one review. Its zero value is empty. It is safe for concurrent use.
type Store struct {
	mu     sync.Mutex
	values map[any]any
}

type storeKey struct{}

// With returns a context that carries s.
func With(ctx context.Context, s *Store) context.Context {
	if storeIn(ctx) == s {
		return ctx
	}
	return context.WithValue(ctx, storeKey{}, s)
}

func storeIn(ctx context.Context) *Store {
	s, _ := ctx.Value(storeKey{}).(*Store)
	return s
}

// Value returns the review's T for key, which is zero at first. Outside a review, each call
// returns a new one. Handlers may run at once, so T has to guard itself.
func Value[T any](ctx context.Context, key any) *T {
	s := storeIn(ctx)
	if s == nil {
		return new(T)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, ok := s.values[key]; ok {
		return value.(*T)
	}
	if s.values == nil {
		s.values = map[any]any{}
	}
	value := new(T)
	s.values[key] = value
	return value
}
