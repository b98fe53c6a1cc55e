package server

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/pkg/errors"
)

type retiresAt struct{}

// withRetirement varies the age, so that connections do not all end together.
func withRetirement(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, retiresAt{}, time.Now().Add(connectionAge+rand.N(connectionAge/3)))
}

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	// Closing an idle connection races with the API server's next use of it.
	// Closing one along with an answer does not.
	if s.draining.Load() || time.Now().After(r.Context().Value(retiresAt{}).(time.Time)) {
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

func (s *Server) ready(r *http.Request) error {
	if s.draining.Load() {
		return errors.New("the server is stopping")
	}
	if s.Ready == nil {
		return nil
	}
	return s.Ready(r)
}

func answerProbe(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
