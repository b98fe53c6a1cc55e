package webhooktest

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/rand"
	"reflect"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Filled returns an object of the given kind in which every field of T is set, to
// a value that depends on seed and is never zero. Integers are large for their type.
// A field of the same type as one of valid gets that value: pass one for each enum
// that has to make sense.
func Filled[T any](t TB, kind schema.GroupVersionKind, seed int64, valid ...any) *unstructured.Unstructured {
	t.Helper()
	f := filler{
		t: t, random: rand.New(rand.NewSource(seed)),
		valid: map[reflect.Type]reflect.Value{}, inside: map[reflect.Type]int{},
	}
	for _, v := range valid {
		f.valid[reflect.TypeOf(v)] = reflect.ValueOf(v)
	}
	var value T
	f.fill(reflect.ValueOf(&value).Elem())
	u := &unstructured.Unstructured{}
	data, err := json.Marshal(&value)
	if err == nil {
		err = utiljson.Unmarshal(data, &u.Object)
	}
	if err != nil {
		t.Fatalf("fill a %T: %v", value, err)
	}
	u.SetGroupVersionKind(kind)
	u.Object["metadata"] = map[string]any{
		"name": "filled", "labels": map[string]any{"a": "b"}, "annotations": map[string]any{"c": "d"},
	}
	return u
}

type filler struct {
	t      TB
	random *rand.Rand
	valid  map[reflect.Type]reflect.Value
	inside map[reflect.Type]int // how often each type encloses the current value
}

func (f *filler) number() int  { return 1 + f.random.Intn(127) }
func (f *filler) word() string { return "w" + strconv.Itoa(f.random.Intn(1e6)) }

func (f *filler) fill(v reflect.Value) {
	if !v.CanSet() { // an embedded struct of an unexported type may still have fields that can be set
		if v.Kind() == reflect.Struct {
			f.fillByKind(v)
		}
		return
	}
	if valid, ok := f.valid[v.Type()]; ok {
		v.Set(valid)
		return
	}
	switch pointer := v.Addr().Interface().(type) {
	case *metav1.ObjectMeta: // what a template can have
		*pointer = metav1.ObjectMeta{
			Name: f.word(), Namespace: f.word(), Finalizers: []string{f.word()},
			Labels: map[string]string{f.word(): f.word()}, Annotations: map[string]string{f.word(): f.word()},
		}
	case json.Unmarshaler, encoding.TextUnmarshaler, *json.Number:
		if f.fillFromJSON(v) {
			return
		}
		f.fillByKind(v)
		if v.IsZero() || !survivesJSON(v) {
			f.t.Fatalf("cannot make up a %s: pass a valid %[1]s to Filled", v.Type())
		}
	default:
		f.fillByKind(v)
	}
}

// survivesJSON reports whether v can be encoded, and decoded again.
func survivesJSON(v reflect.Value) bool {
	data, err := json.Marshal(v.Addr().Interface())
	return err == nil && json.Unmarshal(data, reflect.New(v.Type()).Interface()) == nil
}

// fillFromJSON finds JSON that v's type keeps as it is: free-form JSON, an
// IntOrString, a quantity, a duration or a time.
func (f *filler) fillFromJSON(v reflect.Value) bool {
	moment := time.Unix(1+f.random.Int63n(1<<31), 0).UTC()
	either := []string{strconv.Itoa(f.number()), fmt.Sprintf(`"%d%%"`, f.number())} // an IntOrString's two forms
	first := f.random.Intn(2)
	samples := []string{
		fmt.Sprintf(`{%q:1}`, f.word()),
		either[first],
		either[1-first],
		fmt.Sprintf(`"%d"`, f.number()),
		strconv.Quote(f.word()),
		strconv.Quote((time.Duration(f.number()) * time.Second).String()),
		strconv.Quote(moment.Format(time.RFC3339)),
		strconv.Quote(moment.Format(metav1.RFC3339Micro)),
	}
	for _, sample := range samples {
		candidate := reflect.New(v.Type())
		if json.Unmarshal([]byte(sample), candidate.Interface()) != nil {
			continue
		}
		if back, _ := json.Marshal(candidate.Interface()); string(back) == sample {
			v.Set(candidate.Elem())
			return true
		}
	}
	return false
}

// maxInside is how often a type that holds itself is filled, one inside the other.
const maxInside = 2

func (f *filler) fillByKind(v reflect.Value) {
	t := v.Type()
	if f.inside[t] == maxInside {
		return
	}
	f.inside[t]++
	defer func() { f.inside[t]-- }()
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt(), v.CanUint(): // the value is too large for any narrower type
		least := int64(1) << (t.Bits() - 2)
		v.Set(reflect.ValueOf(least + f.random.Int63n(least)).Convert(t))
	case v.CanFloat():
		v.SetFloat(float64(f.number()) + 0.25 + f.random.Float64()/2)
	case kind == reflect.String, kind == reflect.Interface && t.NumMethod() == 0:
		v.Set(reflect.ValueOf(f.word()).Convert(t))
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" && (field.IsExported() || field.Anonymous) {
				f.fill(value)
			}
		}
	case kind == reflect.Array:
		f.fillItems(v)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		// JSON has nothing for a channel, a function or an interface with methods.
	case f.inside[t.Elem()] == maxInside:
		// A nil ends the recursion.
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		f.fill(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 2, 2)) // one item would hide a change of order
		f.fillItems(v)
	default:
		key := reflect.New(t.Key()).Elem()
		value := reflect.New(t.Elem()).Elem()
		f.fill(key)
		f.fill(value)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, value)
	}
}

func (f *filler) fillItems(v reflect.Value) {
	for i := range v.Len() {
		f.fill(v.Index(i))
	}
}
