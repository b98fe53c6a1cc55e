package wire

import (
	"context"
	"net/http"
	"strings"
	"time"
)

// maxTimeout is the longest that the API server waits for a webhook.
const maxTimeout = 30 * time.Second

// Timeout returns the ?timeout= of r, 30 seconds at most, or zero if it has no valid one.
func Timeout(r *http.Request) time.Duration {
	text, alone := strings.CutPrefix(r.URL.RawQuery, "timeout=")
	if r.URL.RawQuery != "" && (!alone || strings.ContainsAny(text, "&%")) {
		text = r.URL.Query().Get("timeout")
	}
	if text == "" {
		return 0
	}
	timeout, _ := time.ParseDuration(text) // zero after an error
	return min(max(timeout, 0), maxTimeout)
}

// Deadline returns when work on r should stop: a quarter of its timeout early,
// one second at most, since the API server rounds that timeout up and the answer
// has yet to travel. It is zero if r has no timeout.
func Deadline(r *http.Request, received time.Time) time.Time {
	timeout := Timeout(r)
	if timeout == 0 {
		return time.Time{}
	}
	return received.Add(timeout - min(timeout/4, time.Second))
}

// WithDeadline is context.WithDeadline, for which the zero time means none.
func WithDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline)
}

// HasCaller reports whether r came over a connection, unlike a review in a unit test.
func HasCaller(r *http.Request) bool { return r.Context().Value(http.ServerContextKey) != nil }
