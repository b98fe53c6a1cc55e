package codec_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "sigs.k8s.io/json"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

type (
	anything any
	varied   struct {
		metav1.TypeMeta `json:",inline"`
		Labels          map[string]string    `json:"labels"`
		Any             any                  `json:"any"`
		Named           anything             `json:"named"`
		List            []any                `json:"list"`
		Number          json.Number          `json:"number"`
		Raw             json.RawMessage      `json:"raw"`
		Extension       runtime.RawExtension `json:"extension"`
		Bytes           []byte               `json:"bytes"`
		Port            intstr.IntOrString   `json:"port"`
		Time            *metav1.Time         `json:"time"`
		Nanos           time.Duration        `json:"nanos"`
		Small           int8                 `json:"small"`
		Pair            [2]float32           `json:"pair"`
		Next            *varied              `json:"next"`
	}
	hidden struct {
		Any    any         `json:"any"`
		Number json.Number `json:"number"`
	}
	embedding struct {
		hidden `json:"next"`
		List   []any `json:"list"`
	}
	// The JSON library's own rules refuse these, but encoding/json's do not.
	sloppy struct {
		Tags    []string `json:"tags,string"` //nolint:staticcheck // the mistake under test
		Private struct{ _ int }
	}
)

func agree[T any](t *testing.T, data []byte) {
	t.Helper()
	want := new(T)
	wantErr := kjson.UnmarshalCaseSensitivePreserveInts(data, want)
	got, err := codec.TypeFor[T]().Decode(data)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s as %T:\ngot  %#v, %v\nwant %#v, %v", data, want, got, err, want, wantErr)
	}
}

func FuzzDecodeAgreesWithTheAPIServer(f *testing.F) {
	for _, seed := range []string{
		`{"labels":{"a":"1"},"Labels":{"a":"2"},"kind":"K"}`,
		`{"any":{"a":[9007199254740993,1.0,1e3,-0,18446744073709551616,null,true,{}]},"named":3,"list":[1,[]]}`,
		`{"any":1e999}`, `{"number":1.50}`, `{"number":"1"}`, `{"number":"x"}`, `{"small":128}`, `{"small":1.0}`,
		`{"raw": {"a" : 1},"extension":[1 ],"bytes":"YQ==","port":"http","time":"2027-01-01T00:00:00Z","nanos":5,"pair":[1,2,3]}`,
		`{"labels":{"a":null,"\ud800":"` + "\xff" + `"},"next":{"small":1},"next":{"small":null,"any":1}}`,
		`{"tags":["a"],"Private":{}}`, `{"next":{"any":1,"number":2}}`, `null`, `[]`, `{} {}`,
		string(fixture.Review("customresource-numbers")),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		agree[varied](t, data)
		agree[embedding](t, data)
		agree[sloppy](t, data)
		agree[map[string]any](t, data)
	})
}

func TestAMisfitNamesTheFieldAndNotTheValue(t *testing.T) {
	for object, want := range map[string]string{
		`{"spec":{"containers":[{},{"tty":"hunter2"}]}}`: "spec.containers[1].tty: the string does not fit bool",
		`{"spec":{"overhead":{"cpu":"hunter2"}}}`:        "spec.overhead.cpu: the string does not fit " + reflect.TypeFor[resource.Quantity]().String(),
		`{"metadata":{"creationTimestamp":"hunter2"}}`:   "metadata.creationTimestamp: the string does not fit v1.Time, such as 2006-01-02T15:04:05Z",
		`["hunter2"]`: "the list does not fit v1.Pod",
	} {
		if _, err := codec.TypeFor[corev1.Pod]().Decode([]byte(object)); err == nil || err.Error() != want || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", object, err, want)
		}
	}
}
