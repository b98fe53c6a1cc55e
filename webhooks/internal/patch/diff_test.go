package patch_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

type step struct {
	Name string `json:"name,omitempty"`
}

type rule struct {
	Key    string `json:"key,omitempty"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect,omitempty"`
}

type widget struct {
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Size    int64           `json:"size,omitempty"`
		Every   metav1.Duration `json:"every,omitempty"`
		Enabled bool            `json:"enabled,omitempty"`
		Tags    []string        `json:"tags,omitempty"`
		Steps   []step          `json:"steps,omitempty"`
		Rules   []rule          `json:"rules,omitempty"`
		Limits  struct {
			Max int `json:"max"`
		} `json:"limits"`
	} `json:"spec"`
	Status struct{} `json:"status"`
}

type images struct {
	Spec struct {
		Containers []image `json:"containers"`
	} `json:"spec"`
}

type image struct {
	Image string `json:"image"`
}

const anyOps = -1

// edits returns a test that an edit turns object into want, in ops operations.
func edits[T any](object string, edit func(*T), want string, ops int) func(*testing.T) {
	return func(t *testing.T) {
		got, gotOps, err := mutate(t, object, edit)
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, "the patched object", got, []byte(want))
		if ops != anyOps && gotOps != ops {
			t.Errorf("got %d operations, want %d", gotOps, ops)
		}
	}
}

func fails[T any](object string, edit func(*T), text string) func(*testing.T) {
	return func(t *testing.T) {
		if got, _, err := mutate(t, object, edit); err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %s and error %v, want an error containing %q", got, err, text)
		}
	}
}

func runAll(t *testing.T, tests map[string]func(*testing.T)) {
	for name, test := range tests {
		t.Run(name, test)
	}
}

func TestDiffOfObjects(t *testing.T) {
	size := func(n int64) func(*widget) { return func(w *widget) { w.Spec.Size = n } }
	annotate := func(w *widget) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, "demo.example/tier", "gold") }
	runAll(t, map[string]func(*testing.T){
		"an unknown field is kept": edits(`{"spec":{"future":"x"}}`, size(3), `{"spec":{"future":"x","size":3}}`, 1),
		"zeros and durations keep their spelling": edits(`{"spec":{"enabled":false,"every":"90m","tags":null}}`, size(3),
			`{"spec":{"enabled":false,"every":"90m","tags":null,"size":3}}`, 1),
		"a missing parent is created": edits(`{}`, size(3), `{"spec":{"size":3}}`, 1),
		"a null parent is created":    edits(`{"spec":null}`, size(3), `{"spec":{"size":3}}`, 1),
		"two missing parents":         edits(`{}`, func(w *widget) { w.Spec.Limits.Max = 1 }, `{"spec":{"limits":{"max":1}}}`, 1),
		"64 bits are exact":           edits(`{"spec":{"size":4611686018427387905}}`, func(w *widget) { w.Spec.Size++ }, `{"spec":{"size":4611686018427387906}}`, 1),
		"a zeroed field is removed":   edits(`{"spec":{"size":2,"future":"x"}}`, size(0), `{"spec":{"future":"x"}}`, 1),
		"a zero that T always writes": edits(`{"spec":{"limits":{"max":2}}}`, func(w *widget) { w.Spec.Limits.Max = 0 }, `{"spec":{"limits":{"max":0}}}`, 1),
		"no change, no patch":         edits(`{"spec":{"size":2,"every":"90m"}}`, size(2), `{"spec":{"size":2,"every":"90m"}}`, 0),
		"an empty map is no change":   edits(`{}`, func(w *widget) { w.Labels = map[string]string{} }, `{}`, 0),
		"a map is created":            edits(`{}`, annotate, `{"metadata":{"annotations":{"demo.example/tier":"gold"}}}`, 1),
		"a map keeps its keys": edits(`{"metadata":{"annotations":{"keep":"1"}}}`, annotate,
			`{"metadata":{"annotations":{"keep":"1","demo.example/tier":"gold"}}}`, 1),
		"odd keys are escaped": edits(`{"metadata":{"labels":{"a/~b":"1","":"2","\u003c":"3"}}}`,
			func(w *widget) { w.Labels = map[string]string{"": "4", "<": "5", "\"\n": "6"} },
			`{"metadata":{"labels":{"":"4","<":"5","\"\n":"6"}}}`, 4),
		"a changed duration": edits(`{"spec":{"every":"90m"}}`, func(w *widget) { w.Spec.Every.Duration = time.Hour }, `{"spec":{"every":"1h0m0s"}}`, 1),
		"a quantity keeps its spelling, also after it is read": edits(`{"spec":{"containers":[{"name":"a","resources":{"limits":{"cpu":"0.5"}}}]}}`,
			func(p *corev1.Pod) {
				p.Labels = map[string]string{"cpu": p.Spec.Containers[0].Resources.Limits.Cpu().String()}
				p.Spec.Containers[0].Resources.Limits["cpu"] = resource.MustParse("500m")
			},
			`{"metadata":{"labels":{"cpu":"500m"}},"spec":{"containers":[{"name":"a","resources":{"limits":{"cpu":"0.5"}}}]}}`, 1),
		"a pointer to zero is written": edits(`{}`, func(p *corev1.Pod) {
			p.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64)}
		}, `{"spec":{"securityContext":{"runAsUser":0}}}`, 1),
		"a nil pointer removes the whole value": edits(`{"spec":{"securityContext":{"future":1}}}`,
			func(p *corev1.Pod) { p.Spec.SecurityContext = nil }, `{"spec":{}}`, 1),
		"a new item brings no empty struct": edits(`{"spec":{}}`,
			func(p *corev1.Pod) { p.Spec.Containers = []corev1.Container{{Name: "a"}} }, `{"spec":{"containers":[{"name":"a"}]}}`, 1),
		"bytes": edits(`{"data":{"a":"YQ=="}}`, func(s *corev1.Secret) { s.Data["a"][0] = 'b' }, `{"data":{"a":"Yg=="}}`, 1),
	})
}

type (
	base struct {
		Shadowed string `json:"shadowed,omitempty"`
		Inner    string `json:"inner,omitempty"`
	}
	Extra struct {
		More int `json:"more,omitempty"`
	}
	oddities struct {
		base
		*Extra
		Shadowed string `json:"shadowed,omitempty"`
		Untagged string
		Skipped  string               `json:"-"`
		Quoted   int64                `json:"quoted,string,omitempty"`
		Zero     step                 `json:"zero,omitzero"`
		Raw      runtime.RawExtension `json:"raw,omitzero"`
		Number   json.Number          `json:"number,omitempty"`
		ByInt    map[int]string       `json:"byInt,omitempty"`
		Set      sortedSet            `json:"set,omitempty"`
		Pair     [1]step              `json:"pair,omitzero"`
		Float    float64              `json:"float,omitempty"`
		Next     *oddities            `json:"next,omitempty"`
	}
	sortedSet []string
)

func (s *sortedSet) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*[]string)(s))
	slices.Sort(*s)
	return err
}

func TestDiffFollowsEncodingJSON(t *testing.T) {
	runAll(t, map[string]func(*testing.T){
		"embedded, shadowed, untagged and skipped fields": edits(`{}`, func(o *oddities) {
			o.base, o.Extra, o.Untagged, o.Skipped = base{"hidden", "i"}, &Extra{1}, "u", "s"
		}, `{"inner":"i","more":1,"Untagged":"u"}`, 3),
		"the string option":               edits(`{"quoted":"1"}`, func(o *oddities) { o.Quoted++ }, `{"quoted":"2"}`, 1),
		"omitzero removes a known struct": edits(`{"zero":{"name":"a"}}`, func(o *oddities) { o.Zero.Name = "" }, `{}`, 1),
		"omitzero spares unknown fields": edits(`{"zero":{"name":"a","future":1}}`, func(o *oddities) { o.Zero.Name = "" },
			`{"zero":{"future":1}}`, 1),
		"omitzero fills in beside unknown fields": edits(`{"zero":{"future":1}}`, func(o *oddities) { o.Zero.Name = "a" },
			`{"zero":{"name":"a","future":1}}`, 1),
		"inside a RawExtension": edits(`{"raw":{"a":1.0,"big":18446744073709551615}}`,
			func(o *oddities) { o.Raw.Raw = []byte(`{"big": 18446744073709551614, "a": 1.0}`) }, `{"raw":{"a":1.0,"big":18446744073709551614}}`, 1),
		"json.Number":       edits(`{"number":1.50}`, func(o *oddities) { o.Number = "2.50" }, `{"number":2.5}`, 1),
		"integer keys":      edits(`{"byInt":{"1":"a"}}`, func(o *oddities) { o.ByInt[2] = "b" }, `{"byInt":{"1":"a","2":"b"}}`, 1),
		"a list that sorts": edits(`{"set":["b","a"]}`, func(o *oddities) { o.Set = o.Set[1:] }, `{"set":["b"]}`, 1),
		"an array that drops items": fails(`{"pair":[{"name":"a"},{"name":"b"}]}`, func(o *oddities) { o.Pair[0].Name = "c" },
			"pair: the handler's type drops or reorders items"),
		"NaN":     fails(`{}`, func(o *oddities) { o.Float = math.NaN() }, "NaN"),
		"a cycle": fails(`{}`, func(o *oddities) { o.Next = o }, "cycle"),
	})
}

func TestConvertWritesWhatEncodingJSONDoes(t *testing.T) {
	full := oddities{base{"hidden", "i"}, &Extra{1}, "s", "<u>", "x", 2, step{"z"}, runtime.RawExtension{Raw: []byte(`{"a": 1.0}`)},
		"1.50", map[int]string{1: "a"}, sortedSet{"b"}, [1]step{{"p"}}, 1e21, &oddities{}}
	for _, v := range []any{&full, &oddities{}, &widget{}, &map[string]any{"a": []int{1}, "b": nil, "c": uint64(1 << 63)}} {
		doc := patch.NewDocument([]byte("{}"))
		if err := doc.Convert(patch.Edit{Before: &struct{}{}, After: v}); err != nil {
			t.Fatal(err)
		}
		// Before v0.34, k8s.io/apimachinery writes this for a time that is not set.
		want := strings.ReplaceAll(string(marshal(t, v)), `"creationTimestamp":null`, "")
		want = strings.NewReplacer(`"a":1.0`, `"a":1`, `"number":1.50`, `"number":1.5`).Replace(want) // as they are stored
		wantJSON(t, "the result", doc.Bytes(), []byte(want))
	}
}

// defaulting makes up a list that the object lacks.
type defaulting twoLists[step]

func (d *defaulting) UnmarshalJSON([]byte) error { d.A = []step{{"default"}}; return nil }

func TestAnItemThatATypeMadeUpCanBeCopied(t *testing.T) {
	edits(`{}`, func(d *defaulting) { d.B = d.A }, `{"b":[{"name":"default"}]}`, 1)(t)
}

func TestDiffOfUntypedObjects(t *testing.T) {
	const object = `{"kind":"K","a":1.0,"n":3,"big":9007199254740993,"list":["x","y"],"nothing":null}`
	runAll(t, map[string]func(*testing.T){
		"other Go types for the same JSON are no change": edits(object, func(m *map[string]any) {
			(*m)["n"], (*m)["list"] = 3, []string{"x", "y"}
		}, object, 0),
		"null, empty and removed values": edits(object, func(u *unstructured.Unstructured) {
			u.Object["n"], u.Object["empty"], u.Object["big"] = nil, map[string]any{}, u.Object["big"].(int64)+2
			delete(u.Object, "nothing")
		}, `{"kind":"K","a":1.0,"n":null,"empty":{},"big":9007199254740995,"list":["x","y"]}`, 4),
		"a value changes its kind": edits(`{"a":{"b":1},"c":[1],"d":"1"}`, func(m *map[string]any) {
			*m = map[string]any{"a": []any{}, "c": step{"s"}, "d": 1}
		}, `{"a":[],"c":{"name":"s"},"d":1}`, 3),
		"no object is left": fails(object, func(u *unstructured.Unstructured) { u.Object = nil }, "left no object"),
		"a cycle":           fails(object, func(m *map[string]any) { (*m)["self"] = *m }, "cycle"),
	})
}

// Deep down, every field is walked, whether or not it changed.
func TestWhatIsUnchangedStaysAtAnyDepth(t *testing.T) {
	type deep struct {
		Next     *deep    `json:"next,omitempty"`
		Oddities oddities `json:"oddities"`
		Values   values   `json:"values"`
	}
	object := strings.Repeat(`{"next":`, 20) + `{"oddities":{"pair":[{"future":1}],"zero":{},"set":["b","a"],"number":1.50,"quoted":"0","next":null},
		"values":{"list":null,"time":null,"lists":{"a":null},"any":{},"stages":[],"on":false,"mode":"quick","containers":[]}}` + strings.Repeat("}", 20)
	edits(object, func(d *deep) {
		for d.Next != nil {
			d = d.Next
		}
		d.Oddities.Untagged = "u"
	}, strings.Replace(object, `"pair"`, `"Untagged":"u","pair"`, 1), 1)(t)
}

func TestDiffOfADeepObject(t *testing.T) {
	const depth = 2000
	nest := func(leaf string) string { return strings.Repeat(`{"a":`, depth) + leaf + strings.Repeat("}", depth) }
	edits(nest(`{"n":1}`), func(root *map[string]any) {
		m := *root
		for range depth {
			m = m["a"].(map[string]any)
		}
		m["n"] = 2
	}, nest(`{"n":2}`), 1)(t)
}
