package webhooktest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// Convert has the conversion handler h convert object, which is as for a
// [Review], to another version of its kind. It ends the test if that fails.
func Convert(t TB, h http.Handler, object any, version string) *unstructured.Unstructured {
	t.Helper()
	return convert(t, h, object, version, "")
}

func convert(t TB, h http.Handler, object any, version, remark string) *unstructured.Unstructured {
	t.Helper()
	e, err := encode(object)
	if err != nil {
		t.Fatalf("convert: %v", err)
	}
	desired := schema.GroupVersion{Group: e.kind.Group, Version: version}.String()
	converted, err := standin.Convert(context.Background(), h, e.raw, desired)
	if err != nil {
		t.Fatalf("want the %s%s in %s, %v", e.kind.Kind, remark, desired, err)
	}
	return &unstructured.Unstructured{Object: converted}
}

// WantRoundTrip converts object to version and back, and ends the test with a
// list of the fields that were lost or changed on the way. Pass it the result of
// [Filled] to leave no field untried.
//
// It also wants both directions to convert an object that has only metadata, since
// server-side apply sends those whatever the schema requires.
func WantRoundTrip(t TB, h http.Handler, object any, version string) {
	t.Helper()
	there := Convert(t, h, object, version)
	e, _ := encode(object) // Convert has checked the object
	var sent map[string]any
	_ = utiljson.Unmarshal(e.raw, &sent)
	back := Convert(t, h, there, e.kind.Version)
	if found := differences(nil, sent, back.Object); found != nil {
		list := strings.Join(found, "\n")
		t.Fatalf("want the %s unchanged after a trip to %s and back, got:\n%s", e.kind.Kind, version, list)
	}
	for _, trip := range []struct{ from, to string }{{e.kind.Version, version}, {version, e.kind.Version}} {
		bare := &unstructured.Unstructured{Object: map[string]any{"metadata": sent["metadata"]}}
		bare.SetGroupVersionKind(e.kind.GroupKind().WithVersion(trip.from))
		convert(t, h, bare, trip.to, " that has only metadata, as server-side apply sends,")
	}
}

// differences describes each field that did not come back as it was sent. An empty
// object may appear, as a Go struct cannot be absent. An empty object that disappears
// is a loss: {} may select something, as emptyDir does.
func differences(path []string, sent, back any) (found []string) {
	sentObject, wasObject := sent.(map[string]any)
	backObject, isObject := back.(map[string]any)
	sentList, _ := sent.([]any)
	backList, _ := back.([]any)
	cameBackAsObject := isObject && (wasObject || sent == nil)
	lostAllMembers := len(sentObject) > 0 && back == nil
	switch {
	case cameBackAsObject || lostAllMembers:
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
