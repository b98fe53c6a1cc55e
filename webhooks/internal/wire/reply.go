package wire

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

const contentTypeJSON = "application/json"

// UnmatchedHeader marks the answer to a review that no handler matched, for tests.
const UnmatchedHeader = "Hookmux-Unmatched"

// A Refusal says why a request cannot be read. Its message quotes no object.
type Refusal struct {
	Code    int
	Message string
	// OverLimit marks a request that may be well formed, but is refused for its size or its time.
	OverLimit bool
}

func refuse(code int, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func overLimit(code int, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...), OverLimit: true}
}

// Malformed returns a refusal with HTTP status 400.
func Malformed(format string, args ...any) *Refusal {
	return refuse(http.StatusBadRequest, format, args...)
}

// Status returns the refusal as an API status.
func (r *Refusal) Status() *metav1.Status {
	status := &metav1.Status{Status: metav1.StatusFailure, Code: int32(r.Code), Reason: metav1.StatusReasonBadRequest, Message: r.Message}
	switch r.Code {
	case http.StatusNotFound:
		status.Reason = metav1.StatusReasonNotFound
	case http.StatusRequestEntityTooLarge:
		status.Reason = metav1.StatusReasonRequestEntityTooLarge
	case http.StatusUnsupportedMediaType:
		status.Reason = metav1.StatusReasonUnsupportedMediaType
	case http.StatusTooManyRequests:
		status.Reason = metav1.StatusReasonTooManyRequests
		status.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	}
	return status
}

// Write answers with a JSON Status: with a 400 or 413 the API server passes on
// no other text.
func (r *Refusal) Write(w http.ResponseWriter) {
	status := r.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	body, _ := codec.Marshal(status) // strings and a number
	WriteJSON(w, r.Code, body)
}

// WriteJSON answers with body.
func WriteJSON(w http.ResponseWriter, code int, body []byte) {
	values := []string{contentTypeJSON, strconv.Itoa(len(body))}
	header := w.Header()
	header["Content-Type"] = values[:1:1]
	header["Content-Length"] = values[1:]
	w.WriteHeader(code)
	_, _ = w.Write(body) // the caller has gone, and reports that itself
}

// WriteNoHandler answers a call to a path that is not served. Of a plain 404, the API
// server would tell the requester only that some resource was not found.
func WriteNoHandler(w http.ResponseWriter, path string) {
	const message = "no handler is registered at the path %.256q: register one, or correct the webhook configuration"
	refuse(http.StatusNotFound, message, path).Write(w)
}

// WriteFailure answers with HTTP 500 and one line, which the API server shows.
func WriteFailure(w http.ResponseWriter, message string) {
	http.Error(w, OneLine(message), http.StatusInternalServerError)
}

// OneLine returns text as valid UTF-8 with a space for each control character.
func OneLine(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}
