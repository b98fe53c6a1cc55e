package standin

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Convert has the conversion handler h convert object to apiVersion, in memory.
func Convert(ctx context.Context, h http.Handler, object []byte, apiVersion string) (map[string]any, error) {
	body := fmt.Appendf(nil, `{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{"uid":"1","desiredAPIVersion":%s,"objects":[%s]}}`,
		codec.AppendString(nil, apiVersion), object)
	request, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, "/convert?timeout=30s", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	h.ServeHTTP(answer, request)
	var review struct {
		Response struct {
			Result           metav1.Status    `json:"result"`
			ConvertedObjects []map[string]any `json:"convertedObjects"`
		} `json:"response"`
	}
	err := utiljson.Unmarshal(answer.Body.Bytes(), &review)
	if r := review.Response; err != nil || r.Result.Status != metav1.StatusSuccess || len(r.ConvertedObjects) != 1 {
		return nil, errors.Errorf("got HTTP %d: %.2000s", answer.Code, answer.Body)
	}
	return review.Response.ConvertedObjects[0], nil
}
