package simulate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/klog/v2"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

type (
	untyped    = map[string]any
	podRequest = webhooks.Request[corev1.Pod]
)

var pods = corev1.SchemeGroupVersion.WithResource("pods")

func newWebHook() *webhooks.WebHook {
	return &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
}

func returning[T any](err error) func(context.Context, *webhooks.Request[T]) error {
	return func(context.Context, *webhooks.Request[T]) error { return err }
}

func pod(namespace string, labels ...string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
	for _, key := range labels {
		metav1.SetMetaDataLabel(&p.ObjectMeta, key, "1")
	}
	return p
}

func try(t *testing.T, wh *webhooks.WebHook, o simulate.Options, r simulate.Request) (*simulate.Result, error) {
	t.Helper()
	cluster, err := simulate.New(wh, o)
	if err != nil {
		return nil, err
	}
	return cluster.Send(t.Context(), r)
}

func send(t *testing.T, wh *webhooks.WebHook, o simulate.Options, r simulate.Request) *simulate.Result {
	t.Helper()
	result, err := try(t, wh, o, r)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, wh *webhooks.WebHook, o simulate.Options, r simulate.Request, text string) {
	t.Helper()
	if _, err := try(t, wh, o, r); err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one containing %q", err, text)
	}
}

func has(key string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: "1"}}
}

func conditions(expressions ...string) (all []registrationv1.MatchCondition) {
	for i, expression := range expressions {
		all = append(all, registrationv1.MatchCondition{Name: fmt.Sprint("c", i), Expression: expression})
	}
	return all
}

func TestEachPathSaysWhatKeptItFromBeingCalled(t *testing.T) {
	wh := newWebHook()
	wh.SetPolicy("/v", webhooks.Policy{
		NamespaceSelector: has("guarded"), ObjectSelector: has("chosen"), MatchConditions: conditions("true", `request.userInfo.username != "root"`),
	})
	webhooks.Validate(wh, webhooks.On("/v", pods, admissionv1.Create), returning[corev1.Pod](nil))
	o := simulate.Options{Namespaces: []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: has("guarded").MatchLabels}}}}
	for _, tc := range []struct {
		request simulate.Request
		want    simulate.Path
	}{
		{simulate.Request{Object: pod("shop", "chosen")}, simulate.Path{Outcome: webhooks.OutcomeAllowed}},
		{simulate.Request{Object: pod("", "chosen"), Namespace: "shop"}, simulate.Path{Outcome: webhooks.OutcomeAllowed}},
		{simulate.Request{OldObject: pod("shop", "chosen")}, simulate.Path{SkippedBy: simulate.ByRules}},
		{simulate.Request{Object: pod("", "chosen")}, simulate.Path{SkippedBy: simulate.ByNamespaceSelector}},
		{simulate.Request{Object: pod("shop")}, simulate.Path{SkippedBy: simulate.ByObjectSelector}},
		{simulate.Request{Object: pod("shop", "chosen"), User: authenticationv1.UserInfo{Username: "root"}}, simulate.Path{SkippedBy: simulate.ByMatchCondition, Condition: "c1"}},
	} {
		tc.want.Path = "/v"
		got := send(t, wh, o, tc.request)
		wantEqual(t, got.Paths, []simulate.Path{tc.want})
		wantEqual(t, got.Called("/v"), tc.want.SkippedBy == "")
		wantEqual(t, got.Outcome == webhooks.OutcomeUnmatched, tc.want.SkippedBy != "")
	}
}

func TestFindingsComeByRuleAndNothingGoesToKlog(t *testing.T) {
	var logged bytes.Buffer
	defer klog.CaptureState().Restore()
	klog.LogToStderr(false)
	klog.SetOutput(&logged)

	wh := newWebHook()
	on := func(path string) webhooks.Route { return webhooks.On(path, pods, admissionv1.Create) }
	for _, path := range []string{"/m1", "/m2"} {
		wh.SetPolicy(path, webhooks.Policy{ReinvocationPolicy: registrationv1.IfNeededReinvocationPolicy})
		webhooks.Mutate(wh, on(path), func(_ context.Context, r *podRequest) error {
			r.Audit("seen", fmt.Sprint(len(r.New.Labels)))
			metav1.SetMetaDataLabel(&r.New.ObjectMeta, path[1:], "1")
			return nil
		})
	}
	wh.SetPolicy("/a", webhooks.Policy{ObjectSelector: has("m2")})
	webhooks.Validate(wh, on("/a"), webhooks.WarnOnly("trial", returning[corev1.Pod](errors.New("soon"))))
	webhooks.Validate(wh, on("/a"), webhooks.Named("owner", returning[corev1.Pod](field.Required(field.NewPath("metadata", "labels"), ""))))
	webhooks.Validate(wh, on("/b"), returning[corev1.Pod](errors.New("no")))
	wh.SetPolicy("/c", webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	webhooks.Validate(wh, on("/c"), returning[corev1.Pod](webhooks.Failure(errors.New("down"))))
	wh.SetPolicy("/d", webhooks.Policy{MatchConditions: conditions(`object.metadata.name == "web" || object.nothing == 1`)})
	webhooks.Validate(wh, on("/d"), returning[corev1.Pod](webhooks.Failure(errors.New("down"))))

	sent := pod("shop")
	got := send(t, wh, simulate.Options{}, simulate.Request{Object: sent})
	wantEqual(t, got.Paths, []simulate.Path{
		{Path: "/m1", Outcome: "patched"}, {Path: "/m2", Outcome: "patched"}, {Path: "/m1", Reinvoked: true, Outcome: "allowed"},
		{Path: "/a", Outcome: "denied"}, {Path: "/b", Outcome: "denied"},
		{Path: "/c", Outcome: "failed", Failure: "down", Ignored: true}, {Path: "/d", Outcome: "failed", Failure: "down"},
	})
	wantEqual(t, got.Violations, []simulate.Finding{{Path: "/a", Rule: "owner", Field: "metadata.labels", Message: "Required value"}, {Path: "/b", Message: "no"}})
	wantEqual(t, got.Warnings, []simulate.Finding{{Path: "/a", Rule: "trial", Message: "soon"}})
	wantEqual(t, []any{got.Outcome, got.Status.Code}, []any{webhooks.OutcomeDenied, int32(422)})
	wantEqual(t, got.Object.GetLabels(), map[string]string{"m1": "1", "m2": "1"})
	wantEqual(t, len(sent.Labels)+len(got.Sent.GetLabels()), 0)

	sent.Name = "other"
	got = send(t, wh, simulate.Options{}, simulate.Request{Object: sent})
	wantEqual(t, []any{got.Outcome, got.Status.Code, got.Called("/a")}, []any{webhooks.OutcomeFailed, int32(403), false})

	if klog.Flush(); logged.Len() > 0 {
		t.Errorf("klog got %s", &logged)
	}
	if klog.Warning("still there"); logged.Len() == 0 {
		t.Error("klog has been silenced")
	}
}

func TestEveryOperationAndSubresource(t *testing.T) {
	wh := newWebHook()
	var seen string
	everything := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: "*/*"}
	webhooks.Validate(wh, webhooks.On("/v", everything, webhooks.Any), func(_ context.Context, r *webhooks.Request[untyped]) error {
		seen = fmt.Sprint(r.Operation, " ", r.Kind.Kind, " ", r.Resource.Resource, "/", r.SubResource, " ", r.Namespace, "/", r.Name[:min(len(r.Name), 4)], " ", r.IsDryRun())
		if r.Kind.Kind == "Secret" {
			seen += fmt.Sprint(" ", (*r.New)["data"], (*r.New)["stringData"])
		}
		return nil
	})
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	for want, request := range map[string]simulate.Request{
		"CREATE Pod pods/ default/web- true":                      {Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"}}, DryRun: true},
		"UPDATE Pod pods/ shop/web false":                         {Object: pod("shop"), OldObject: pod("shop")},
		"DELETE Pod pods/ shop/web false":                         {OldObject: pod("shop")},
		"CONNECT PodExecOptions pods/exec shop/web false":         {Operation: admissionv1.Connect, Object: &corev1.PodExecOptions{}, Resource: corev1.SchemeGroupVersion.WithResource("pods/exec"), Namespace: "shop", Name: "web"},
		"UPDATE Scale deployments/scale default/web false":        {Object: scale, OldObject: scale, Resource: schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments/scale"}},
		"CREATE Namespace namespaces/ shop/shop false":            {Object: `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`},
		"CREATE Node nodes/ /n false":                             {Object: `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n","namespace":"shop"}}`},
		"CREATE Endpoints endpoints/ default/ false":              {Object: &corev1.Endpoints{}}, //nolint:staticcheck // its plural is irregular
		"CREATE Secret secrets/ default/ false map[a:Yg==] <nil>": {Object: &corev1.Secret{StringData: map[string]string{"a": "b"}}},
	} {
		send(t, wh, simulate.Options{}, request)
		wantEqual(t, seen, want)
	}
	never := send(t, wh, simulate.Options{}, simulate.Request{Object: &registrationv1.ValidatingWebhookConfiguration{}})
	wantEqual(t, never.Called("/v"), false)

	for text, request := range map[string]simulate.Request{
		"does not go with these objects": {Operation: admissionv1.Update, Object: pod("")},
		`the operation ""`:               {},
		"set its TypeMeta":               {Object: untyped{}},
		"spec.hostPID: the string":       {Object: `{"apiVersion":"v1","kind":"Pod","spec":{"hostPID":"yes"}}`},
		`unknown field "spec.container"`: {Object: `{"apiVersion":"v1","kind":"Pod","spec":{"container":[]}}`},
	} {
		wantError(t, wh, simulate.Options{}, request, text)
	}
}

func TestAPatchThatBreaksTheObjectFailsUnderIgnore(t *testing.T) {
	wh := newWebHook()
	wh.SetPolicy("/m", webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	webhooks.Mutate(wh, webhooks.On("/m", pods, admissionv1.Create), func(_ context.Context, r *webhooks.Request[untyped]) error {
		(*r.New)["spec"] = untyped{"hostPID": "yes"}
		return nil
	})
	got := send(t, wh, simulate.Options{}, simulate.Request{Object: pod("")})
	if got.Outcome != webhooks.OutcomeFailed || !strings.Contains(got.Status.Message, "spec.hostPID") {
		t.Errorf("got %s: %v", got.Outcome, got.Status)
	}
}

// The bubble would also notice a goroutine that is left behind, or a wait on a socket.
func TestAHandlerThatHangsTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wh := newWebHook()
		wh.SetPolicy("/v", webhooks.Policy{Timeout: 2 * time.Second})
		webhooks.Validate(wh, webhooks.On("/v", pods, admissionv1.Create), func(context.Context, *podRequest) error { time.Sleep(time.Minute); return nil })
		start := time.Now()
		got := send(t, wh, simulate.Options{}, simulate.Request{Object: pod("")})
		wantEqual(t, got.Paths, []simulate.Path{{Path: "/v", Outcome: "failed", Failure: "the webhook did not answer in time"}})
		wantEqual(t, time.Since(start), 2*time.Second)
		time.Sleep(time.Minute)
	})
}

func TestMatchConditionsThatCannotBeJudgedAreErrors(t *testing.T) {
	wh, request := newWebHook(), simulate.Request{Object: pod("")}
	webhooks.Validate(wh, webhooks.On("/v", pods, admissionv1.Create), returning[corev1.Pod](nil))
	wh.SetPolicy("/v", webhooks.Policy{MatchConditions: conditions(`objct.metadata.name == "a"`)})
	wantError(t, wh, simulate.Options{}, request, "undeclared reference to 'objct'")

	wh.SetPolicy("/v", webhooks.Policy{MatchConditions: conditions(`!authorizer.requestResource.check("skip").allowed()`)})
	wantError(t, wh, simulate.Options{}, request, "asks the authorizer")
	for _, may := range []bool{false, true} {
		o := simulate.Options{Authorize: func(a authorizer.Attributes) bool { return may && a.GetVerb() == "skip" }}
		wantEqual(t, send(t, wh, o, request).Called("/v"), !may)
	}
}
