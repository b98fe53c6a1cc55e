package simulate

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// An answer is what one path said.
type answer struct {
	response  admissionv1.AdmissionResponse
	report    scope.Report
	unmatched bool
	failure   string
}

// A transport calls a handler in memory, and leaves its answer in the run. The
// plugins write every denial and failure to klog, so they are told that all is allowed.
type transport struct{ handler http.Handler }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	answered := make(chan answer, 1)
	go func() { answered <- t.call(r, body) }()
	var a answer
	select {
	case a = <-answered:
	case <-r.Context().Done():
		a.failure = "the webhook did not answer in time"
	}
	runOf(r.Context()).answer = &a

	allowed := admissionv1.AdmissionResponse{UID: a.response.UID, Allowed: true, Patch: a.response.Patch, PatchType: a.response.PatchType}
	if a.failure != "" {
		review, _ := wire.DecodeReview(body, nil) // the plugin has made it
		allowed.UID = review.Request.UID
	}
	w := httptest.NewRecorder()
	wire.WriteResponse(w, admissionv1.SchemeGroupVersion.String(), &allowed)
	return w.Result(), nil
}

func (t transport) call(r *http.Request, body []byte) (a answer) {
	reports := make(chan scope.Report, 2) // a denial at the deadline is followed by the chain's own
	r = r.WithContext(scope.WithReport(r.Context(), func(report scope.Report) { reports <- report }))
	r.Body = io.NopCloser(bytes.NewReader(body))
	w := httptest.NewRecorder()
	t.handler.ServeHTTP(w, r)
	var review admissionv1.AdmissionReview
	if w.Code != http.StatusOK || codec.Unmarshal(w.Body.Bytes(), &review) != nil || review.Response == nil {
		return answer{failure: cmp.Or(strings.TrimSpace(w.Body.String()), fmt.Sprint("HTTP ", w.Code))}
	}
	if len(reports) > 0 {
		a.report = <-reports
	}
	a.response, a.unmatched = *review.Response, w.Header().Get(wire.UnmatchedHeader) != ""
	return a
}
