package webhooks_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type gizmo struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     gizmoSpec         `json:"spec"`
}

type gizmoSpec struct {
	Name  string             `json:"name"`
	Wait  metav1.Duration    `json:"wait"`
	Count *int32             `json:"count"`
	Size  resource.Quantity  `json:"size"`
	Steps []corev1.Container `json:"steps"`
}

func emptySteps(n int) string { return `"steps":[` + strings.Repeat("{},", n-1) + `{}]` }

func TestCostlyValuesDoNotFit(t *testing.T) {
	wh := validating[gizmo](onAnything)
	for _, size := range []string{`"1e-999999999"`, `1e-999999999`, `"1E+999999999"`, `" -.1e-999999999 "`, `"` + strings.Repeat("7", 3<<20) + `Ki"`, `0.` + strings.Repeat("7", 3<<20)} {
		costly := widget("", `"size":`+size)
		// The kit would refuse such a number itself.
		body := strings.Replace(string(bodyOf(t, webhooktest.Create(widget("", `"size":"X"`)))), `"X"`, size, 1)
		got := responseOf(t, post(wh, []byte(body)))
		if got.Allowed || got.Result.Code != 400 || !strings.Contains(got.Result.Message, "spec.size: ") || !strings.Contains(got.Result.Message, "64 digits") {
			t.Errorf("%.40s: got %v", size, got)
		}
		if size[0] == '"' {
			webhooktest.Send(t, wh, path, webhooktest.Update(costly, widget("", ""))).WantAllowed().WantWarning("spec.size")
			webhooktest.Send(t, wh, path, webhooktest.Create(widget(`"annotations":{"a":`+size+`}`, `"size":"1e99","name":`+size))).WantAllowed()
		}
	}
}

func TestAnObjectThatWouldDecodeToTooMuchIsDeniedUndecoded(t *testing.T) {
	wh := validating[gizmo](onAnything)
	for _, item := range []string{"{},", "null,", "0,"} {
		items := strings.Repeat(item, 3<<20/len(item))
		body := bodyOf(t, webhooktest.Create(widget("", `"steps":[`+items+`{}]`)))
		size := allocated(func() {
			got := responseOf(t, post(wh, body)).Result
			wantEqual(t, got.Code, 413)
			wantContains(t, got.Message, "spec.steps: the list takes the decoded object past the webhook's limit of 67108864 bytes")
		})
		if size > 16<<20 {
			t.Errorf("%s: allocated %d bytes", item, size)
		}
		webhooktest.Send(t, wh, path, webhooktest.Create(widget("", `"name":"`+items+`"`))).WantAllowed()
	}
}

func TestTheLimitOnDecodedSizeIsAField(t *testing.T) {
	review := webhooktest.Create(widget("", emptySteps(120_000)))
	wh := validating[gizmo](onAnything)
	webhooktest.Send(t, wh, path, review).WantDenied("limit of 67108864 bytes")
	wh = validating[gizmo](onAnything)
	wh.MaxDecodedBytes = 128 << 20
	webhooktest.Send(t, wh, path, review).WantAllowed()
	wh = validating[gizmo](onAnything)
	wh.MaxDecodedBytes = 64 << 10
	webhooktest.Send(t, wh, path, webhooktest.Create(widget("", emptySteps(200)))).WantDenied("limit of 65536 bytes")
}

func TestAStoredObjectThatDoesNotFitCanBeRepairedAndFinalized(t *testing.T) {
	for field, unreadable := range map[string]string{
		"spec.wait": `"wait":"2d"`, "spec.count": `"count":3000000000`, "spec.size": `"size":"1e-999999999"`, "spec.steps": emptySteps(120_000),
	} {
		t.Run(field, func(t *testing.T) {
			var old *gizmo
			wh := newWebHook()
			webhooks.Validate(wh, onAnything, func(_ context.Context, r *webhooks.Request[gizmo]) error {
				if old = r.Old; r.New.Spec.Name != r.Old.Spec.Name {
					return errors.New("the name is immutable")
				}
				return nil
			})
			stored := widget(`"finalizers":["a"]`, unreadable+`,"name":"a"`)
			send := func(r webhooktest.Review) *webhooktest.Result { return webhooktest.Send(t, wh, path, r) }

			send(webhooktest.Update(stored, widget(``, unreadable+`,"name":"a"`))).WantAllowed()
			send(webhooktest.Update(stored, widget(``, unreadable+`,"name":"b"`))).WantDenied(field)
			send(webhooktest.Update(stored, stored)).WantDenied(field)
			send(webhooktest.Delete(stored)).WantDenied("repair it first: " + field)
			wantEqual(t, old, nil)

			send(webhooktest.Update(stored, widget(``, `"name":"a"`))).WantAllowed().WantWarning(field)
			wantEqual(t, old.Spec.Name, "a")
			wantEqual(t, []any{old.Spec.Wait.Duration == 0, old.Spec.Size.IsZero(), len(old.Spec.Steps)}, []any{true, true, 0})
			send(webhooktest.Update(stored, widget(``, `"name":"b"`))).WantDenied("immutable").WantWarning(field)
		})
	}
}

func TestOnlyTheUnreadableFieldsOfOldAreZero(t *testing.T) {
	stored := widget("", `"count":"x","steps":[{"name":"a","tty":1},7,{"name":"b"}],"wait":"1s"`)
	got := received[gizmo](t, webhooktest.Update(stored, widget("", ""))).Old.Spec
	wantEqual(t, got, gizmoSpec{Count: new(int32), Wait: metav1.Duration{Duration: time.Second}, Steps: []corev1.Container{{Name: "a"}, {}, {Name: "b"}}})
}

func TestAPanicOverAnUnreadableFieldIsADenial(t *testing.T) {
	wh, log := newLoggedWebHook()
	webhooks.Validate(wh, onAnything, func(_ context.Context, r *webhooks.Request[gizmo]) error {
		if *r.New.Spec.Count / *r.Old.Spec.Count > 1 {
			return errors.New("it may not double")
		}
		return nil
	})
	webhooktest.Send(t, wh, path, webhooktest.Update(widget("", `"count":3000000000`), widget("", `"count":1`))).WantDenied("spec.count")
	wantContains(t, logText(t, log), "divide by zero")
}
