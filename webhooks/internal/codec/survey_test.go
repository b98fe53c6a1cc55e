package codec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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
		`{"aliased":[{"size":X}]}`: "aliased[0].size", `{"aliased":[{"SIZE":X}]}`: "aliased[0].SIZE", `{"\u0064irect":X}`: "direct",
		`{"other":{"cpu":X}}`: "other.cpu", `{"LOOSE":X}`: "LOOSE",
		`{"flag":X}`: "flag", `{"aliased":[{"other":{"annotations":X}}]}`: "aliased[0].other.annotations", `{"aliased":[{"other":{"annotations":{"a":X}}}]}`: "",
		`{"any":X}`: "", `{"aliased":[{"note":X}]}`: "", `{"steps":[{"image":X,"future":X}]}`: "",
	} {
		for shift := range 8 {
			_, err := codec.TypeFor[holder]().Decode([]byte(strings.Repeat(" ", shift) + strings.ReplaceAll(object, "X", "\"\u00a01e-100\"")))
			if (err != nil) != (field != "") || err != nil && !strings.HasPrefix(err.Error(), field+": the string does not fit resource.Quantity: the limit") {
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
		"structs":             `{"steps":[` + repeated(`{}`, 100_000) + `]}`,
		"pointers":            `{"pointers":{` + repeated(`"#":{}`, 250_000) + `}}`,
		"small maps":          `{"any":[` + repeated(`{"":0}`, 400_000) + `]}`,
		"lists":               `{"lists":[` + repeated(`[]`, 1_500_000) + `]}`,
		"on the way":          `{"days":[` + repeated(`{"":0}`, 400_000) + `]}`,
		"in an unmarshaler":   `{"aliased":[{"steps":[` + repeated(`0`, 100_000) + `]}]}`,
		"in another case":     `{"aliased":[{"STEPS":[` + repeated(`0`, 200_000) + `]}]}`,
		"nested unmarshalers": `{"tree":` + strings.Repeat(`{"items":`, 5000) + `{"text":"` + strings.Repeat("a", 1<<20) + `"` + strings.Repeat("}", 5002),
	} {
		_, err := codec.TypeFor[holder]().Decode([]byte(object))
		if misfit := (*codec.MisfitError)(nil); !errors.As(err, &misfit) || !misfit.TooLarge {
			t.Errorf("%s: got %v", name, err)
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

// Each Pod is a list of the shortest items that the API server accepts, about as
// long as etcd can store in protobuf.
func TestTheDensestStorableObjectsFitAndSizeIsNearTheTruth(t *testing.T) {
	for name, spec := range map[string]string{
		"containers": `"containers":[` + repeated(`{"name":"c#","image":"i","resources":{},"terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","imagePullPolicy":"Always"}`, 25_000) + `]`,
		"env":        `"containers":[{"env":[` + repeated(`{"name":"E#"}`, 130_000) + `]}]`,
		"volumes":    `"volumes":[` + repeated(`{"name":"v#","emptyDir":{}}`, 95_000) + `]`,
		"arguments":  `"containers":[{"args":[` + repeated(`"a"`, 500_000) + `]}]`,
		"a selector": `"nodeSelector":{` + repeated(`"k#":""`, 120_000) + `}`,
		"quantities": `"overhead":{` + repeated(`"a.b/#":"1"`, 80_000) + `}`,
	} {
		object := []byte(`{"spec":{` + spec + `}}`)
		for _, goType := range []*codec.Type{codec.TypeFor[corev1.Pod](), codec.TypeFor[unstructured.Unstructured]()} {
			before := heapInUse()
			value, err := goType.Decode(object)
			took := heapInUse() - before
			size, _ := goType.Size(object)
			if err != nil || size+int64(len(object)) < took || size > 4*took {
				t.Errorf("%s as %s: %v; took %d bytes, and Size says %d", name, goType.Go, err, took, size)
			}
			runtime.KeepAlive(value)
		}
	}
}

func TestMendLeavesOutOnlyWhatDoesNotFit(t *testing.T) {
	mended, misfits := codec.TypeFor[holder]().Mend([]byte(`{"quoted":"300", "direct":"1","aliased":[{"note":1},{"note":"a","size":"1e100"}],
		"lists":[["2d","1s",null],7],"keyed":{"x":"1"},"any":{"a":1e999,"b":[]},"steps":[{"future":[1, 2]}]}`))
	var fields []string
	for _, m := range misfits {
		fields = append(fields, m.Field)
	}
	want := `{"direct":"1","aliased":[{"note":"a"}],"lists":[["1s"]],"any":{"b":[]},"steps":[{"future":[1, 2]}]}`
	if diff := cmp.Diff(want, string(mended)) + cmp.Diff([]string{"quoted", "aliased[0]", "aliased[1].size", "lists[0][0]", "lists[0][2]"}, fields); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func FuzzSurveyAgreesWithBoundAndDecode(f *testing.F) {
	for _, seed := range []string{
		`{"direct":"1e100","steps":[null,{},0],"any":[[{"a":[]}]],"pointers":{"a":{"nfs":{}},"b":null}}`,
		`{"aliased":[{"steps":[0,0]}],"quoted":"1","x":{"a":"1"},"lists":[[],["1s"]],"renamed":null,"keyed":{"1":1}}`,
		`{"spec":{"containers":[{"resources":{"limits":{"cpu":"1e-100"}},"ports":[{},null]}],"overhead":{"a":1}},"metadata":{"labels":{"a":1}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, goType := range []*codec.Type{codec.TypeFor[holder](), codec.TypeFor[corev1.Pod](), codec.TypeFor[varied](), codec.TypeFor[map[string]any]()} {
			_, err := goType.Decode(data)
			mended, misfits := goType.Mend(data)
			size, _ := goType.Size(data)
			if !json.Valid(data) {
				continue
			}
			if err == nil && goType.Bound(data) < size-128<<10 { // Bound leaves out the few levels of a type that does not nest
				t.Errorf("%s: Size is %d, and Bound %d", goType.Go, size, goType.Bound(data))
			}
			if (err == nil) != (misfits == nil) {
				t.Errorf("%s: Decode says %v, and Mend %v", goType.Go, err, misfits)
			}
			if _, err := goType.Decode(mended); mended != nil && err != nil {
				t.Errorf("%s: mended to %s: %v", goType.Go, mended, err)
			}
		}
	})
}
