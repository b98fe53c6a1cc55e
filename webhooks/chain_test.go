package webhooks_test

import (
	"context"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

const addLabels = `[{"op":"add","path":"/metadata/labels","value":{"raw":"1"}}]`

func TestTheFirstDenialIsFinalAndKeepsWarningsButNoPatch(t *testing.T) {
	wh := newWebHook(
		responding(func(r *admissionv1.AdmissionResponse) {
			r.Patch, r.Warnings = []byte(addLabels), []string{"two\nlines\x00\xff", " ", ""}
			r.AuditAnnotations = map[string]string{"ok": "1", "/not ok/": "2", strings.Repeat("k", 64): "3", "": "4"}
		}),
		func(r review) (review, error) {
			r.Response.Warnings = append(r.Response.Warnings, "second")
			return r, errors.New("no")
		},
		neverCalled(t),
	)
	got := responseOf(t, post(wh, bodyOf(t, createPod())))
	if got.Allowed || got.Patch != nil || got.PatchType != nil {
		t.Errorf("got %v", got)
	}
	wantEqual(t, got.Warnings, []string{"two lines \uFFFD", "second"})
	wantEqual(t, got.AuditAnnotations, map[string]string{"ok": "1", "not-ok": "2", strings.Repeat("k", 63): "3", "unnamed": "4"})
}

func TestEachHandlerSeesAllEarlierPatches(t *testing.T) {
	var seen []int
	count := func(raw []byte, labels map[string]string) {
		wantEqual(t, parse[corev1.Pod](t, raw).Labels, labels)
		seen = append(seen, len(labels))
	}
	wh := newWebHook(patching(addLabels))
	for _, key := range []string{"a", "b"} {
		webhooks.Mutate(wh, onPods, func(ctx context.Context, r *podRequest) error {
			count(r.Object.Raw, r.New.Labels)
			return labelling(key)(ctx, r)
		})
	}
	webhooks.Mutate(wh, onPods, func(_ context.Context, r *webhooks.Request[unstructured.Unstructured]) error {
		count(r.Object.Raw, r.New.GetLabels())
		return unstructured.SetNestedField(r.New.Object, "1", "metadata", "labels", "c")
	})
	wh.AddHandler(path, podKind, create, patching(`[{"op":"move","from":"/metadata/labels/c","path":"/metadata/labels/moved"}]`))
	webhooks.Mutate(wh, onPods, func(_ context.Context, r *podRequest) error {
		count(r.Object.Raw, r.New.Labels)
		delete(r.New.Labels, "a")
		return nil
	})
	got := webhooktest.Admitted[corev1.Pod](webhooktest.Send(t, wh, path, createPod()))
	wantEqual(t, got.Labels, map[string]string{"raw": "1", "b": "1", "moved": "1"})
	wantEqual(t, seen, []int{1, 2, 3, 4})
}

func TestPatchesWhereNoneMayBe(t *testing.T) {
	webhooktest.WantFailure(t, newWebHook(patching(addLabels)), path, webhooktest.Delete(newPod()), "on DELETE")
	validating := newWebHook(patching(addLabels))
	validating.SetPolicy(path, webhooks.Policy{Type: webhooks.Validating})
	webhooktest.WantFailure(t, validating, path, createPod(), "validating path")

	empty := newWebHook(patching(" [ ] "), patching("null"))
	empty.SetPolicy(path, webhooks.Policy{Type: webhooks.Validating})
	webhooktest.Send(t, empty, path, webhooktest.Delete(newPod())).WantUnchanged()
}

func TestWhatAHandlerDoesToItsRequestReachesNobody(t *testing.T) {
	want := parse[review](t, fixture.Review("pod-update")).Request
	wantNew, wantOld := parse[corev1.Pod](t, want.Object.Raw), parse[corev1.Pod](t, want.OldObject.Raw)
	checkAndSpoil := func(r *admissionv1.AdmissionRequest) {
		wantEqual(t, r, want)
		clear(r.Object.Raw)
		clear(r.OldObject.Raw)
		clear(r.Options.Raw)
		r.UID, r.Operation, r.UserInfo.Groups[0], *r.DryRun, r.RequestKind.Kind = "x", create, "x", true, "x"
	}
	wh, calls := newWebHook(), 0
	for range 3 {
		wh.AddHandler(path, podKind, update, func(r review) (review, error) { checkAndSpoil(r.Request); return r, nil })
		webhooks.Validate(wh, onPods, func(_ context.Context, r *podRequest) error {
			calls++
			checkAndSpoil(r.AdmissionRequest)
			wantEqual(t, r.New, &wantNew)
			wantEqual(t, r.Old, &wantOld)
			clear(r.New.Labels)
			clear(r.Old.Spec.Containers)
			return nil
		})
	}
	webhooktest.Send(t, wh, path, captured("pod-update")).WantUnchanged()
	wantEqual(t, calls, 3)
}

func TestAHandlerMayKeepWhatItWasGiven(t *testing.T) {
	var kept []*podRequest
	wh := newWebHook()
	webhooks.Validate(wh, onPods, func(_ context.Context, r *podRequest) error { kept = append(kept, r); return nil })
	names := []string{"pod-create-realistic", "pod-create-small", "pod-create-dryrun", "pod-create-generatename"}
	for _, name := range names {
		webhooktest.Send(t, wh, path, captured(name))
	}
	for i, name := range names {
		want := parse[review](t, fixture.Review(name)).Request
		wantEqual(t, kept[i].AdmissionRequest, want)
		wantEqual(t, *kept[i].New, parse[corev1.Pod](t, want.Object.Raw))
	}
}

func TestAPanicGoesOnlyToTheLog(t *testing.T) {
	wh, log := newLoggedWebHook()
	wh.AddHandler(path, podKind, create, func(review) (review, error) { panic("private") })
	w := post(wh, bodyOf(t, createPod()))
	wantEqual(t, w.Code, 500)
	wantEqual(t, w.Body.String(), "the webhook panicked: see its log\n")
	wantContains(t, logText(t, log), "panic=private")
	wantContains(t, logText(t, log), "chain_test.go")
}

func TestLogsCarryIdentityAndOutcomeOnly(t *testing.T) {
	const secret = "aHVudGVyMg=="
	body := webhooktest.Create(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a\nlevel=error"},"data":{"k":"` + secret + `"}}`)
	for _, tc := range []struct {
		handler webhooks.Handler
		outcome string
		level   logrus.Level
	}{
		{allow, "allowed", logrus.DebugLevel},
		{patching(`[{"op":"add","path":"/data/l","value":"` + secret + `"}]`), "patched", logrus.DebugLevel},
		{returning(errors.New(secret)), "denied", logrus.InfoLevel},
		{patching(`[{"op":"test","path":"/data/l","value":"` + secret + `"}]`), "failed", logrus.ErrorLevel},
		{patching(`["` + secret + `"]`), "failed", logrus.ErrorLevel},
	} {
		wh, log := newLoggedWebHook()
		wh.AddHandler(path, anyKind, create, tc.handler)
		post(wh, bodyOf(t, body))
		text := logText(t, log)
		wantContains(t, text, `name="a\nlevel=error" operation=CREATE outcome=`+tc.outcome)
		if strings.Contains(text, secret) || strings.Count(text, "\n") != 1 || log.LastEntry().Level != tc.level {
			t.Errorf("%s: logged %s", tc.outcome, text)
		}
	}
}
