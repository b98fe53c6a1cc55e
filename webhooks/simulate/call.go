package simulate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pkg/errors"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
)

// A witness is in the context of a Cluster's review. It learns from the middleware
// what the answer has no room for, such as the rule behind each violation.
type witness struct {
	cluster *Cluster
	// namespace is that of the request.
	namespace      string
	namespaceState namespaceState

	began  atomic.Bool
	result atomic.Pointer[webhooks.Result]
}

type witnessKey struct{}

func witnessOf(ctx context.Context) *witness {
	w, _ := ctx.Value(witnessKey{}).(*witness)
	return w
}

// observe is the Cluster's middleware.
func (c *Cluster) observe(ctx context.Context, _ *webhooks.Call, next func(context.Context) webhooks.Result) error {
	if w := witnessOf(ctx); w != nil && w.cluster == c {
		w.began.Store(true)
		w.result.Store(new(next(ctx)))
	}
	return nil
}

// An answer is what one path said: a response, or else a failure.
type answer struct {
	response admissionv1.AdmissionResponse
	failure  string
	details  webhooks.Result
}

// call sends the path its review, and records the answer. It returns any patch, unapplied.
func (r *run) call(e *entry, v *view) (Path, jsonpatch.Patch) {
	a := r.post(e, r.review(v))
	var patch jsonpatch.Patch
	if len(a.response.Patch) > 0 {
		patch, _ = jsonpatch.DecodePatch(a.response.Patch) // a WebHook sends only patches that it has applied
	}
	r.addFindings(e.path, a)

	p := Path{Path: e.path, Outcome: webhooks.OutcomeAllowed}
	switch {
	case a.failure != "":
		p = Path{Path: e.path, Outcome: webhooks.OutcomeFailed, Failure: a.failure, Ignored: e.failsOpen()}
		if !p.Ignored {
			cause := errors.Errorf("failed calling webhook %q: %s", e.hook.Name, a.failure)
			r.end(p.Outcome, apierrors.NewInternalError(cause))
		}
	case !a.response.Allowed:
		p.Outcome = webhooks.OutcomeDenied
		r.end(p.Outcome, webhookerrors.ToStatusErr(e.hook.Name, a.response.Result))
	case a.details.Unmatched:
		p.Outcome = webhooks.OutcomeUnmatched
	case patch != nil:
		p.Outcome = webhooks.OutcomePatched
	}
	if r.result.Outcome == webhooks.OutcomeUnmatched && p.Outcome != webhooks.OutcomeUnmatched {
		r.result.Outcome = webhooks.OutcomeAllowed
	}
	return p, patch
}

func (r *run) addFindings(path string, a answer) {
	for _, err := range a.details.Overruled {
		r.result.Overruled = append(r.result.Overruled, Finding{Path: path, Message: webhooks.ErrorText(err)})
	}
	if a.failure != "" {
		return
	}
	for _, w := range a.details.Warnings {
		found := Finding{Path: path, Rule: w.Rule, Message: w.Message}
		if w.Exception == "" {
			r.result.Warnings = appendOnce(r.result.Warnings, found)
		}
	}
	for _, use := range a.details.Excepted {
		found := Finding{Path: path, Rule: use.Rule, Message: "allowed by " + use.Name, Exception: use.Name}
		isOfUse := func(w webhooks.Warning) bool { return w.Exception == use.Name && w.Rule == use.Rule }
		if i := slices.IndexFunc(a.details.Warnings, isOfUse); i >= 0 { // unless there were too many warnings
			found.Message = a.details.Warnings[i].Message
		}
		r.result.Excepted = appendOnce(r.result.Excepted, found)
	}
	if a.response.Allowed {
		return
	}
	violations := a.details.Violations
	if violations == nil { // the review was past a limit, or out of time
		violations = []webhooks.Violation{{Message: a.response.Result.Message}}
	}
	for _, v := range violations {
		found := Finding{Path: path, Rule: v.Rule, Field: v.Field, Message: v.Message}
		r.result.Violations = append(r.result.Violations, found)
	}
}

// appendOnce is for what a path's second call may repeat.
func appendOnce(findings []Finding, found Finding) []Finding {
	if slices.Contains(findings, found) {
		return findings
	}
	return append(findings, found)
}

// review returns the body of a call. The objects are JSON already, and are only copied in.
func (r *run) review(v *view) []byte {
	namespace, name := r.target()
	request := struct {
		admissionv1.AdmissionRequest
		Object    *struct{} `json:"object,omitempty"`
		OldObject *struct{} `json:"oldObject,omitempty"`
	}{AdmissionRequest: admissionv1.AdmissionRequest{
		UID:                uuid.NewUUID(),
		Kind:               metav1.GroupVersionKind(v.kind),
		Resource:           metav1.GroupVersionResource(v.resource),
		SubResource:        r.subresource,
		RequestKind:        new(metav1.GroupVersionKind(r.kind)),
		RequestResource:    new(metav1.GroupVersionResource(r.resource)),
		RequestSubResource: r.subresource,
		Name:               name,
		Namespace:          namespace,
		Operation:          r.request.Operation,
		UserInfo:           r.request.User,
		DryRun:             &r.request.DryRun,
	}}
	request.Options.Raw = r.options()
	members := bytes.TrimSuffix(encode(&request), []byte("}"))
	return slices.Concat(
		[]byte(`{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":`), members,
		[]byte(`,"object":`), v.object.json(),
		[]byte(`,"oldObject":`), v.old.json(), []byte("}}"))
}

var optionKinds = map[admissionv1.Operation]string{
	admissionv1.Create: "CreateOptions",
	admissionv1.Update: "UpdateOptions",
	admissionv1.Delete: "DeleteOptions",
}

// options returns those of the request as JSON, or nil on CONNECT.
func (r *run) options() []byte {
	kind, ok := optionKinds[r.request.Operation]
	if !ok {
		return nil
	}
	dryRun := ""
	if r.request.DryRun {
		dryRun = `,"dryRun":["All"]`
	}
	return []byte(`{"kind":"` + kind + `","apiVersion":"meta.k8s.io/v1"` + dryRun + "}")
}

func (r *run) contextOfHandlers() context.Context {
	ctx := snapshot.With(r.ctx, r.cluster.lookups)
	if r.request.Operation == admissionv1.Create && r.subresource == "" {
		_, name := r.target()
		ctx = snapshot.Without(ctx, r.resource.GroupResource(), r.namespace, name)
	}
	if r.cluster.options.ReportAll {
		ctx = webhooks.WithReportAll(ctx)
	}
	return ctx
}

const outOfTime = "the webhook did not answer in time"

// post gives up when the path's time is up, and leaves the handler running, as a cluster does.
func (r *run) post(e *entry, review []byte) answer {
	seen := &witness{cluster: r.cluster, namespace: r.namespace, namespaceState: r.namespaceState}
	ctx := context.WithValue(r.contextOfHandlers(), witnessKey{}, seen)
	timeout := time.Duration(*e.hook.TimeoutSeconds) * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(review)) // "/" is valid
	request.URL = &url.URL{Path: e.path, RawQuery: "timeout=" + timeout.String()}
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.cluster.handler.ServeHTTP(recorder, request)
	}()
	select {
	case <-done:
		return answerOf(recorder, seen)
	case <-ctx.Done():
		return answer{failure: outOfTime}
	}
}

func answerOf(recorder *httptest.ResponseRecorder, seen *witness) (a answer) {
	if details := seen.result.Load(); details != nil {
		a.details = *details
	} else if seen.began.Load() { // a denial was sent while a handler still ran
		a.details.Overruled = []error{errors.New(outOfTime)}
	}
	var review admissionv1.AdmissionReview
	err := codec.Unmarshal(recorder.Body.Bytes(), &review)
	if recorder.Code != http.StatusOK || err != nil || review.Response == nil {
		a.failure = cmp.Or(strings.TrimSpace(recorder.Body.String()), fmt.Sprint("HTTP ", recorder.Code))
		return a
	}
	a.response = *review.Response
	return a
}
