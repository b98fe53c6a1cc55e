package webhooks_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestACatchAllGetsAPathOnlyWhileItIsNotRerouted(t *testing.T) {
	var calls int
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) { calls++ })
	wh := webhooks.NewWebHook(mux)
	wh.AddHandler(path, podKind, create, returning(errors.New("checked")))
	rerouteOld(wh, "/old")
	wantEqual(t, calls, 0)
	webhooktest.Send(t, wh, "/old", createPod()).WantDenied("checked")

	rerouteOld(wh)
	postFrom(wh, "/old", bytes.NewReader(bodyOf(t, createPod())))
	wantEqual(t, calls, 1)
}

func TestReviewsOnlyNamesAPathThatHasNoHandler(t *testing.T) {
	w := httptest.NewRecorder()
	newWebHook().ReviewsOnly().ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/misspelt", nil))
	if body := w.Body.String(); w.Code != http.StatusNotFound || !strings.Contains(body, "/misspelt") {
		t.Errorf("got %d %s", w.Code, body)
	}
}
