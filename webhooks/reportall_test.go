package webhooks_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func reportingAll(wh *webhooks.WebHook, rules ...podRule) *webhooks.WebHook {
	wh.SetPolicy(path, webhooks.Policy{ReportAll: true})
	for i, fn := range rules {
		webhooks.Validate(wh, onPods, webhooks.Named(string(rune('a'+i)), fn))
	}
	return wh
}

func requiring(names ...string) podRule {
	var list field.ErrorList
	for _, name := range names {
		list = append(list, field.Required(field.NewPath(name), ""))
	}
	return typed[corev1.Pod](list.ToAggregate())
}

func TestReportAllMergesWhatEveryValidatorFound(t *testing.T) {
	wh := reportingAll(newWebHook(), requiring("x", "y"), requiring(), requiring("x"))
	result := resultOf(wh)
	got := webhooktest.Send(t, wh, path, createPod()).Denial
	causes := []metav1.StatusCause{
		{Type: "FieldValueRequired", Field: "x", Message: "a: Required value"}, {Type: "FieldValueRequired", Field: "y", Message: "a: Required value"},
		{Type: "FieldValueRequired", Field: "x", Message: "c: Required value"},
	}
	wantEqual(t, got, &metav1.Status{Status: "Failure", Code: 422, Reason: "Invalid", Details: &metav1.StatusDetails{Name: "web", Kind: "Pod", Causes: causes},
		Message: `Pod "web" is invalid: [x: a: Required value, y: a: Required value, x: c: Required value]`})
	wantEqual(t, result.Rules, []string{"a", "c"})

	// Of a 422, kubectl would show only the causes.
	webhooks.Validate(wh, onPods, webhooks.Named("d", typed[corev1.Pod](errors.New("no"))))
	wh.AddHandler(path, podKind, create, returning(errors.New("raw")))
	got = webhooktest.Send(t, wh, path, createPod()).WantDenied("x: a: Required value\ny: a: Required value\nx: c: Required value\nd: no\nraw").Denial
	wantEqual(t, []any{got.Code, got.Details.Causes}, []any{int32(403), causes})

	misfit := webhooktest.Create(`{"apiVersion":"v1","kind":"Pod","spec":1}`)
	wantEqual(t, webhooktest.Send(t, reportingAll(newWebHook(), requiring(), requiring()), path, misfit).Denial.Message,
		"cannot read the object: spec: the number does not fit v1.PodSpec")
	webhooktest.Send(t, reportingAll(newWebHook(), requiring(), requiring()), path, createPod()).WantAllowed()
}

func TestOneRulesManyFindingsHideNoOtherRule(t *testing.T) {
	many := make([]string, 5000)
	for i := range many {
		many[i] = fmt.Sprint("field", i)
	}
	got := webhooktest.Send(t, reportingAll(newWebHook(), requiring(many...), requiring("last")), path, createPod()).WantDenied("last: b: ").Denial.Details.Causes
	wantEqual(t, []any{len(got), got[1].Field, got[99].Message}, []any{100, "last", "and 4902 more"})
}

func TestUnderReportAllADenialStandsBesideAnyTrouble(t *testing.T) {
	for logged, trouble := range map[string]podRule{
		"down":              typed[corev1.Pod](webhooks.Failure(errors.New("down"))),
		"private":           func(context.Context, *podRequest) error { panic("private") },
		"deadline exceeded": func(ctx context.Context, _ *podRequest) error { time.Sleep(time.Minute); return ctx.Err() },
	} {
		synctest.Test(t, func(t *testing.T) {
			wh, log := newLoggedWebHook()
			start := time.Now()
			webhooktest.Send(t, reportingAll(wh, requiring("x"), trouble), path, createPod()).WantDenied("x: a: ")
			if time.Since(start) > 9*time.Second {
				t.Errorf("%s: the denial took %s", logged, time.Since(start))
			}
			time.Sleep(2 * time.Minute)
			wantContains(t, logText(t, log), logged)
			wantContains(t, logText(t, log), "rule=b")

			webhooktest.Send(t, reportingAll(newWebHook(), trouble, requiring("x")), path, createPod()).WantDenied("x: b: ")
			webhooktest.WantFailure(t, reportingAll(newWebHook(), requiring(), trouble), path, createPod(), "b: ")
		})
	}
}

func TestReportAllOnAMutatingPathPanics(t *testing.T) {
	policy, mutate := func(wh *webhooks.WebHook) { reportingAll(wh) }, func(wh *webhooks.WebHook) { webhooks.Mutate(wh, onPods, labelling("a")) }
	for _, steps := range [][]func(*webhooks.WebHook){
		{policy, mutate}, {mutate, policy}, {func(wh *webhooks.WebHook) {
			wh.SetPolicy(path, webhooks.Policy{Type: webhooks.Mutating, ReportAll: true})
		}},
	} {
		func() {
			defer func() { wantContains(t, fmt.Sprint(recover()), "leave ReportAll to validating paths") }()
			wh := newWebHook()
			for _, step := range steps {
				step(wh)
			}
		}()
	}
}
