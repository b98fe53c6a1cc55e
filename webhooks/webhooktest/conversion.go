package webhooktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/randfill"

	"github.com/hookmux/hookmux/internal/codec"
)

// Convert has the conversion handler h convert object, which is as for a
// [Review], to another version of its kind. It ends the test if that fails.
func Convert(t TB, h http.Handler, object any, version string) *unstructured.Unstructured {
	t.Helper()
	e, err := encode(object)
	if err != nil {
		t.Fatalf("convert: %v", err)
	}
	desired := schema.GroupVersion{Group: e.kind.Group, Version: version}.String()
	body := fmt.Appendf(nil, `{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{"uid":"1","desiredAPIVersion":%s,"objects":[%s]}}`,
		codec.AppendString(nil, desired), e.raw)
	answer := post(t, h, "/convert", Review{captured: body})
	var review struct {
		Response struct {
			Result           metav1.Status    `json:"result"`
			ConvertedObjects []map[string]any `json:"convertedObjects"`
		} `json:"response"`
	}
	err = utiljson.Unmarshal(answer.Body.Bytes(), &review)
	if r := review.Response; err != nil || r.Result.Status != metav1.StatusSuccess || len(r.ConvertedObjects) != 1 {
		t.Fatalf("want the %s in %s, got HTTP %d: %.2000s", e.kind.Kind, desired, answer.Code, answer.Body)
	}
	return &unstructured.Unstructured{Object: review.Response.ConvertedObjects[0]}
}

// WantRoundTrip converts object to version and back, and ends the test with a
// list of the fields that were lost or changed on the way. Pass it the result of
// [Filled] to leave no field untried.
func WantRoundTrip(t TB, h http.Handler, object any, version string) {
	t.Helper()
	there := Convert(t, h, object, version)
	e, _ := encode(object) // Convert has checked it
	var sent any
	_ = utiljson.Unmarshal(e.raw, &sent)
	if found := differences(nil, sent, Convert(t, h, there, e.kind.Version).Object); found != nil {
		t.Fatalf("want the %s unchanged after a trip to %s and back, got:\n%s", e.kind.Kind, version, strings.Join(found, "\n"))
	}
}

// differences takes null, an empty object and a missing field for the same, as
// Go types cannot keep them apart.
func differences(path []string, sent, back any) (found []string) {
	sentObject, wasObject := sent.(map[string]any)
	backObject, isObject := back.(map[string]any)
	sentList, _ := sent.([]any)
	backList, _ := back.([]any)
	switch {
	case (wasObject || sent == nil) && (isObject || back == nil):
		names := slices.AppendSeq(slices.Collect(maps.Keys(sentObject)), maps.Keys(backObject))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			found = append(found, differences(append(path, name), sentObject[name], backObject[name])...)
		}
	case len(sentList) > 0 && len(sentList) == len(backList):
		for i := range sentList {
			found = append(found, differences(append(path, strconv.Itoa(i)), sentList[i], backList[i])...)
		}
	case !reflect.DeepEqual(sent, back):
		was, _ := json.Marshal(sent) // both were JSON
		is, _ := json.Marshal(back)
		found = append(found, fmt.Sprintf("  %s: sent %.200s, got back %.200s", codec.FieldPath(path), was, is))
	}
	return found
}

// Filled returns an object of the given kind in which every field of T is set,
// to a random value that depends on seed. Edit what has to be valid.
func Filled[T any](t TB, kind schema.GroupVersionKind, seed int64) *unstructured.Unstructured {
	t.Helper()
	word := func(c randfill.Continue) string { return "w" + strconv.Itoa(c.Intn(1e6)) }
	filler := randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 2).MaxDepth(20).Funcs(
		// A zero would be left out, and so never be missed.
		func(v *bool, _ randfill.Continue) { *v = true },
		func(v *string, c randfill.Continue) { *v = word(c) },
		func(v *any, c randfill.Continue) { *v = word(c) },
		func(v *runtime.RawExtension, c randfill.Continue) { v.Raw = []byte(`{"` + word(c) + `":1}`) },
		func(v *resource.Quantity, c randfill.Continue) {
			*v = *resource.NewQuantity(1+c.Int63n(999), resource.DecimalSI)
		},
		func(v *metav1.Time, c randfill.Continue) { *v = metav1.Unix(1+c.Int63n(1<<31), 0) },
		func(v *json.RawMessage, c randfill.Continue) { *v = []byte(`{"` + word(c) + `":1}`) },
		func(v *metav1.ObjectMeta, c randfill.Continue) { // what a template can have
			v.Name, v.Labels, v.Annotations = word(c), map[string]string{word(c): word(c)}, map[string]string{word(c): word(c)}
		},
	)
	var value T
	filler.Fill(&value)
	u := &unstructured.Unstructured{}
	data, err := json.Marshal(&value)
	if err == nil {
		err = utiljson.Unmarshal(data, &u.Object)
	}
	if err != nil {
		t.Fatalf("fill a %T: %v", value, err)
	}
	u.SetGroupVersionKind(kind)
	u.Object["metadata"] = map[string]any{"name": "filled", "labels": map[string]any{"a": "b"}, "annotations": map[string]any{"c": "d"}}
	return u
}
