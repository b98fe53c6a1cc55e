package webhooktest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type job struct {
	metav1.ObjectMeta `json:"metadata"`
	Paused            bool                   `json:"paused,omitempty"`
	Pod               corev1.PodTemplateSpec `json:"pod"`
	Raw               json.RawMessage        `json:"raw"`
}

func TestARoundTripFindsLostFields(t *testing.T) {
	hub := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Job"}
	whole := func(_ context.Context, in, out *job) error { *out = *in; return nil }
	lossy := func(_ context.Context, in, out *job) error {
		out.Pod, out.Raw = in.Pod, in.Raw
		out.Pod.Name, out.Pod.Spec.Containers[0].TTY = "", false
		return nil
	}
	var h conversion.Handler
	conversion.Add(&h, hub, "v1", whole, whole)
	conversion.Add(&h, hub, "v0", whole, lossy)

	for seed := range int64(5) {
		filled := webhooktest.Filled[job](t, hub, seed)
		webhooktest.WantRoundTrip(t, &h, filled, "v1")
		wantFatal(t, "got:\n  paused: sent true, got back false\n  pod.metadata.name: sent",
			func(t webhooktest.TB) { webhooktest.WantRoundTrip(t, &h, filled, "v0") })
		wantFatal(t, "pod.spec.containers[0].tty: sent true, got back false",
			func(t webhooktest.TB) { webhooktest.WantRoundTrip(t, &h, filled, "v0") })
	}
	wantFatal(t, "is unknown", func(t webhooktest.TB) { webhooktest.Convert(t, &h, webhooktest.Filled[job](t, hub, 0), "v9") })
}

func TestARoundTripFindsWhatTheAPIServerWouldTripOver(t *testing.T) {
	type sized struct {
		metav1.ObjectMeta `json:"metadata"`
		Size              *int `json:"size,omitempty"`
	}
	hub := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Sized"}
	whole := func(_ context.Context, in, out *sized) error { *out = *in; return nil }
	trusting := func(_ context.Context, in, out *sized) error { out.Size = new(*in.Size); return nil }
	labelling := func(_ context.Context, _, out *sized) error { out.Labels["size"] = "1 GiB"; return nil }
	var h conversion.Handler
	conversion.Add(&h, hub, "there", whole, trusting)
	conversion.Add(&h, hub, "back", trusting, whole)
	conversion.Add(&h, hub, "labelled", whole, labelling)
	for version, text := range map[string]string{
		"there": "the Sized that has only metadata", "back": "the Sized that has only metadata", "labelled": "would refuse the label",
	} {
		wantFatal(t, text, func(t webhooktest.TB) {
			webhooktest.WantRoundTrip(t, &h, webhooktest.Filled[sized](t, hub, 1), version)
		})
	}
}

type (
	flag  bool
	color string
	// A level is an enum that has no text for most numbers.
	level int
	// freeForm is like apiextensions' JSON.
	freeForm struct {
		Raw []byte `json:"-"`
	}
	// defaulted decodes itself, but is laid out as any struct.
	defaulted struct {
		Size int `json:"size,omitempty"`
	}
	tree struct {
		Children []tree `json:"children,omitempty"`
		Leaf     uint8  `json:"leaf,omitempty"`
	}
	awkward struct {
		Surge     *intstr.IntOrString `json:"surge,omitempty"`
		Renewed   *metav1.MicroTime   `json:"renewed,omitempty"`
		Started   *metav1.Time        `json:"started,omitempty"`
		Timeout   *metav1.Duration    `json:"timeout,omitempty"`
		Memory    *resource.Quantity  `json:"memory,omitempty"`
		Marker    *struct{}           `json:"marker,omitempty"`
		Flag      flag                `json:"flag,omitempty"`
		Color     color               `json:"color,omitempty"`
		Level     level               `json:"level,omitempty"`
		Number    json.Number         `json:"number,omitempty"`
		Ratio     float32             `json:"ratio,omitempty"`
		Values    *freeForm           `json:"values,omitempty"`
		Defaulted *defaulted          `json:"defaulted,omitempty"`
		Any       any                 `json:"any,omitempty"`
		Bytes     []byte              `json:"bytes,omitempty"`
		ByNumber  map[int]color       `json:"byNumber,omitempty"`
		Tree      *tree               `json:"tree,omitempty"`
	}
)

func (f freeForm) MarshalJSON() ([]byte, error)     { return f.Raw, nil }
func (f *freeForm) UnmarshalJSON(data []byte) error { f.Raw = bytes.Clone(data); return nil }

func (d *defaulted) UnmarshalJSON(data []byte) error {
	type plain defaulted
	return json.Unmarshal(data, (*plain)(d))
}

func (l *level) UnmarshalText([]byte) error { *l = 1000; return nil }

func (l level) MarshalText() ([]byte, error) {
	if l != 1000 {
		return nil, errors.New("no such level")
	}
	return []byte("high"), nil
}

func TestFilledLeavesNoFieldUntried(t *testing.T) {
	hub := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Awkward"}
	whole := func(_ context.Context, in, out *awkward) error { *out = *in; return nil }
	var h conversion.Handler
	conversion.Add(&h, hub, "v1", whole, whole)
	for field := range reflect.TypeFor[awkward]().Fields() {
		conversion.Add(&h, hub, field.Name, whole, func(_ context.Context, in, out *awkward) error {
			*out = *in
			reflect.ValueOf(out).Elem().FieldByIndex(field.Index).SetZero()
			return nil
		})
	}
	for seed := range int64(20) {
		filled := webhooktest.Filled[awkward](t, hub, seed, level(1000))
		webhooktest.WantRoundTrip(t, &h, filled, "v1")
		for field := range reflect.TypeFor[awkward]().Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			wantFatal(t, "got:\n  "+name, func(t webhooktest.TB) { webhooktest.WantRoundTrip(t, &h, filled, field.Name) })
		}
	}
	wantFatal(t, "pass a valid webhooktest_test.level", func(t webhooktest.TB) { webhooktest.Filled[awkward](t, hub, 0) })
}

func TestFilledFindsANarrowerType(t *testing.T) {
	type numbers struct {
		Count int64              `json:"count"`
		Small uint16             `json:"small"`
		Ratio float64            `json:"ratio"`
		Surge intstr.IntOrString `json:"surge"`
	}
	const seeds = 20
	for name, tc := range map[string]struct {
		narrow  func(*numbers)
		atLeast int
	}{
		"int32":   {func(n *numbers) { n.Count = int64(int32(n.Count)) }, seeds},
		"uint8":   {func(n *numbers) { n.Small = uint16(uint8(n.Small)) }, seeds},
		"whole":   {func(n *numbers) { n.Ratio = float64(int(n.Ratio)) }, seeds},
		"float32": {func(n *numbers) { n.Ratio = float64(float32(n.Ratio)) }, seeds},
		"int":     {func(n *numbers) { n.Surge = intstr.FromInt(n.Surge.IntValue()) }, seeds / 4},
		"string":  {func(n *numbers) { n.Surge = intstr.FromString(n.Surge.String()) }, seeds / 4},
	} {
		hub := schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Numbers"}
		lossy := func(_ context.Context, in, out *numbers) error { *out = *in; tc.narrow(out); return nil }
		var h conversion.Handler
		conversion.Add(&h, hub, "v1", lossy, lossy)
		found := 0
		for seed := range int64(seeds) {
			filled := webhooktest.Filled[numbers](t, hub, seed)
			if back := webhooktest.Convert(t, &h, webhooktest.Convert(t, &h, filled, "v1"), "v2"); !reflect.DeepEqual(back, filled) {
				found++
			}
		}
		if found < tc.atLeast {
			t.Errorf("%s: %d of %d seeds found the loss", name, found, seeds)
		}
	}
}
