package server

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/pkg/errors"
)

// readinessPeriod is how often the server asks Ready for itself.
const readinessPeriod = time.Second

// ready is the answer to a readiness probe.
func (s *Server) ready(r *http.Request) error {
	if s.draining.Load() {
		return errors.New("the server is stopping")
	}
	if s.Ready == nil {
		return nil
	}
	err := s.Ready(r)
	s.unready.Store(err != nil)
	return err
}

// followReadiness ends the webhook's connections while Ready fails, until ctx ends.
// Withdrawing an endpoint stops only new connections: the API server would go on
// calling an unready replica on those that it has.
//
// It does not wait for a probe, since the kubelet may be asking another port.
func (s *Server) followReadiness(ctx context.Context, webhook *http.Server, spares *spares) {
	probe := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/readyz"}, Header: http.Header{}}
	var unreadySince time.Time // zero while it is ready
	for {
		if s.ready(probe.WithContext(ctx)) == nil {
			unreadySince = time.Time{}
		} else if unreadySince.IsZero() {
			unreadySince = time.Now()
		}
		// As in draining, busy connections end with an answer, and idle ones after the delay.
		closesIdle := !unreadySince.IsZero() && time.Since(unreadySince) >= s.drainDelay()
		webhook.SetKeepAlivesEnabled(!closesIdle)
		if closesIdle {
			spares.closeOlder(readinessPeriod) // a younger one is about to get its request
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(readinessPeriod):
		}
	}
}

func answerProbe(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
