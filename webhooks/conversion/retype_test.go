package conversion_test

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/api/resource"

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
