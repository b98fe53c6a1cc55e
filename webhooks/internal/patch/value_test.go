package patch_test

import (
	"encoding/json"
	"errors"
	"net/url"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type (
	// A mode has no text for its zero, and a link panics.
	mode int
	link struct{ *url.URL }

	options struct {
		On bool `json:"on,omitempty"`
	}
	stage struct {
		Name     string  `json:"name"`
		Required options `json:"required"`
		Optional options `json:"optional,omitempty"`
		Mode     mode    `json:"mode"`
	}
	values struct {
		*corev1.PodSpec `json:",inline"`
		List            []string             `json:"list"`
		Time            metav1.Time          `json:"time"`
		TimePointer     *metav1.Time         `json:"timePointer,omitempty"`
		Raw             runtime.RawExtension `json:"raw"`
		Lists           map[string][]string  `json:"lists,omitempty"`
		Any             map[string]any       `json:"any,omitempty"`
		Stages          []stage              `json:"stages,omitempty"`
		On              bool                 `json:"on,omitempty"`
		OnPointer       *bool                `json:"onPointer,omitempty"`
		Options         options              `json:"options,omitzero"`
		Mode            mode                 `json:"mode,omitempty"`
		Required        mode                 `json:"required"`
		Link            link                 `json:"link"`
	}
)

func (m *mode) UnmarshalText([]byte) error { *m = 1; return nil }

func (m mode) MarshalText() ([]byte, error) {
	if m != 1 {
		return nil, errors.New("no such mode")
	}
	return []byte("fast"), nil
}

func (l link) MarshalText() ([]byte, error) { return []byte(l.Host), nil }

func TestNoNullIsWrittenUnasked(t *testing.T) {
	const now = `"2027-01-01T00:00:00Z"`
	runAll(t, map[string]func(*testing.T){
		"cleared": edits(`{"list":["a"],"time":`+now+`,"timePointer":`+now+`,"raw":{"a":1},"lists":{"a":["b"]}}`, func(v *values) {
			v.List, v.Time, v.TimePointer, v.Raw, v.Lists["a"] = nil, metav1.Time{}, &metav1.Time{}, runtime.RawExtension{}, nil
		}, `{"lists":{"a":[]}}`, 5),
		"a new inline struct": edits(`{}`, func(v *values) { v.PodSpec = &corev1.PodSpec{NodeName: "n"} }, `{"nodeName":"n"}`, 1),
		"inside any":          edits(`{}`, func(v *values) { v.Any = map[string]any{"a": []string(nil), "b": corev1.PodSpec{}} }, `{"any":{"a":[],"b":{}}}`, 1),
		"asked for":           edits(`{"raw":1}`, func(v *values) { v.Raw.Raw, v.Any = []byte("null"), map[string]any{"a": nil} }, `{"raw":null,"any":{"a":null}}`, 2),
	})
}

func TestValuesThatASchemaCaresAbout(t *testing.T) {
	runAll(t, map[string]func(*testing.T){
		"a new item's required struct": edits(`{}`, func(v *values) { v.Stages = []stage{{Name: "a"}} }, `{"stages":[{"name":"a","required":{}}]}`, 1),
		"true to false": edits(`{"on":true,"onPointer":true,"options":{"on":true}}`, func(v *values) { *v = values{} },
			`{"on":false,"options":{"on":false}}`, 3),
		"a zero that refuses to marshal is set": edits(`{}`, func(v *values) { v.Mode, v.Required, v.Link = 1, 1, link{&url.URL{Host: "h"}} },
			`{"mode":"fast","required":"fast","link":"h"}`, 3),
		"or cleared":                 edits(`{"mode":"fast","required":"fast"}`, func(v *values) { v.Mode, v.Required = 0, 0 }, `{}`, 2),
		"another value that refuses": fails(`{}`, func(v *values) { v.Mode = 2 }, "no such mode"),
	})
}

// The API server stores 1.0 as 1, and then takes the next 1.0 for a change, which raises the generation.
func TestAWholeNumberIsWrittenAsAnInteger(t *testing.T) {
	type quoted struct {
		Version json.Number `json:"version,string,omitempty"`
	}
	setRaw := func(v *values) { v.Raw.Raw = []byte(`{"a": 1.0, "b": [1e3, 1.50, "1.0"], "c": 9007199254740993}`) }
	setNumber := func(v *values) { v.Any = map[string]any{"a": json.Number("1.0")} }
	const raw, number = `{"raw":{"a":1,"b":[1000,1.5,"1.0"],"c":9007199254740993}}`, `{"any":{"a":1}}`
	runAll(t, map[string]func(*testing.T){
		"raw JSON":             edits(`{}`, setRaw, raw, 1),
		"raw JSON, again":      edits(raw, setRaw, raw, 0),
		"a json.Number":        edits(`{}`, setNumber, number, 1),
		"a json.Number, again": edits(number, setNumber, number, 0),
		"but not in a string":  edits(`{}`, func(q *quoted) { q.Version = "1.0" }, `{"version":"1.0"}`, 1),
	})
}

func TestThePatchAndTheDecoderAgreeOnTags(t *testing.T) {
	type tags struct {
		Embedded options           `json:",embed"`
		Pointer  *Extra            `json:",embed"`
		Rest     map[string]string `json:",embed"`
		Named    step              `json:"named,embed,omitzero"`
		Inline   step              `json:",inline,omitzero"`
		AnyCase  string            `json:"anyCase,case:ignore,omitempty"`
		Dash     string            `json:"-,omitempty"`    //nolint:staticcheck // the name is the point
		Quote    string            `json:"it's,omitempty"` //nolint:staticcheck // the same
		Bytes    [2]byte           `json:"bytes,omitzero"`
	}
	type rawRest struct {
		Size int            `json:"size"`
		Rest jsontext.Value `json:",embed"`
	}
	full := tags{options{true}, &Extra{1}, map[string]string{"x": "y"}, step{"a"}, step{"b"}, "c", "d", "e", [2]byte{1, 2}}
	const spelled = `{"on":true,"more":1,"x":"y","named":{"name":"a"},"Inline":{"name":"b"},"anyCase":"c","-":"d","it":"e","bytes":[1,2]}`
	runAll(t, map[string]func(*testing.T){
		"written":   edits(`{}`, func(v *tags) { *v = full }, spelled, anyOps),
		"read back": edits(spelled, func(v *tags) { *v = full }, spelled, 0),
		"raw rest":  edits(`{"size":1,"x":1}`, func(v *rawRest) { v.Size, v.Rest = 2, jsontext.Value(`{"y":2}`) }, `{"size":2,"y":2}`, 3),
		"edited":    edits(`{"ANYCASE":"a","x":"1","y":"2"}`, func(v *tags) { v.AnyCase += "b"; delete(v.Rest, "x") }, `{"ANYCASE":"ab","y":"2"}`, 2),
	})
}

func TestANilItemIsWrittenEmpty(t *testing.T) {
	runAll(t, map[string]func(*testing.T){
		"a list": edits(`{"a":[["x"]]}`, func(l *twoLists[[]string]) { l.A = [][]string{nil, nil} }, `{"a":[[],[]]}`, anyOps),
		"a map":  edits(`{}`, func(l *twoLists[map[string]string]) { l.A = append(l.A, nil) }, `{"a":[{}]}`, anyOps),
	})
}
