package wire

import (
	"net/http"
	"strings"
	"time"
)

// Deadline returns when work on r should stop: a quarter of its ?timeout= early,
// one second at most, since the API server rounds that timeout up and the answer
// has yet to travel. It is zero if r has no valid timeout.
func Deadline(r *http.Request, received time.Time) time.Time {
	text, alone := strings.CutPrefix(r.URL.RawQuery, "timeout=")
	if r.URL.RawQuery != "" && (!alone || strings.ContainsAny(text, "&%")) {
		text = r.URL.Query().Get("timeout")
	}
	if text == "" {
		return time.Time{}
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 {
		return time.Time{}
	}
	return received.Add(timeout - min(timeout/4, time.Second))
}
