package webhooks_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestCapturedReviewsArriveAsTheAPIServersCodecReadsThem(t *testing.T) {
	for _, name := range fixture.AdmissionReviews() {
		t.Run(name, func(t *testing.T) {
			var got, want review
			if err := kjson.UnmarshalCaseSensitivePreserveInts(fixture.Review(name), &want); err != nil {
				t.Fatal(err)
			}
			want.Response = &admissionv1.AdmissionResponse{UID: want.Request.UID, Allowed: true}
			wh := newWebHook(func(r review) (review, error) { got = r; return r, nil })
			webhooktest.Send(t, wh, path, captured(name)).WantUnchanged()
			wantEqual(t, got, want)
		})
	}
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	const request = `"request":{"uid":"1","operation":"CREATE"}`
	for body, cause := range map[string]string{
		``:                                   "empty",
		`{}`:                                 "no request",
		`null`:                               "no request",
		`{"request":null}`:                   "no request",
		`{"Request":{"operation":"CREATE"}}`: "no request",
		`[]`:                                 "not a review",
		`{"request":{"uid":1}}`:              "request.uid",
		`kind: AdmissionReview`:              "not valid JSON",
		`{` + request:                        "ends early",
		`{` + request + `} {}`:               "trailing data",
		`{"kind":"Pod",` + request + `}`:     `kind "Pod"`,
		`{"apiVersion":"admission.k8s.io/v2",` + request + `}`:  "admission.k8s.io/v2",
		`{"request":{"uid":"1","operation":"PATCH"}}`:           `unknown operation "PATCH"`,
		`{"request":{"operation":"CREATE","object":{"a":tru}}}`: "not valid JSON",
		string(fixture.Review("conversionreview")):              "ConversionReview",
		`{"request":{"object":` + strings.Repeat("[", 10_001):   "nests deeper",
	} {
		wh := newWebHook(neverCalled(t))
		var told int
		wh.OnMalformed(func(_ string, code int) { told = code })
		w := post(wh, []byte(body))
		status := parse[metav1.Status](t, w.Body.Bytes())
		if w.Code != 400 || told != 400 || status.Kind != "Status" || status.Code != 400 || !strings.Contains(status.Message, cause) {
			t.Errorf("%.60s: got HTTP %d %s, want 400 naming %q", body, w.Code, w.Body, cause)
		}
	}
}

func TestContentTypes(t *testing.T) {
	for contentType, want := range map[string]int{
		"": 200, "application/json": 200, "application/json; charset=utf-8": 200, "Application/JSON": 200,
		"application/yaml": 415, "application/jsonp": 415, "text/plain": 415,
	} {
		r := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(fixture.Review("pod-create-small")))
		r.Header.Set("Content-Type", contentType)
		if w := serve(newWebHook(allow), r); w.Code != want {
			t.Errorf("%q: got %d, want %d", contentType, w.Code, want)
		}
	}
}

func TestAReviewWrittenByHandIsWelcome(t *testing.T) {
	wh := newWebHook()
	var labels map[string]string
	webhooks.Validate(wh, onPods, func(_ context.Context, r *podRequest) error { labels = r.New.Labels; return nil })
	body := `{"future":1, "request": {"object" : {"metadata":{"labels":{"a":"1"},"Labels":{"a":"2"}},"future":1},
		"operation":"CREATE","future":{},"resource":{"version":"v1","resource":"pods"}}}`
	w := serve(wh, httptest.NewRequest(http.MethodGet, path, iotest.OneByteReader(strings.NewReader(body))))
	wantEqual(t, w.Body.String(), `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":{"uid":"","allowed":true}}`)
	wantEqual(t, labels, map[string]string{"a": "1"})
}

func TestOnlyTheLibrarysOwnAnswerIsSent(t *testing.T) {
	body := bytes.Replace(fixture.Review("secret-create"), []byte(`"request":`),
		[]byte(`"response":{"uid":"x","allowed":true,"patch":"W10=","warnings":["planted"]},"request":`), 1)
	uid := string(parse[review](t, body).Request.UID)
	wh := newWebHook(responding(func(r *admissionv1.AdmissionResponse) {
		r.UID, r.PatchType, r.Result = "other", new(admissionv1.PatchTypeJSONPatch), &metav1.Status{Message: "unused"}
	}))
	wantEqual(t, post(wh, body).Body.String(),
		`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","response":{"uid":"`+uid+`","allowed":true}}`)
}

func TestALabelOnAConfigMapFullOfEscapesIsServed(t *testing.T) {
	old := &corev1.ConfigMap{Data: map[string]string{"a": strings.Repeat("<", 1<<20)}}
	updated := old.DeepCopy()
	updated.Labels = map[string]string{"a": "b"}
	body := bodyOf(t, webhooktest.Update(old, updated))
	for name, reader := range map[string]io.Reader{"with a length": bytes.NewReader(body), "chunked": io.MultiReader(bytes.NewReader(body))} {
		if len(body) < 12_500_000 || !responseOf(t, postFrom(newWebHook(allow), path, reader)).Allowed {
			t.Errorf("%s: a review of %d bytes was denied", name, len(body))
		}
	}
}

func TestTheBodyLimitIsExact(t *testing.T) {
	for _, padding := range []int{0, 300_000} {
		body := append(fixture.Review("pod-create-small"), bytes.Repeat([]byte(" "), padding)...)
		for _, wrap := range []func(io.Reader) io.Reader{func(r io.Reader) io.Reader { return r }, iotest.DataErrReader, iotest.HalfReader} {
			for limit, want := range map[int]bool{len(body): true, len(body) - 1: false, 10: false} {
				wh := newWebHook(allow)
				wh.MaxBodyBytes = int64(limit)
				if got := responseOf(t, postFrom(wh, path, wrap(bytes.NewReader(body)))); got.Allowed != want {
					t.Errorf("%d bytes under a limit of %d: got %v", len(body), limit, got)
				}
			}
		}
	}
}

type padding struct{ read int64 }

func (p *padding) Read(b []byte) (int, error) {
	for i := range b {
		b[i] = 'a'
	}
	p.read += int64(len(b))
	return len(b), nil
}

func TestAGibibyteIsRefusedWithoutBeingHeld(t *testing.T) {
	for _, tc := range []struct {
		name, head       string
		length, mostRead int64
		code             int
	}{
		{"with a uid", `{"request":{"uid":"1","name":"`, 1 << 30, 1 << 20, 200},
		{"without a uid", `{"request":{"name":"`, 1 << 30, 1 << 20, 413},
		{"chunked", `{"request":{"uid":"1","name":"`, -1, 33 << 20, 200},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var rest padding
			r := httptest.NewRequest(http.MethodPost, path, io.MultiReader(strings.NewReader(tc.head), io.LimitReader(&rest, 1<<30)))
			r.ContentLength = tc.length
			var w *httptest.ResponseRecorder
			if allocated := allocated(func() { w = serve(newWebHook(neverCalled(t)), r) }); rest.read > tc.mostRead || allocated > 2*tc.mostRead {
				t.Errorf("read %d bytes and allocated %d", rest.read, allocated)
			}
			wantEqual(t, w.Code, tc.code)
			wantContains(t, w.Body.String(), `limit of 33554432 bytes","reason":"RequestEntityTooLarge","code":413`)
		})
	}
}

func TestNestingCannotSlipPastAFailOpenCheck(t *testing.T) {
	body := `{"apiVersion":"admission.k8s.io/v1beta1","request":{"uid":"1","resource":{"version":"v1","resource":"pods"},"operation":"CREATE","object":{"a":` +
		strings.Repeat("[", 9_999) + strings.Repeat("]", 9_999) + `}}}`
	withType := newWebHook()
	webhooks.Validate(withType, onPods, typed[untyped](nil))
	for _, wh := range []*webhooks.WebHook{newWebHook(neverCalled(t)), withType} {
		w := post(wh, []byte(body))
		if got := responseOf(t, w); got.Allowed || got.UID != "1" || got.Result.Code != 400 {
			t.Errorf("got %v", got)
		}
		wantContains(t, w.Body.String(), "limit of 10000 levels")
		wantContains(t, w.Body.String(), "v1beta1")
	}
}

func TestAHandlersContextEndsJustBeforeTheTimeout(t *testing.T) {
	for query, want := range map[string]time.Duration{
		"?timeout=1s": 750 * time.Millisecond, "?timeout=10s": 9 * time.Second, "?a=b&timeout=4s": 3 * time.Second,
		"?timeout=24h":  29 * time.Second,
		"?timeout=soon": time.Minute, "": time.Minute, // when the caller hangs up
	} {
		synctest.Test(t, func(t *testing.T) {
			wh := newWebHook()
			webhooks.Validate(wh, onPods, func(ctx context.Context, _ *podRequest) error {
				<-ctx.Done()
				return ctx.Err()
			})
			ctx, hangUp := context.WithTimeout(t.Context(), time.Minute)
			defer hangUp()
			start := time.Now()
			w := serve(wh, httptest.NewRequestWithContext(ctx, http.MethodPost, path+query, bytes.NewReader(bodyOf(t, createPod()))))
			wantEqual(t, time.Since(start), want)
			wantEqual(t, w.Code, 500)
		})
	}
}

func TestALateVerdictStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := func(r review) (review, error) { time.Sleep(time.Minute); return r, nil }
		webhooktest.Send(t, newWebHook(late, allow), path, createPod()).WantAllowed()
		webhooktest.Send(t, newWebHook(late, returning(io.EOF)), path, createPod()).WantDenied("EOF")
		webhooktest.WantFailure(t, newWebHook(late, returning(context.DeadlineExceeded)), path, createPod(), "deadline")
		// The handler's own, shorter timeout is an error like any other.
		webhooktest.Send(t, newWebHook(returning(context.DeadlineExceeded)), path, createPod()).WantDenied("deadline")
	})
}

// Whatever the body, a handler gets just what the API server's codec reads from
// it, or none runs and the answer says why.
func FuzzServeHTTP(f *testing.F) {
	for _, name := range fixture.AdmissionReviews() {
		if body := fixture.Review(name); len(body) < 3000 {
			f.Add(body)
		}
	}
	f.Add([]byte(`{"request":{"object":{"a":1},"object":null,"operation":"DELETE"},"request":{"oldObject" : [1e999]}}`))
	f.Add([]byte(`{"request":{"uid":"a"},"request":null,"request":{"operation":"CREATE","object":1,"userInfo":{"extra":{"a":["b"]}}}}`))
	var got *admissionv1.AdmissionRequest
	wh := newWebHook(func(r review) (review, error) { got = r.Request; return r, nil })
	wh.Logger.(*logrus.Logger).SetLevel(logrus.PanicLevel)
	webhooks.Validate(wh, onPods, typed[corev1.Pod](nil))
	wh.SetPolicy(path, webhooks.Policy{Unmatched: webhooks.AllowUnmatched})
	f.Fuzz(func(t *testing.T, body []byte) {
		got = nil
		w := post(wh, body)
		var want struct {
			metav1.TypeMeta
			Request *admissionv1.AdmissionRequest `json:"request"`
		}
		err := kjson.UnmarshalCaseSensitivePreserveInts(body, &want)
		switch text := w.Body.String(); {
		case strings.Contains(text, "panicked"):
			t.Fatal(text)
		case got != nil && err != nil:
			t.Fatalf("a handler ran on a body that the API server's codec refuses: %v", err)
		case got != nil:
			wantEqual(t, got, want.Request)
		case w.Code == 200 && responseOf(t, w).Allowed:
			t.Fatal("allowed with no handler run")
		case err == nil && (strings.Contains(text, "not valid JSON") || strings.Contains(text, "not a review")):
			t.Fatalf("refused a body that the API server's codec reads: %s", text)
		}
	})
}
