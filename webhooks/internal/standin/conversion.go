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

const conversionReview = `{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1",` +
	`"request":{"uid":"1","desiredAPIVersion":%s,"objects":[%s]}}`

// Convert has the conversion handler h convert object to apiVersion, in memory.
func Convert(ctx context.Context, h http.Handler, object []byte, apiVersion string) (map[string]any, error) {
	body := fmt.Appendf(nil, conversionReview, codec.AppendString(nil, apiVersion), object)
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/convert?timeout=30s", bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, request)
	var review struct {
		Response struct {
			Result           metav1.Status    `json:"result"`
			ConvertedObjects []map[string]any `json:"convertedObjects"`
		} `json:"response"`
	}
	err := utiljson.Unmarshal(answer.Body.Bytes(), &review)
	response := review.Response
	if err != nil || response.Result.Status != metav1.StatusSuccess || len(response.ConvertedObjects) != 1 {
		return nil, errors.Errorf("got HTTP %d: %.2000s", answer.Code, answer.Body)
	}
	return response.ConvertedObjects[0], nil
}
