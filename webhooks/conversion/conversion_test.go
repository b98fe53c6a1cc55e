package conversion_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	logtest "github.com/sirupsen/logrus/hooks/test"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/internal/fixture"
	v2 "github.com/hookmux/hookmux/internal/fixture/v2"
	"github.com/hookmux/hookmux/webhooks/conversion"
	events "github.com/hookmux/hookmux/webhooks/internal/converted"
)

// Gadget's versions: v1 is an API type, the hub v2 has no metadata, and v3 is untyped.
type (
	gadgetV1 struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Size int64 `json:"size"`
		} `json:"spec"`
	}
	gadgetV2 struct {
		Count int64 `json:"count"`
	}
	gadgetV3 = unstructured.Unstructured
)

var gadgetHub = schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Gadget"}

func newHandler() (*conversion.Handler, *logtest.Hook) {
	logger, log := logtest.NewNullLogger()
	h := &conversion.Handler{Logger: logger}
	conversion.Add(h, gadgetHub, "v1",
		func(_ context.Context, in *gadgetV1, out *gadgetV2) error {
			switch out.Count = in.Spec.Size; in.Name {
			case "panic":
				panic("private")
			case "error":
				return errors.New("too odd")
			}
			return nil
		},
		func(_ context.Context, in *gadgetV2, out *gadgetV1) error { out.Spec.Size = in.Count; return nil })
	conversion.Add(h, gadgetHub, "v3",
		func(_ context.Context, in *gadgetV3, out *gadgetV2) error {
			out.Count = in.Object["n"].(int64)
			return nil
		},
		func(_ context.Context, in *gadgetV2, out *gadgetV3) error { out.Object["n"] = in.Count; return nil })
	return h, log
}

func reviewOf(version, desired string, objects ...string) string {
	return fmt.Sprintf(`{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/%s","request":{"uid":"u","desiredAPIVersion":%q,"objects":[%s]}}`,
		version, desired, strings.Join(objects, ","))
}

func post(h http.Handler, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/convert?timeout=30s", strings.NewReader(body)))
	return w
}

func wantJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	var g, w any
	if err := errors.Join(utiljson.Unmarshal(got, &g), utiljson.Unmarshal([]byte(want), &w)); err != nil {
		t.Errorf("%v in %s", err, got)
	}
	if diff := cmp.Diff(w, g); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnyPairOfVersionsInOrderWithAllMetadata(t *testing.T) {
	const metadata = `"kind":"Gadget","metadata":{"name":"a","labels":{"a":"b"},"annotations":{},"future":1,"managedFields":[{"fieldsV1":{"f:n":{}}}]}`
	objects := map[string]string{
		"v1": `{"apiVersion":"example.com/v1",` + metadata + `,"spec":{"size":9007199254740993}}`,
		"v2": `{"apiVersion":"example.com/v2",` + metadata + `,"count":9007199254740993}`,
		"v3": `{"apiVersion":"example.com/v3",` + metadata + `,"n":9007199254740993}`,
	}
	h, _ := newHandler()
	for version, want := range objects {
		for _, reviewVersion := range []string{"v1", "v1beta1"} {
			untouched := `{"apiVersion":"example.com/` + version + `","kind":"Other", "ratio":1.0}`
			got := post(h, reviewOf(reviewVersion, "example.com/"+version, objects["v3"], untouched, objects["v1"], objects["v2"])).Body.Bytes()
			wantJSON(t, got, fmt.Sprintf(`{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/%s",
				"response":{"uid":"u","result":{"status":"Success"},"convertedObjects":[%s,%s,%[2]s,%[2]s]}}`, reviewVersion, want, untouched))
			if !bytes.Contains(got, []byte(untouched)) {
				t.Errorf("an object in the desired version was rewritten: %s", got)
			}
		}
	}
}

func TestACapturedReview(t *testing.T) {
	h, _ := newHandler()
	if got := post(h, string(fixture.Review("conversionreview"))).Body.String(); !strings.Contains(got, `"uid":"ed733841-1db5-45d5-b960-90119ee62693","result":{"status":"Success"}`) ||
		!strings.Contains(got, `"uid":"2397d9c3-ff2c-4656-a58f-495972714b02"},"count":1}`) {
		t.Errorf("got %s", got)
	}
}

func TestAFailureNamesTheObjectAndTheCause(t *testing.T) {
	gadget := func(version, name, rest string) string {
		return fmt.Sprintf(`{"apiVersion":"example.com/%s","kind":"Gadget","metadata":{"namespace":"shop","name":%q}%s}`, version, name, rest)
	}
	for want, body := range map[string]string{
		`convert Gadget "shop/error" from example.com/v1 to example.com/v2: too odd`:                       reviewOf("v1", "example.com/v2", gadget("v1", "a", ""), gadget("v1", "error", "")),
		`"shop/panic" from example.com/v1 to example.com/v2: the webhook panicked`:                         reviewOf("v1", "example.com/v2", gadget("v1", "panic", "")),
		`from example.com/v9 to example.com/v2: the version "v9" is unknown`:                               reviewOf("v1", "example.com/v2", gadget("v9", "a", "")),
		`to example.com/v8: the version "v8" is unknown`:                                                   reviewOf("v1", "example.com/v8", gadget("v1", "a", "")),
		`no conversion is registered`:                                                                      reviewOf("v1", "other.com/v2", gadget("v1", "a", "")),
		`does not fit its Go type: spec.size`:                                                              reviewOf("v1", "example.com/v2", gadget("v1", "a", `,"spec":{"size":"private"}`)),
		`object 0 (no kind)`:                                                                               reviewOf("v1", "example.com/v2", "null"),
		`desiredAPIVersion ""`:                                                                             reviewOf("v1", ""),
		`"shop/a" from example.com/v1 to example.com/v2: the review is longer`:                             reviewOf("v1", "example.com/v2", gadget("v1", "a", strings.Repeat(" ", 1000))),
		`object 0 (Gadget) to example.com/v2: the review is longer than the webhook's limit of 1000 bytes`: reviewOf("v1", "example.com/v2", gadget("v1", strings.Repeat("a", 1000), "")),
	} {
		h, log := newHandler()
		h.MaxBodyBytes = 1000
		var last events.Event
		events.Observe(h, func(e events.Event) { last = e })
		w := post(h, body)
		var got struct {
			Response struct {
				UID              string
				Result           metav1.Status
				ConvertedObjects []any
			}
		}
		if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil || w.Code != 200 || got.Response.UID != "u" || got.Response.Result.Status != "Failure" ||
			!strings.Contains(got.Response.Result.Message, want) || got.Response.ConvertedObjects != nil || strings.Contains(w.Body.String(), "private") {
			t.Errorf("got HTTP %d %s, want a failure with %s", w.Code, w.Body, want)
		}
		if last.Err == nil || last.From == "v9" || last.To == "v8" || len(log.Entries) != 1 {
			t.Errorf("%s: got the event %v and %d log entries", want, last, len(log.Entries))
		}
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	h, _ := newHandler()
	for _, body := range []string{``, `{}`, `{"request":null}`, `{"request":{"objects":1}}`, `{"request":{"objects":[{"metadata":{"a"`,
		string(fixture.Review("pod-create-small"))} {
		if w := post(h, body); w.Code != http.StatusBadRequest {
			t.Errorf("%.40s: got HTTP %d", body, w.Code)
		}
	}
}

func TestMistakesInAddPanic(t *testing.T) {
	ok := func(context.Context, *gadgetV2, *gadgetV2) error { return nil }
	otherHub := func(context.Context, *gadgetV1, *gadgetV1) error { return nil }
	toV2 := func(context.Context, *gadgetV1, *v2.Widget) error { return nil }
	fromV2 := func(context.Context, *v2.Widget, *gadgetV1) error { return nil }
	conversion.Add(&conversion.Handler{}, gadgetHub, "v1", toV2, fromV2)
	for _, tc := range []struct {
		mend string
		add  func(*conversion.Handler)
	}{
		{"pass both directions", func(h *conversion.Handler) { conversion.Add(h, gadgetHub, "v4", ok, nil) }},
		{"another version", func(h *conversion.Handler) { conversion.Add(h, gadgetHub, "v2", ok, ok) }},
		{"swap the two functions", func(h *conversion.Handler) { conversion.Add(h, gadgetHub, "v4", fromV2, toV2) }},
		{"swap the two functions", func(h *conversion.Handler) {
			conversion.Add(h, gadgetHub.GroupKind().WithVersion("v1"), "v2", toV2, fromV2)
		}},
		{"add it once", func(h *conversion.Handler) { conversion.Add(h, gadgetHub, "v1", ok, ok) }},
		{"the kind's hub is v2", func(h *conversion.Handler) { conversion.Add(h, gadgetHub.GroupKind().WithVersion("v5"), "v4", ok, ok) }},
		{"the kind's hub is v2", func(h *conversion.Handler) { conversion.Add(h, gadgetHub, "v4", otherHub, otherHub) }},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, tc.mend) {
					t.Errorf("got %s, want a panic with %q", got, tc.mend)
				}
			}()
			h, _ := newHandler()
			tc.add(h)
		}()
	}
}

func FuzzServeHTTP(f *testing.F) {
	f.Add(string(fixture.Review("conversionreview")))
	f.Add(reviewOf("v1", "example.com/v1", `{"apiVersion":"example.com/v2","kind":"Gadget","metadata":{"labels":null},"count":1}`))
	h, log := newHandler()
	f.Fuzz(func(t *testing.T, body string) {
		defer log.Reset()
		if w := post(h, body); w.Code == http.StatusInternalServerError || !json.Valid(w.Body.Bytes()) {
			t.Fatalf("got HTTP %d %s", w.Code, w.Body)
		}
	})
}

func ExampleAdd() {
	type v1 struct {
		Size int `json:"size"`
	}
	type v2 struct {
		Replicas int `json:"replicas"`
	}
	var h conversion.Handler
	conversion.Add(&h, schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Widget"}, "v1",
		func(_ context.Context, in *v1, out *v2) error { out.Replicas = in.Size; return nil },
		func(_ context.Context, in *v2, out *v1) error { out.Size = in.Replicas; return nil })

	answer := post(&h, reviewOf("v1", "example.com/v2", `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"size":3}`))
	_, objects, _ := strings.Cut(answer.Body.String(), `"convertedObjects":`)
	fmt.Println(strings.TrimRight(objects, "}"))
	// Output: [{"apiVersion":"example.com/v2","kind":"Widget","metadata":{"name":"a"},"replicas":3}]
}
