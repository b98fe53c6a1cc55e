package server

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

type retiresAt struct{}

// withRetirement varies the age of a connection, so that connections do not all end together.
func withRetirement(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, retiresAt{}, time.Now().Add(connectionAge+rand.N(connectionAge/3)))
}

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	// Closing an idle connection races with the API server's next use of it.
	// Closing one along with an answer does not.
	retired := time.Now().After(r.Context().Value(retiresAt{}).(time.Time))
	if retired || s.draining.Load() || s.unready.Load() {
		w.Header().Set("Connection", "close")
	}
	if s.opsListener == nil && (r.URL.Path == "/healthz" || r.URL.Path == "/readyz") {
		s.serveOps(w, r)
		return
	}
	s.Handler.ServeHTTP(w, r)
}

func (s *Server) serveOps(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case path == "/metrics" && s.Metrics != nil:
		s.Metrics.ServeHTTP(w, r)
	case path == "/healthz":
		answerProbe(w, nil)
	case path == "/readyz":
		answerProbe(w, s.ready(r))
	default:
		http.NotFound(w, r)
	}
}
