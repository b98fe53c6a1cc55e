package codec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

type (
	promoted struct{ resource.Quantity }
	renamed  resource.Quantity
	// days holds no list, but may decode one on the way.
	days int
	// aliased calls encoding/json, as types that fill in defaults do.
	aliased struct {
		Note  string             `json:"note"`
		Size  resource.Quantity  `json:"size"`
		Steps []corev1.Container `json:"steps"`
	}
	// union is laid out unlike its JSON, and scans that again at each level.
	union struct{ One *tree }
	tree  struct {
		Items *union `json:"items"`
		Text  string `json:"text"`
	}
	holder struct {
		Direct   resource.Quantity               `json:"direct"`
		Flag     resource.QuantityValue          `json:"flag"`
		Days     days                            `json:"days"`
		Promoted promoted                        `json:"promoted"`
		Renamed  *renamed                        `json:"renamed"`
		Aliased  []aliased                       `json:"aliased"`
		Loose    resource.Quantity               `json:"loose,case:ignore"`
		Rest     map[string]corev1.ResourceList  `json:",embed"`
		Keyed    map[int]resource.Quantity       `json:"keyed"`
		Quoted   int8                            `json:"quoted,string"`
		Any      any                             `json:"any"`
		Tree     tree                            `json:"tree"`
		Steps    []corev1.Container              `json:"steps"`
		Lists    [][]metav1.Duration             `json:"lists"`
		Pointers map[string]*corev1.VolumeSource `json:"pointers"`
	}
)

func (r *renamed) UnmarshalJSON(data []byte) error {
	return (*resource.Quantity)(r).UnmarshalJSON(data)
}
func (u *union) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &u.One) }

func (*days) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, new(any)) }

func (a *aliased) UnmarshalJSON(data []byte) error {
	type plain aliased
	return json.Unmarshal(data, (*plain)(a))
}

func repeated(item string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestACostlyQuantityIsFoundWhereverItWouldBeParsed(t *testing.T) {
	for object, field := range map[string]string{
		`{"direct":X}`: "direct", `{"promoted":X}`: "promoted", `{"renamed":X}`: "renamed", `{"keyed":{"1":X}}`: "keyed[1]",
		`{"aliased":[{"size":X}]}`: "aliased[0]", `{"aliased":[{"SIZE":X}]}`: "aliased[0]", `{"\u0064irect":X}`: "direct",
		`{"other":{"cpu":X}}`: "other.cpu", `{"LOOSE":X}`: "LOOSE",
		`{"flag":X}`: "flag", `{"aliased":[{"steps":[{"resources":{"limits":{"cpu":X}}}]}]}`: "aliased[0]", `{"aliased":[{"other":{"annotations":{"a":X}}}]}`: "",
		`{"any":X}`: "", `{"aliased":[{"note":X}]}`: "", `{"steps":[{"image":X,"future":X}]}`: "",
	} {
		for shift := range 8 {
			_, err := codec.TypeFor[holder]().Decode([]byte(strings.Repeat(" ", shift) + strings.ReplaceAll(object, "X", "\"\u00a01e-100\"")))
			if (err != nil) != (field != "") || err != nil && !regexp.MustCompile(`^`+regexp.QuoteMeta(field)+`: the \w+ does not fit resource.Quantity: the limit`).MatchString(err.Error()) {
				t.Errorf("%s: got %v", object, err)
			}
		}
	}
}

func TestTheLimitsOnAQuantityAreExact(t *testing.T) {
	digits := strings.Repeat("1", 64)
	for text, fits := range map[string]bool{
		"1e99": true, "1e-99": true, "1E+99": true, "100E": true, "-" + digits + "Ki": true, "0." + digits[1:]: true,
		"1e100": false, "1e-100": false, ".1E+100": false, "e-100": false, digits + "1": false, "0." + digits: false,
	} {
		if _, err := codec.TypeFor[resource.Quantity]().Decode([]byte(`"` + text + `"`)); (err == nil) != fits {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// With quadratic parsing, this would outlast the test's timeout.
func TestApimachinerysOtherTypesTakeLongValues(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	digits := strings.Repeat("0", 16<<20)
	for _, tc := range []struct {
		goType reflect.Type
		text   string
	}{
		{reflect.TypeFor[metav1.Duration](), `"0.` + digits + `1s"`},
		{reflect.TypeFor[metav1.Duration](), `"` + strings.Repeat("1ns", 1<<20) + `"`},
		{reflect.TypeFor[metav1.Time](), `"2027-01-01T00:00:00.` + digits + `Z"`},
		{reflect.TypeFor[intstr.IntOrString](), `"` + digits + `"`},
		{reflect.TypeFor[metav1.GroupVersion](), `"a/` + digits + `"`},
		{reflect.TypeFor[any](), `0.` + digits + `1`},
	} {
		if _, err := codec.TypeOf(tc.goType).Decode([]byte(tc.text)); err != nil {
			t.Errorf("%s: %v", tc.goType, err)
		}
	}
}

func TestEveryWayToAmplifyIsTooLarge(t *testing.T) {
	for name, object := range map[string]string{
		"structs":             `{"steps":[` + repeated(`{}`, 110_000) + `]}`,
		"pointers":            `{"pointers":{` + repeated(`"#":{}`, 250_000) + `}}`,
		"small maps":          `{"any":[` + repeated(`{"":0}`, 400_000) + `]}`,
		"lists":               `{"lists":[` + repeated(`[]`, 1_500_000) + `]}`,
		"on the way":          `{"days":[` + repeated(`{"":0}`, 400_000) + `]}`,
		"in an unmarshaler":   `{"aliased":[{"steps":[` + repeated(`0`, 110_000) + `]}]}`,
		"in another case":     `{"aliased":[{"STEPS":[` + repeated(`0`, 200_000) + `]}]}`,
		"nested unmarshalers": `{"tree":` + strings.Repeat(`{"items":`, 5000) + `{"text":"` + strings.Repeat("a", 1<<20) + `"` + strings.Repeat("}", 5002),
	} {
		_, err := codec.TypeFor[holder]().Size([]byte(object), codec.DefaultMaxDecoded)
		if misfit := (*codec.MisfitError)(nil); !errors.As(err, &misfit) || !misfit.TooLarge {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A wide is written as a string.
type wide struct{ Parts [25]string }

func (*wide) UnmarshalText([]byte) error { return nil }

func TestScalarsCountAsTheStructsThatTheyFill(t *testing.T) {
	for goType, object := range map[*codec.Type]string{
		codec.TypeFor[[]wide]():          `[` + repeated(`""`, 200_000) + `]`,
		codec.TypeFor[[]*wide]():         `[` + repeated(`""`, 200_000) + `]`,
		codec.TypeFor[map[string]wide](): `{` + repeated(`"#":""`, 200_000) + `}`,
	} {
		if size, err := goType.Size([]byte(object), codec.DefaultMaxDecoded); err == nil {
			t.Errorf("%s: got the size %d", goType.Go, size)
		}
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// schema has the shape of a CRD's: wide, recursive, and with parts that decode themselves.
type schema struct {
	Type       string            `json:"type"`
	Required   []string          `json:"required"`
	Properties map[string]schema `json:"properties"`
	Items      *schemaOrList     `json:"items"`
	AllOf      []schema          `json:"allOf"`
	Rest       [480]byte         `json:"-"`
}

type schemaOrList struct {
	One  *schema
	List []schema
}

func (s *schemaOrList) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.One) }

// An application has a status of many small entries, beside the wide items of its spec.
type application struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Jobs []batchv1.JobTemplateSpec `json:"jobs"`
	} `json:"spec"`
	Status struct {
		Resources []corev1.ObjectReference `json:"resources"`
	} `json:"status"`
}

// Each object is about as long as etcd can store, and denser than people write them.
func TestWhatEtcdCanStoreFitsAndSizeIsNotTooLow(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	pod := func(spec string) string { return `{"spec":{` + spec + `}}` }
	field := `"name#":{"type":"object","required":["key"],"properties":{"key":{"type":"string"},"values":{"type":"array","items":{"type":"string"}}}}`
	entry := `{"apiVersion":"v1","kind":"Secret","name":"s#"}`
	managed := `"k:{\"name\":\"s#\"}":{".":{},"f:apiVersion":{},"f:kind":{},"f:name":{}}`
	container := `{"name":"c#","image":"i","resources":{},"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","imagePullPolicy":"Always"}`
	for name, tc := range map[string]struct {
		goType *codec.Type
		object string
	}{
		"containers": {codec.TypeFor[corev1.Pod](), pod(`"containers":[` + repeated(container, 25_000) + `]`)},
		"env":        {codec.TypeFor[corev1.Pod](), pod(`"containers":[{"env":[` + repeated(`{"name":"VARIABLE_#","value":"1"}`, 70_000) + `]}]`)},
		"volumes":    {codec.TypeFor[corev1.Pod](), pod(`"volumes":[` + repeated(`{"name":"volume-#","secret":{"secretName":"s#"}}`, 50_000) + `]`)},
		"arguments":  {codec.TypeFor[corev1.Pod](), pod(`"containers":[{"args":[` + repeated(`"a"`, 500_000) + `]}]`)},
		"a selector": {codec.TypeFor[corev1.Pod](), pod(`"nodeSelector":{` + repeated(`"k#":""`, 120_000) + `}`)},
		"quantities": {codec.TypeFor[corev1.Pod](), pod(`"overhead":{` + repeated(`"a.b/#":"1"`, 80_000) + `}`)},
		"a schema with no descriptions": {codec.TypeFor[schema](),
			strings.Repeat(`{"properties":{"a":`, 15) + `{"properties":{` + repeated(field, 10_500) + `}}` + strings.Repeat("}}", 15)},
		"a status": {codec.TypeFor[application](), `{"status":{"resources":[` + repeated(entry, 27_000) + `]}}`},
		"a status with managedFields": {codec.TypeFor[application](),
			`{"metadata":{"managedFields":[{"fieldsV1":{` + repeated(managed, 11_500) + `}}]},"status":{"resources":[` + repeated(entry, 11_500) + `]}}`},
	} {
		object := []byte(tc.object)
		for _, goType := range []*codec.Type{tc.goType, codec.TypeFor[unstructured.Unstructured]()} {
			size, sizeErr := goType.Size(object, codec.DefaultMaxDecoded)
			before := heapInUse()
			value, err := goType.Decode(object)
			took := heapInUse() - before
			t.Logf("%s, %d KB, as %s: took %d MiB, and Size says %d", name, len(object)/1000, goType.Go, took>>20, size>>20)
			if err := errors.Join(sizeErr, err); err != nil || size+int64(len(object)) < took*3/4 {
				t.Errorf("%s as %s: %v", name, goType.Go, err)
			}
			runtime.KeepAlive(value)
		}
	}
}

func TestSalvageZeroesOnlyWhatDoesNotFit(t *testing.T) {
	object := `{"quoted":"300","direct":"1e-999999999","loose":"1","aliased":[{"note":"a","size":"1e100"},{"note":"1e100"}],
		"steps":[` + repeated(`0`, 100_000) + `],"lists":[["2d","1s"],7]}`
	want := &holder{
		Loose:   resource.MustParse("1"),
		Aliased: []aliased{{}, {Note: "1e100"}},
		Lists:   [][]metav1.Duration{{{}, {Duration: time.Second}}, nil},
	}
	got := codec.TypeFor[holder]().Salvage([]byte(object), 32<<20)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(holder{}, "Flag", "Promoted")); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

func FuzzBoundIsNeverBelowSizeAndSalvageKeepsWhatFits(f *testing.F) {
	for _, seed := range []string{
		`{"direct":"1e100","steps":[null,{},0],"any":[[{"a":[]}]],"pointers":{"a":{"nfs":{}},"b":null}}`,
		`{"aliased":[{"steps":[0,0]}],"quoted":"1","x":{"a":"1"},"lists":[[],["1s"]],"renamed":null,"keyed":{"1":1}}`,
		`{"spec":{"containers":[{"resources":{"limits":{"cpu":"1e-100"}},"ports":[{},null]}],"overhead":{"a":1}},"metadata":{"labels":{"a":1}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) {
			return
		}
		for _, goType := range []*codec.Type{codec.TypeFor[holder](), codec.TypeFor[corev1.Pod](), codec.TypeFor[varied](), codec.TypeFor[map[string]any]()} {
			size, sizeErr := goType.Size(data, codec.DefaultMaxDecoded)
			if goType.Bound(data) < size {
				t.Errorf("%s: Size is %d, and Bound %d", goType.Go, size, goType.Bound(data))
			}
			salvaged := goType.Salvage(data, codec.DefaultMaxDecoded)
			if want, err := goType.Decode(data); err == nil && sizeErr == nil && !reflect.DeepEqual(salvaged, want) {
				t.Errorf("%s: salvaged %v of %v", goType.Go, salvaged, want)
			}
		}
	})
}
