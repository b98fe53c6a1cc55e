package webhooks_test

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

func panicOfValidating[T any]() string {
	return panicOf(func() { webhooks.Validate(newWebHook(), onAnything, typed[T](nil)) })
}

type withSpec[T any] struct {
	Spec T `json:"spec"`
}

func TestAFieldThatWouldStayEmptyPanics(t *testing.T) {
	type container struct{ Image string }
	type embedding struct{ container }
	type nameless struct {
		Replicas int `json:",omitempty"`
	}
	type inlineMeta struct {
		metav1.ObjectMeta `json:",inline"`
	}
	type besideGenerated struct {
		corev1.PodSpec `json:",inline"`
		Extra          string
	}
	for field, got := range map[string]string{
		" Image ":           panicOfValidating[container](),
		" Spec.Image ":      panicOfValidating[withSpec[[]*embedding]](),
		" Spec.Spec.Image ": panicOfValidating[withSpec[map[string]withSpec[container]]](),
		" Spec.Replicas ":   panicOfValidating[withSpec[nameless]](),
		" Spec.Extra ":      panicOfValidating[withSpec[besideGenerated]](),
		" ObjectMeta ":      panicOfValidating[struct{ metav1.ObjectMeta }](),
		" Spec.ObjectMeta ": panicOfValidating[withSpec[inlineMeta]](),
	} {
		wantContains(t, got, field+"would stay empty")
	}
}

type generatedSpec struct{ Port int }

func (s *generatedSpec) DeepCopyInto(out *generatedSpec) { *out = *s }

type selfDecoding struct{ Text string }

func (s *selfDecoding) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.Text) }

func TestOnlyAFieldThatWouldStayEmptyPanics(t *testing.T) {
	type deliberate struct {
		metav1.TypeMeta
		Port     int                         `json:"Port"`
		Scratch  string                      `json:"-"`
		Items    []*deliberate               `json:"items"`
		Metadata struct{ metav1.ObjectMeta } `json:"metadata"`
		_        int
	}
	for name, got := range map[string]string{
		"a generated type":    panicOfValidating[withSpec[generatedSpec]](),
		"an UnmarshalJSON":    panicOfValidating[withSpec[selfDecoding]](),
		"tags of other sorts": panicOfValidating[deliberate](),
		"Unstructured":        panicOfValidating[unstructured.Unstructured](),
	} {
		if got != "<nil>" {
			t.Errorf("%s: %s", name, got)
		}
	}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		// InternalEvent is never sent.
		if path := codec.Untagged(goType); path != nil && kind.Version != "__internal" {
			t.Errorf("%s is refused for %v", kind, path)
		}
	}
}
