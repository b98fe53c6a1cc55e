package controllerruntime_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

// An answer is all of a response that the API server acts on.
type answer struct {
	Failed, Allowed bool
	Code            int32
	Reason          metav1.StatusReason
	Message         string
	Details         *metav1.StatusDetails
	Warnings        []string
	Object          any // admitted or converted
}

// A comparison is one request to one handler, through both libraries.
type comparison struct {
	name    string
	handler handler[*hub]
	path    string
	body    []byte

	// difference is the item of the package comment that allows the answers to differ, and change
	// turns controller-runtime's answer into hookmux's.
	difference string
	change     func(*answer)
}

func (c comparison) answerOf(h http.Handler) (a answer) {
	request, w := httptest.NewRequest(http.MethodPost, c.path+"?timeout=10s", bytes.NewReader(c.body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	if h.ServeHTTP(w, request); w.Code != http.StatusOK {
		return answer{Failed: true}
	}
	if c.path == "/convert" {
		return conversionAnswer(w.Body.Bytes())
	}
	sent, response := parse[admissionv1.AdmissionReview](c.body).Request, parse[admissionv1.AdmissionReview](w.Body.Bytes()).Response
	if response.UID != sent.UID {
		return answer{Failed: true}
	}
	if a.Allowed, a.Warnings = response.Allowed, response.Warnings; !a.Allowed {
		status := response.Result
		a.Code, a.Reason, a.Message, a.Details = max(status.Code, http.StatusBadRequest), status.Reason, status.Message, status.Details
	} else if len(response.Patch) > 0 {
		a.Object = parse[any](must(must(jsonpatch.DecodePatch(response.Patch)).Apply(sent.Object.Raw)))
	}
	return a
}

func conversionAnswer(body []byte) answer {
	var review struct {
		Response struct {
			Result           metav1.Status
			ConvertedObjects []json.RawMessage
		}
	}
	check(json.Unmarshal(body, &review))
	if result := review.Response.Result; result.Status != metav1.StatusSuccess {
		return answer{Failed: true, Message: result.Message}
	}
	return answer{Allowed: true, Object: parse[any](review.Response.ConvertedObjects[0])}
}

// parse keeps whole numbers exact.
func parse[T any](data []byte) (v T) {
	check(utiljson.Unmarshal(data, &v))
	return v
}

// bothLibraries registers h as an operator does, before its move and after.
func bothLibraries[T runtime.Object](object T, h handler[T]) (before, after http.Handler) {
	theirs, ours := newManager(manager.Options{}), newManager(manager.Options{WebhookServer: &controllerruntime.Server{}})
	check(builder.WebhookManagedBy(theirs, object).WithDefaulter(h).WithValidator(h).Complete())
	check(controllerruntime.NewWebhookManagedBy(ours, object).WithDefaulter(h).WithValidator(h).Complete())
	return theirs.GetWebhookServer().WebhookMux(), ours.GetWebhookServer().WebhookMux()
}

func (c comparison) run(t *testing.T, before, after http.Handler) {
	want, got := c.answerOf(before), c.answerOf(after)
	if c.change != nil {
		if cmp.Equal(want, got) {
			t.Errorf("the docs list %q, but both answer %+v", c.difference, got)
		}
		c.change(&want)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("a difference that the docs do not list (-listed +hookmux):\n%.3000s", diff)
	}
}

func TestAnswersDifferOnlyAsTheDocsSay(t *testing.T) {
	shown := map[string]bool{}
	for _, c := range slices.Concat(sameVerdicts(), samePatches(), sameConversions(), differences()) {
		if c.change != nil {
			shown[c.difference] = true
		}
		t.Run(fmt.Sprint(c.difference, c.name), func(t *testing.T) {
			before, after := bothLibraries(&hub{}, c.handler)
			c.run(t, before, after)
		})
	}

	_, section, _ := strings.Cut(string(must(os.ReadFile("doc.go"))), "# How the answers differ\n")
	var listed []string
	for _, item := range regexp.MustCompile(`(?m)^//   - (.+?):`).FindAllStringSubmatch(section, -1) {
		listed = append(listed, item[1])
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(shown)), slices.Sorted(slices.Values(listed))); diff != "" {
		t.Errorf("the docs list other differences than the test shows (-shown +listed):\n%s", diff)
	}
}
