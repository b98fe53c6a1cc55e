package webhooktest

import (
	"bytes"
	"cmp"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"

	"github.com/pkg/errors"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// TB is the part of [testing.TB] that this package uses. Fatalf must not return.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Send passes review to h at path, in memory, and returns what the API server
// would make of the answer. It ends the test if that is neither an admission nor
// a denial: a failure, a malformed answer or a patch that does not apply.
func Send(t TB, h http.Handler, path string, review Review) *Result {
	t.Helper()
	answer := post(t, h, path, review)
	if answer.Code != http.StatusOK {
		text := strings.TrimSpace(answer.Body.String())
		t.Fatalf("%s: want an admission or a denial, got HTTP %d: %s", path, answer.Code, text)
	}
	result, err := interpret(review.review, answer.Body.Bytes(), isValidating(h, path))
	if err == nil && result.Patch != nil {
		err = checkBuiltIn(review.review.Request, result)
	}
	if err != nil {
		t.Fatalf("%s: the API server would refuse the answer: %v\nanswer: %.2000s", path, err, answer.Body)
	}
	result.t = t
	result.path = path
	result.Unmatched = answer.Header().Get(wire.UnmatchedHeader) != ""
	return result
}

// checkBuiltIn refuses a patch that gives a field of a built-in kind another type.
func checkBuiltIn(request *admissionv1.AdmissionRequest, result *Result) error {
	goType, isBuiltIn := scheme.Scheme.AllKnownTypes()[schema.GroupVersionKind(request.Kind)]
	if !isBuiltIn {
		return nil
	}
	_, err := codec.TypeOf(goType).Decode(result.Object)
	return errors.Wrapf(err, "want a patch that leaves a %s, got %s", goType, result.Patch)
}

// WantFailure is like [Send] for a review on which the webhook must fail to
// decide, with a message that contains text.
func WantFailure(t TB, h http.Handler, path string, review Review, text string) {
	t.Helper()
	answer := post(t, h, path, review)
	if answer.Code != http.StatusInternalServerError || !strings.Contains(answer.Body.String(), text) {
		t.Fatalf("%s: want a failure (HTTP 500) containing %q, got HTTP %d: %.2000s",
			path, text, answer.Code, answer.Body)
	}
}

// WantIdempotent sends review, then sends it again with the admitted object, and
// ends the test if that is patched again. It returns the first result.
func WantIdempotent(t TB, h http.Handler, path string, review Review) *Result {
	t.Helper()
	first := Send(t, h, path, review).WantAllowed()
	again := review.Edit(func(r *admissionv1.AdmissionRequest) { r.Object.Raw = first.Object })
	second := Send(t, h, path, again).WantAllowed()
	if second.Patch != nil {
		t.Fatalf("%s: want no patch on a second pass, got %s\nfirst pass: %s", path, second.Patch, first.Patch)
	}
	return first
}

func post(t TB, h http.Handler, target string, review Review) *httptest.ResponseRecorder {
	t.Helper()
	body, err := review.Body()
	if err != nil {
		t.Fatalf("%s: build the review: %v", target, err)
	}
	r := httptest.NewRequest(http.MethodPost, "/?timeout=10s", bytes.NewReader(body))
	r.URL.Path = path.Clean("/" + target)
	r.Header.Set("Content-Type", "application/json")
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, r)
	return answer
}

func isValidating(h http.Handler, target string) bool {
	if wh, ok := h.(*webhooks.WebHook); ok {
		for _, info := range wh.Paths() {
			if info.Path == path.Clean("/"+target) {
				return info.Policy.Type == webhooks.Validating
			}
		}
	}
	return false
}

// interpret applies the API server's checks for v1, which are the stricter ones.
func interpret(sent admissionv1.AdmissionReview, body []byte, validating bool) (*Result, error) {
	var answer admissionv1.AdmissionReview
	if err := utiljson.Unmarshal(body, &answer); err != nil {
		return nil, errors.Wrap(err, "want an AdmissionReview")
	}
	r := answer.Response
	version := cmp.Or(sent.APIVersion, admissionv1.SchemeGroupVersion.String())
	switch {
	case answer.Kind != "AdmissionReview" || answer.APIVersion != version:
		return nil, errors.Errorf("want an AdmissionReview of %s, got kind %q of %q",
			version, answer.Kind, answer.APIVersion)
	case r == nil:
		return nil, errors.New("want a response, got none")
	case r.UID != sent.Request.UID:
		return nil, errors.Errorf("want uid %q, got %q", sent.Request.UID, r.UID)
	case validating && len(r.Patch) > 0:
		return nil, errors.New("want no patch from a validating path, got one")
	case (len(r.Patch) > 0) != (r.PatchType != nil):
		return nil, errors.New("want both patch and patchType or neither, got one of them")
	case r.PatchType != nil && *r.PatchType != admissionv1.PatchTypeJSONPatch:
		return nil, errors.Errorf("want patchType JSONPatch, got %q", *r.PatchType)
	}
	result := &Result{Allowed: r.Allowed, Warnings: r.Warnings, Audit: r.AuditAnnotations}
	if !r.Allowed {
		result.Denial = cmp.Or(r.Result, &metav1.Status{})
		return result, nil
	}
	result.Object = sent.Request.Object.Raw
	return result, result.apply(r.Patch)
}

func (r *Result) apply(patch []byte) error {
	if len(patch) == 0 {
		return nil
	}
	ops, err := jsonpatch.DecodePatch(patch)
	if err != nil || len(ops) == 0 {
		return errors.Wrapf(err, "want a JSON patch, got %s", patch)
	}
	if len(r.Object) == 0 {
		return errors.Errorf("want no patch where there is no object, got %s", patch)
	}
	r.Patch = patch
	r.Object, err = ops.Apply(r.Object)
	return errors.Wrapf(err, "want a patch that applies, got %s", patch)
}
