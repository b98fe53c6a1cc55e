package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
)

type outcome string

const allowed, patched, denied, converted outcome = "allowed", "patched", "denied", "converted"

func newRequest(body []byte) *http.Request {
	r := httptest.NewRequest(http.MethodPost, path+"?timeout=10s", bytes.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	return r
}

// verify reports whether both sides come to the wanted outcome, and the same object.
func (j job) verify() error {
	ours, ourObject := j.answerOf(j.ours)
	peer, peerObject := j.answerOf(j.peer)
	if ours != j.want || peer != j.want || !reflect.DeepEqual(ourObject, peerObject) {
		return fmt.Errorf("%s: want %s with equal objects, got %s, and %s from the peer", j.name, j.want, ours, peer)
	}
	return nil
}

func (j job) answerOf(h http.Handler) (outcome, any) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, newRequest(j.body))
	if w.Code != http.StatusOK {
		return outcome(w.Body.String()), nil
	}
	response := parse[struct {
		Response struct {
			Allowed          bool
			Patch            []byte
			ConvertedObjects []any
		}
	}](w.Body.Bytes()).Response
	switch {
	case len(response.ConvertedObjects) > 0:
		return converted, withoutEmpty(response.ConvertedObjects)
	case !response.Allowed:
		return denied, nil
	case len(response.Patch) == 0:
		return allowed, nil
	}
	object := parse[admissionv1.AdmissionReview](j.body).Request.Object.Raw
	return patched, withoutEmpty(parse[any](must(must(jsonpatch.DecodePatch(response.Patch)).Apply(object))))
}

// withoutEmpty drops the "resources": {} that the peer gives a new container.
func withoutEmpty(v any) any {
	switch v := v.(type) {
	case map[string]any:
		if resources, ok := v["resources"].(map[string]any); ok && len(resources) == 0 {
			delete(v, "resources")
		}
		for _, member := range v {
			withoutEmpty(member)
		}
	case []any:
		for _, item := range v {
			withoutEmpty(item)
		}
	}
	return v
}
