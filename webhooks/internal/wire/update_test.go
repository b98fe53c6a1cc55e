package wire_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

type planner struct{ *codec.Type }

func (p planner) Plan(*admissionv1.AdmissionRequest) *codec.Type { return p.Type }

func largeUpdate(updated, old string) []byte {
	return fmt.Appendf(nil, `{"request":{"uid":%q,"operation":"UPDATE","object":%s,"oldObject":%s}}`, strings.Repeat("1", 5000), updated, old)
}

// decodeUpdate wants each object of a large update to be what decoding it alone gives.
func decodeUpdate[T any](t *testing.T, updated, old string) (_, _ *T) {
	t.Helper()
	objectType := codec.TypeFor[T]()
	review, refusal := wire.DecodeReview(largeUpdate(updated, old), planner{objectType})
	if refusal != nil {
		t.Fatal(refusal.Message)
	}
	for object, got := range map[*string]any{&updated: review.New.Value, &old: review.Old.Value} {
		if want, err := objectType.Decode([]byte(*object)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%.200s gave %+v, want %+v (error: %v)", *object, got, want, err)
		}
	}
	return review.New.Value.(*T), review.Old.Value.(*T)
}

func TestTheObjectsOfAnUpdateShareNoMemory(t *testing.T) {
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(fixture.Review("pod-create-realistic"), &review); err != nil {
		t.Fatal(err)
	}
	pod := string(review.Request.Object.Raw)
	updated, old := decodeUpdate[corev1.Pod](t, strings.Replace(pod, `"labels":{`, `"labels":{"new":"1",`, 1), pod)
	want := old.DeepCopy()
	updated.Spec.Containers[0].Env[0].Name = "changed"
	clear(updated.Spec.Containers[0].Resources.Limits)
	if !reflect.DeepEqual(old, want) {
		t.Error("an edit of the new object changed the old one")
	}
}

func TestAnUpdateDecodesAsItsObjectsDoAlone(t *testing.T) {
	type (
		Inner struct {
			Status map[string]any `json:"status"`
		}
		plain struct {
			Inner
			Spec  map[string]any `json:"spec"`
			Count int            `json:"count"`
		}
		pointing struct{ *Inner }
		options  struct {
			Count int `json:"count,string"`
			Inner `json:"spec,case:ignore"`
		}
	)
	objects := []string{
		`{}`, `{"spec":null}`, `{"spec":{"a":1},"count":1}`, `{"count":12,"spec":{"a":1},"status":{"a":1}}`, ` { "spec" : {"a":1} , "future" : [{}] } `,
		`{"spec":{"a":1.5}}`, `{"Spec":{"a":1},"sp\u0065c":{"c":3}}`,
	}
	for _, updated := range objects {
		for _, old := range objects {
			decodeUpdate[plain](t, updated, old)
			decodeUpdate[pointing](t, updated, old)
		}
	}
	decodeUpdate[options](t, `{"count":"1","SPEC":{"status":{}}}`, `{"count":"2"}`)
}

func TestAnUpdateWithAMemberTwiceIsNotDecodedAhead(t *testing.T) {
	for _, objects := range [][2]string{{`{"spec":{},"spec":{"nodeName":"a"}}`, `{"spec":{}}`}, {`{"spec":{}}`, `{"spec":{"nodeName":"a"},"spec":{}}`}} {
		review, refusal := wire.DecodeReview(largeUpdate(objects[0], objects[1]), planner{codec.TypeFor[corev1.Pod]()})
		if refusal != nil || review.New.Value != nil || review.Old.Value != nil || string(review.Request.OldObject.Raw) != objects[1] {
			t.Errorf("%s: got %+v and the refusal %v, want only the raw objects", objects, review, refusal)
		}
	}
}
