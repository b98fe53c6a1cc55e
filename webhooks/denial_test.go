package webhooks_test

import (
	stderrors "errors"
	"fmt"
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
		"field and other errors":  {stderrors.Join(required, errors.New("no")), nil},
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
					Details: &metav1.StatusDetails{Name: "web", Kind: "Pod", Causes: []metav1.StatusCause{{Message: text}}}}
			}
			wantEqual(t, webhooktest.Send(t, newWebHook(returning(tc.err)), path, createPod()).Denial, wantRaw)
			wh := newWebHook()
			webhooks.Validate(wh, onPods, typed[corev1.Pod](tc.err))
			wantEqual(t, webhooktest.Send(t, wh, path, createPod()).Denial, wantTyped)
		})
	}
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
