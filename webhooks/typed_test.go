package webhooks_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// received returns the request that a validator of T gets.
func received[T any](t *testing.T, review webhooktest.Review) (got *webhooks.Request[T]) {
	t.Helper()
	wh := newWebHook()
	webhooks.Validate(wh, webhooks.On(path, everything, webhooks.Any), func(_ context.Context, r *webhooks.Request[T]) error {
		got = r
		return nil
	})
	webhooktest.Send(t, wh, path, review).WantAllowed()
	return got
}

func TestEachOperationHasItsObjects(t *testing.T) {
	for name, want := range map[string][2]bool{
		"pod-create-generatename": {true, false}, "pod-update": {true, true}, "pod-delete": {false, true},
		"configmap-deletecollection": {false, true}, "pod-exec-connect": {true, false},
	} {
		r := received[untyped](t, captured(name))
		wantEqual(t, [2]bool{r.New != nil, r.Old != nil}, want)
	}
	wantEqual(t, received[corev1.PodExecOptions](t, captured("pod-exec-connect")).New.Command, []string{"sh", "-c", "ls /"})
	wantEqual(t, *received[policyv1.Eviction](t, captured("pod-eviction")).New.DeleteOptions.GracePeriodSeconds, 20)
	scale := received[autoscalingv1.Scale](t, captured("deployment-scale"))
	wantEqual(t, [2]int32{scale.Old.Spec.Replicas, scale.New.Spec.Replicas}, [2]int32{2, 5})
	big, _, _ := unstructured.NestedInt64(received[unstructured.Unstructured](t, captured("customresource-numbers")).New.Object, "spec", "big")
	wantEqual(t, big, 1<<53+1)
}

func TestObjectsThatDoNotFit(t *testing.T) {
	const misfit = `{"apiVersion":"v1","kind":"Pod","spec":{"containers":[{"name":["hunter2"]}]}}`
	wh, log := newLoggedWebHook()
	webhooks.Validate(wh, onPods, typed[corev1.Pod](errors.New("the handler ran")))
	for text, review := range map[string]webhooktest.Review{
		"spec.containers[0].name": webhooktest.Update(newPod(), misfit),
		"no object":               createPod().Edit(func(r *admissionv1.AdmissionRequest) { r.Object.Raw = nil }),
		"no oldObject":            createPod().Edit(func(r *admissionv1.AdmissionRequest) { r.Operation = update }),
	} {
		wantEqual(t, webhooktest.Send(t, wh, path, review).WantDenied(text).Denial.Code, 400)
	}
	webhooktest.Send(t, wh, path, webhooktest.Update(misfit, newPod())).WantDenied("the handler ran")
	if text := logText(t, log); strings.Contains(text, "hunter2") {
		t.Errorf("the log quotes the object: %s", text)
	}
}

func TestAMisfitThatAnEarlierHandlerCausedIsAFailure(t *testing.T) {
	wh := newWebHook(patching(`[{"op":"add","path":"/spec/hostPID","value":"yes"}]`))
	webhooks.Mutate(wh, onPods, labelling("a"))
	webhooktest.WantFailure(t, wh, path, createPod(), "after an earlier handler's patch")
	webhooktest.Send(t, wh, path, webhooktest.Create(`{"apiVersion":"v1","kind":"Pod","spec":{"hostIPC":1}}`)).WantDenied("cannot read the object")
}

// hoarder breaks the rule that an UnmarshalJSON copies what it keeps.
type hoarder struct{ kept []byte }

func (h *hoarder) UnmarshalJSON(data []byte) error { h.kept = data; return nil }

func TestAnUnmarshalerMayKeepWhatItWasGiven(t *testing.T) {
	first := received[hoarder](t, captured("pod-create-small"))
	for range 10 {
		received[hoarder](t, captured("pod-create-dryrun"))
	}
	wantEqual(t, string(first.New.kept), string(first.Object.Raw))
}

type explosive struct{}

func (*explosive) UnmarshalJSON([]byte) error { panic("boom") }

func TestAPanicInAnUnmarshalerIsAFailure(t *testing.T) {
	wh := newWebHook()
	webhooks.Validate(wh, onPods, typed[explosive](nil))
	webhooktest.WantFailure(t, wh, path, createPod(), "panicked")
}

var decodes int

type counted struct{ metav1.PartialObjectMetadata }

func (c *counted) UnmarshalJSON(data []byte) error {
	decodes++
	return json.Unmarshal(data, &c.PartialObjectMetadata)
}

func TestAChainDecodesEachObjectOnce(t *testing.T) {
	wh := newWebHook()
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		webhooks.Mutate(wh, onPods, func(_ context.Context, r *webhooks.Request[counted]) error {
			metav1.SetMetaDataLabel(&r.New.ObjectMeta, key, "1")
			return nil
		})
	}
	decodes = 0
	got := webhooktest.Admitted[corev1.Pod](webhooktest.Send(t, wh, path, webhooktest.Update(newPod(), newPod())))
	wantEqual(t, len(got.Labels), 5)
	wantEqual(t, decodes, 2)
}

// stale has a DeepCopy that was generated before Tags was added.
type stale struct {
	Tags []string `json:"tags"`
}

func (s *stale) DeepCopy() *stale { return new(*s) }

// private keeps its content where no copy can reach.
type private struct{ content map[string]any }

func (p *private) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &p.content) }
func (p *private) MarshalJSON() ([]byte, error)    { return json.Marshal(p.content) }

func TestEditsAreSeenInTypesThatAreHardToCopy(t *testing.T) {
	wh, route := newWebHook(), webhooks.On(path, everything, create)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[stale]) error { r.New.Tags[0] = "x"; return nil })
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[private]) error { r.New.content["n"] = 1; return nil })
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[untyped]) error { (*r.New)["m"] = []int{1}; return nil })
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[untyped]) error {
		(*r.New)["m"].([]any)[0] = (*r.New)["n"].(int64) + 1
		return nil
	})
	got := webhooktest.Send(t, wh, path, webhooktest.Create(`{"apiVersion":"a/v1","kind":"K","tags":["t"]}`))
	wantEqual(t, string(got.Object), `{"apiVersion":"a/v1","kind":"K","m":[2],"n":1,"tags":["x"]}`)
}

func TestAMutatorMayReplaceNewButNotDropIt(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, onPods, func(_ context.Context, r *podRequest) error {
		if r.New = r.New.DeepCopy(); r.Old != nil {
			r.New = nil
			return nil
		}
		r.New.Spec.Containers[0].Image = "app:2"
		return nil
	})
	wantEqual(t, string(webhooktest.Send(t, wh, path, createPod()).Patch), `[{"op":"replace","path":"/spec/containers/0/image","value":"app:2"}]`)
	webhooktest.WantFailure(t, wh, path, webhooktest.Update(newPod(), newPod()), "set New to nil")
	webhooktest.Send(t, wh, path, webhooktest.Delete(newPod())).WantUnmatched()
}
