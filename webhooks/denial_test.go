package webhooks_test

import (
	"context"
	stderrors "errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestErrorsBecomeDenials(t *testing.T) {
	required, tooLong := field.Required(field.NewPath("spec", "a"), "set it"), field.TooLong(field.NewPath("spec", "b"), "", 3)
	invalid := func(list ...*field.Error) *metav1.Status {
		return &apierrors.NewInvalid(podKind, "web", list).ErrStatus
	}
	forbidden := apierrors.NewForbidden(pods.GroupResource(), "web", errors.New("no"))
	notFound := apierrors.NewNotFound(corev1.Resource("secrets"), "s")
	badRequest, otherInvalid := apierrors.NewBadRequest("bad"), apierrors.NewInvalid(anyKind, "other", field.ErrorList{required})

	for name, tc := range map[string]struct {
		err  error
		want *metav1.Status // nil: an ordinary denial
	}{
		"a plain error":           {errors.New("no"), nil},
		"a failed look-up":        {errors.Wrap(notFound, "get the secret"), nil},
		"Forbidden":               {errors.Wrap(forbidden, "check"), &forbidden.ErrStatus},
		"BadRequest":              {badRequest, &badRequest.ErrStatus},
		"Invalid":                 {fmt.Errorf("check: %w", otherInvalid), &otherInvalid.ErrStatus},
		"a verdict beside a miss": {utilerrors.NewAggregate([]error{notFound, forbidden}), &forbidden.ErrStatus},
		"Deny":                    {errors.Wrap(webhooks.Deny(notFound), "check"), &notFound.ErrStatus},
		"Deny without a status":   {webhooks.Deny(errors.New("no")), &metav1.Status{Status: "Failure", Code: 403, Reason: "Forbidden", Message: "no"}},
		"a field error":           {errors.Wrap(required, "check"), invalid(required)},
		"an aggregate":            {field.ErrorList{required, tooLong}.ToAggregate(), invalid(required, tooLong)},
		"field errors in a Join":  {stderrors.Join(required, tooLong), invalid(required, tooLong)},
	} {
		t.Run(name, func(t *testing.T) {
			wantTyped, wantRaw, text := tc.want, tc.want, tc.err.Error()
			if tc.want == nil {
				wantTyped = &metav1.Status{Status: "Failure", Code: 403, Reason: "Forbidden", Message: text}
				wantRaw = &metav1.Status{Status: "Failure", Code: 500, Reason: "InternalError", Message: text,
					Details: &metav1.StatusDetails{Name: "web", Kind: "Pod", Causes: []metav1.StatusCause{{Type: "InternalError", Message: text}}}}
			}
			wantEqual(t, webhooktest.Send(t, newWebHook(returning(tc.err)), path, createPod()).Denial, wantRaw)
			wh := newWebHook()
			webhooks.Validate(wh, onPods, typed[corev1.Pod](tc.err))
			wantEqual(t, webhooktest.Send(t, wh, path, createPod()).Denial, wantTyped)
		})
	}
}

func TestFieldErrorsAreShownBesideAnyOtherError(t *testing.T) {
	required := field.Required(field.NewPath("spec", "a"), "set it")
	for code, err := range map[int32]error{
		403: stderrors.Join(errors.New("no"), required),
		400: stderrors.Join(required, apierrors.NewBadRequest("no")),
		503: webhooks.Deny(stderrors.Join(required, apierrors.NewServiceUnavailable("no"))),
	} {
		wh := newWebHook()
		webhooks.Validate(wh, onPods, typed[corev1.Pod](err))
		got := webhooktest.Send(t, wh, path, createPod()).Denial
		wantEqual(t, []any{got.Code, got.Message, got.Details.Causes[0].Field}, []any{code, "spec.a: Required value: set it\nno", "spec.a"})
	}
	raw := webhooktest.Send(t, newWebHook(returning(stderrors.Join(required, errors.New("no")))), path, createPod()).Denial
	wantEqual(t, []any{raw.Code, raw.Message}, []any{int32(500), "spec.a: Required value: set it\nno"})
}

func TestAHandlersDenialHasItsBlanksFilledIn(t *testing.T) {
	for _, tc := range []struct{ result, want *metav1.Status }{
		{nil, &metav1.Status{Code: 403, Reason: "Forbidden", Message: "the webhook gave no reason"}},
		{&metav1.Status{Status: "Success", Code: 200, Message: "m"}, &metav1.Status{Code: 403, Reason: "Forbidden", Message: "m"}},
		{&metav1.Status{Code: 1000, Reason: "Invalid"}, &metav1.Status{Code: 422, Reason: "Invalid", Message: "Invalid"}},
		{&metav1.Status{Code: 409, Message: "m"}, &metav1.Status{Code: 409, Reason: "Conflict", Message: "m"}},
		{&metav1.Status{Code: 418, Reason: "Own", Message: "m"}, &metav1.Status{Code: 418, Reason: "Own", Message: "m"}},
	} {
		shared := tc.result.DeepCopy()
		wh := newWebHook(responding(func(r *admissionv1.AdmissionResponse) { r.Allowed, r.Result = false, shared }))
		tc.want.Status = "Failure"
		wantEqual(t, webhooktest.Send(t, wh, path, createPod()).Denial, tc.want)
		wantEqual(t, shared, tc.result)
	}
}

func TestADenialFindsANameWhereTheRequestHasNone(t *testing.T) {
	for name, object := range map[string]func(*admissionv1.AdmissionRequest) string{
		"pod-create-generatename":    func(r *admissionv1.AdmissionRequest) string { return parse[corev1.Pod](t, r.Object.Raw).GenerateName },
		"configmap-deletecollection": func(r *admissionv1.AdmissionRequest) string { return parse[corev1.ConfigMap](t, r.OldObject.Raw).Name },
	} {
		want := object(parse[review](t, bodyOf(t, captured(name))).Request)
		got := webhooktest.Send(t, newWebHook(returning(field.Required(field.NewPath("a"), ""))), path, captured(name))
		if want == "" || got.Denial.Details.Name != want {
			t.Errorf("%s: got the name %q, want %q", name, got.Denial.Details.Name, want)
		}
	}
}

func TestFailuresLeaveTheDecisionToTheFailurePolicy(t *testing.T) {
	down := webhooks.Failure(errors.New("the registry\nis down"))
	for name, tc := range map[string]struct {
		handler webhooks.Handler
		text    string
	}{
		"Failure":                   {returning(down), "the registry is down\n"},
		"Failure inside Deny":       {returning(webhooks.Deny(down)), "is down"},
		"Failure inside aggregates": {returning(stderrors.Join(apierrors.NewBadRequest("bad"), utilerrors.NewAggregate([]error{down}))), "is down"},
		"a nil Response":            {returning(nil), "neither a Response nor an error"},
		"a nil pointer as an error": {returning((*field.Error)(nil)), "panicked"},
		"a patch that is no list":   {patching(`{"op":"add"}`), "not a JSON array"},
		"a patch that misses":       {patching(`[{"op":"add","path":"/a/b","value":1}]`), "does not apply"},
		"a patch that crashes":      {patching(`[{"op":"replace","path":""}]`), "does not apply"},
		"a merge patch": {responding(func(r *admissionv1.AdmissionResponse) {
			r.Patch, r.PatchType = []byte(`{}`), new(admissionv1.PatchType("MergePatch"))
		}), "only JSONPatch"},
	} {
		t.Run(name, func(t *testing.T) {
			webhooktest.WantFailure(t, newWebHook(tc.handler, neverCalled(t)), path, createPod(), tc.text)
		})
	}
	if webhooks.Failure(nil) != nil || webhooks.Deny(nil) != nil {
		t.Error("marking a nil error made one")
	}
}

func TestAnyNumberOfErrorsTakesLittleMemoryAndGivesAShortAnswer(t *testing.T) {
	var list field.ErrorList
	var chained error
	for i := range 16_000 {
		list = append(list, field.Invalid(field.NewPath("spec", "items").Index(i), "value", "is wrong"))
		chained = stderrors.Join(chained, errors.Errorf("spec.items[%d] is wrong", i))
	}
	many := list.ToAggregate()
	long := field.Invalid(field.NewPath("spec", "items").Index(0), strings.Repeat("é", 1<<20), "is wrong")
	for name, err := range map[string]error{
		"an aggregate": many, "wrapped": errors.Wrap(many, "check"), "beside a plain error": stderrors.Join(errors.New("no"), many),
		"a failure": webhooks.Failure(many), "Deny": webhooks.Deny(stderrors.Join(many, io.EOF)), "joined one by one": chained, "a long value": long,
	} {
		typedHook, warnOnly := newWebHook(), newWebHook()
		webhooks.Validate(typedHook, onPods, typed[corev1.Pod](err))
		webhooks.Validate(warnOnly, onPods, webhooks.WarnOnly("trial", typed[corev1.Pod](err)))
		for way, wh := range map[string]*webhooks.WebHook{"raw": newWebHook(returning(err)), "typed": typedHook, "warn-only": warnOnly} {
			wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error { return next(ctx).Err })
			var answer string
			size := allocated(func() { answer = post(wh, bodyOf(t, createPod())).Body.String() })
			if size > 64<<20 || len(answer) > 32<<10 || !strings.Contains(answer, "spec.items[0]") || !strings.Contains(answer, "is wrong") {
				t.Errorf("%s, %s: allocated %d bytes for an answer of %d: %.300s", name, way, size, len(answer), answer)
			}
			if name != "a long value" && !strings.Contains(answer, " more") {
				t.Errorf("%s, %s: the answer does not say that there is more", name, way)
			}
		}
	}
}

func TestWarningsAreBounded(t *testing.T) {
	wh := newWebHook()
	webhooks.Validate(wh, onPods, func(_ context.Context, r *podRequest) error {
		r.Warnf("%s", strings.Repeat("a", 1<<20))
		for i := range 100_000 {
			r.Warnf("item %d", i/2)
		}
		return nil
	})
	got := webhooktest.Send(t, wh, path, createPod()).Warnings
	wantEqual(t, [2]int{len(got), len(got[0])}, [2]int{256, 4096})
	wantEqual(t, got[1:3], []string{"item 0", "item 1"})
}
