// Package drain lets a Reconciler outlast the Server that it works for. The two
// meet only in callbacks, so the Server describes itself in their contexts.
package drain

import "context"

type key struct{}

// A Server is one run of a server.
type Server struct {
	stopping context.Context
	stopped  chan struct{}
}

// Announce returns the context for the callbacks of a server that drains once
// ctx ends. That context never ends. The server calls stopped when it has drained.
func Announce(ctx context.Context) (_ context.Context, stopped func()) {
	s := &Server{ctx, make(chan struct{})}
	return context.WithValue(context.WithoutCancel(ctx), key{}, s), func() { close(s.stopped) }
}

// ServerOf returns the Server that ctx comes from, or nil.
func ServerOf(ctx context.Context) *Server {
	s, _ := ctx.Value(key{}).(*Server)
	return s
}

// Wait returns once s has drained, or at once if s is nil or was not told to stop.
func (s *Server) Wait() {
	if s != nil && s.stopping.Err() != nil {
		<-s.stopped
	}
}
