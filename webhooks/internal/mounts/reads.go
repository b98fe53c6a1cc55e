package mounts

import "context"

type readsKey struct{}

// ObserveReads returns a context in which observe is told of each look-up that more objects could
// have answered otherwise: a List, or a Get that finds nothing. Handlers may call it at once.
func ObserveReads(ctx context.Context, observe func(Dependency)) context.Context {
	return context.WithValue(ctx, readsKey{}, observe)
}

// NoteRead tells the observer of ctx, if there is one.
func NoteRead(ctx context.Context, d Dependency) {
	if observe, ok := ctx.Value(readsKey{}).(func(Dependency)); ok {
		observe(d)
	}
}
