package conversion_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

type withSpec[S any] struct {
	Spec S `json:"spec"`
}

// wantSpec converts spec with fn, and wants the answer to contain text.
func wantSpec[From, To any](t *testing.T, spec string, fn func(From) To, text string) {
	t.Helper()
	h := &conversion.Handler{Logger: &logrus.Logger{Out: io.Discard}}
	conversion.Add(h, gadgetHub, "v1",
		func(_ context.Context, in *withSpec[From], out *withSpec[To]) error {
			out.Spec = fn(in.Spec)
			return nil
		},
		func(context.Context, *withSpec[To], *withSpec[From]) error { return nil })
	var answer any // to sort the keys
	if err := json.Unmarshal(post(h, reviewWith(`"spec":`+spec)).Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(answer); !strings.Contains(string(got), text) {
		t.Errorf("got %s, want %s in it", got, text)
	}
}

type oneOrMany []string

func (o *oneOrMany) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(o))
}

func TestASpellingThatOnlyTheSourceTypeReadsIsNotKept(t *testing.T) {
	wantSpec(t, `2`, func(q resource.Quantity) string { return q.String() }, `"spec":"2"`)
	wantSpec(t, `"a"`, func(o oneOrMany) []string { return o }, `"spec":["a"]`)
}

func TestAPointerToZeroIsWritten(t *testing.T) {
	type (
		from struct {
			N int      `json:"n"`
			S struct{} `json:"s"`
		}
		to struct {
			N *int      `json:"n,omitempty"`
			S *struct{} `json:"s,omitempty"`
		}
	)
	wantSpec(t, `{}`, func(from) to { return to{new(0), &struct{}{}} }, `"spec":{"n":0,"s":{}}`)
}

type selfEncoding struct {
	Host string `json:"host"`
	TLS  bool   `json:"tls,omitempty"`
}

func (s selfEncoding) MarshalJSON() ([]byte, error) {
	type plain selfEncoding
	return json.Marshal(plain(s))
}

func TestAZeroThatATypeOmitsIsNoUnknownField(t *testing.T) {
	type (
		from struct {
			A selfEncoding `json:"a"`
		}
		to struct {
			B selfEncoding `json:"b"`
		}
	)
	move := func(f from) to { return to{f.A} }
	wantSpec(t, `{"a":{"host":"h","tls":false}}`, move, `"spec":{"b":{"host":"h"}}`)
	wantSpec(t, `{"a":{"host":"h","future":false}}`, move, "spec.a.future would be lost")
}

func TestAFieldThatOnlyTheTargetShowsStaysOnlyIfItFits(t *testing.T) {
	type to struct {
		Host string   `json:"host"`
		TLS  []string `json:"tls,omitempty"`
		Port int      `json:"port,omitempty"`
		Size int      `json:"size,omitempty,string"`
	}
	keepHost := func(s selfEncoding) to { return to{Host: s.Host} }
	wantSpec(t, `{"host":"h","tls":false}`, keepHost, `"spec":{"host":"h"}`)
	wantSpec(t, `{"host":"h","port":80,"size":"1"}`, keepHost, `"spec":{"host":"h","port":80,"size":"1"}`)
	wantSpec(t, `{"host":"h","port":"http"}`, keepHost, "spec.port would be lost")
	wantSpec(t, `{"host":"h","tls":false}`, func(selfEncoding) to { return to{TLS: []string{"a"}} }, `"spec":{"host":"","tls":["a"]}`)
}

func TestAnUnknownFieldNeverGoesToAnItemOfAnotherList(t *testing.T) {
	type (
		item struct {
			Name string `json:"name"`
		}
		lists struct {
			A []item `json:"a"`
			B []item `json:"b"`
		}
	)
	swap := func(l lists) lists { return lists{l.B, l.A} }
	wantSpec(t, `{"a":[{"name":"x","future":1}],"b":[{"name":"x"}]}`, swap, "spec.a[0].future would be lost")
	wantSpec(t, `{"a":[{"name":"x"}],"b":[{"name":"y"}]}`, swap, `"spec":{"a":[{"name":"y"}],"b":[{"name":"x"}]}`)
}

func structWith(tag string, t reflect.Type) reflect.Type {
	return reflect.StructOf([]reflect.StructField{{Name: "F", Type: t, Tag: reflect.StructTag(`json:"` + tag + `"`)}})
}

// A holder is a way to put a value in an object: as a Go type, and as JSON with %s for the value.
type holder struct {
	of   func(reflect.Type) reflect.Type
	json string
}

// convertsTo has the object in converted by a function whose result is want, and fails
// unless a client of the new version reads that result.
func convertsTo(t *testing.T, from, to reflect.Type, in, want string, goForm bool) {
	t.Helper()
	h := &conversion.Handler{}
	fill := func(_ context.Context, _, out any) error { return json.Unmarshal([]byte(`{"spec":`+want+`}`), out) }
	from, to = structWith("spec", from), structWith("spec", to)
	conversion.AddTypes(h, conversion.Link{
		Hub: gadgetHub, HubType: to, SpokeVersion: "v1", SpokeType: from, ToHub: fill, FromHub: fill, WriteGoForm: goForm,
	})
	object := `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":{"name":"a"},"spec":` + in + `}`
	answer := post(h, reviewOf("v1", "example.com/v2", object)).Body.Bytes()

	var review struct {
		Response struct{ ConvertedObjects []json.RawMessage }
	}
	if err := json.Unmarshal(answer, &review); err != nil || len(review.Response.ConvertedObjects) != 1 {
		t.Errorf("%s as %s to %s: got %s", in, from, to, answer)
		return
	}
	result := review.Response.ConvertedObjects[0]
	asClient := func(data []byte) string {
		for range 2 { // the first round drops an empty map, and the second the struct around it
			value := reflect.New(to).Interface()
			if err := json.Unmarshal(data, value); err != nil {
				return err.Error()
			}
			data, _ = json.Marshal(value)
		}
		return string(data)
	}
	if got, wanted := asClient(result), asClient([]byte(`{"spec":`+want+`}`)); got != wanted {
		t.Errorf("%s as %s to %s: the result %s reads as %s, want %s", in, from, to, result, got, wanted)
	}
}

// Cluster API turned its maps of arguments into lists. An explicit {} must not stay where a list belongs.
func TestNoExplicitZeroOutlivesAChangeOfItsType(t *testing.T) {
	zeros := map[reflect.Type]string{
		reflect.TypeFor[map[string]string](): `{}`,
		reflect.TypeFor[[]string]():          `[]`,
		reflect.TypeFor[string]():            `""`,
		reflect.TypeFor[int]():               `0`,
		reflect.TypeFor[bool]():              `false`,
	}
	field := func(tag string) func(reflect.Type) reflect.Type {
		return func(t reflect.Type) reflect.Type { return structWith(tag, t) }
	}
	pointer := func(t reflect.Type) reflect.Type { return structWith("x,omitempty", reflect.PointerTo(t)) }
	mapOf := func(t reflect.Type) reflect.Type { return reflect.MapOf(reflect.TypeFor[string](), t) }
	members := []holder{{field("x"), `{"x":%s}`}, {field("x,omitzero"), `{"x":%s}`}, {pointer, `{"x":%s}`}, {mapOf, `{"x":%s}`}}
	items := []holder{{reflect.SliceOf, `[%s]`}}

	for _, alike := range [][]holder{members, items} {
		for _, source := range alike {
			for _, target := range alike {
				for was, zero := range zeros {
					for now := range zeros {
						from := source.of(structWith("args,omitempty", was))
						to := target.of(structWith("args,omitempty", now))
						in := fmt.Sprintf(source.json, `{"args":`+zero+`}`)
						convertsTo(t, from, to, in, fmt.Sprintf(target.json, `{}`), false)
						convertsTo(t, from, to, in, fmt.Sprintf(target.json, `{}`), true)
					}
				}
			}
		}
	}
}

// secondsOrText reads {"seconds":5}, and writes "5s".
type secondsOrText struct{ seconds int }

func (s secondsOrText) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, `"%ds"`, s.seconds), nil
}

func (s *secondsOrText) UnmarshalJSON(data []byte) error {
	_, err := fmt.Sscanf(string(data), `{"seconds":%d}`, &s.seconds)
	return err
}

func TestNoSpellingOutlivesAChangeOfItsType(t *testing.T) {
	text := reflect.TypeFor[string]()
	changes := []struct {
		from, to reflect.Type
		in, want string
	}{
		{reflect.TypeFor[resource.Quantity](), text, `2`, `"2"`},
		{reflect.TypeFor[resource.Quantity](), text, `"0.5"`, `"500m"`},
		{reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString](), `2`, `"2"`},
		{reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString](), `0.5`, `"500m"`},
		{reflect.TypeFor[metav1.Duration](), text, `"90m"`, `"1h30m0s"`},
		{reflect.TypeFor[secondsOrText](), text, `{"seconds":5}`, `"5s"`},
	}
	holders := []holder{
		{func(t reflect.Type) reflect.Type { return structWith("x", t) }, `{"x":%s}`},
		{func(t reflect.Type) reflect.Type { return structWith("x", reflect.PointerTo(t)) }, `{"x":%s}`},
		{func(t reflect.Type) reflect.Type { return reflect.MapOf(text, t) }, `{"x":%s}`},
		{reflect.SliceOf, `[%s]`},
		{func(t reflect.Type) reflect.Type { return reflect.SliceOf(structWith("x", t)) }, `[{"x":%s}]`},
	}
	for _, c := range changes {
		for _, h := range holders {
			convertsTo(t, h.of(c.from), h.of(c.to), fmt.Sprintf(h.json, c.in), fmt.Sprintf(h.json, c.want), false)
		}
	}
}
