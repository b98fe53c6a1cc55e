package conversion_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

func success(objects ...string) string {
	return fmt.Sprintf(`{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1",
		"response":{"uid":"u","result":{"status":"Success"},"convertedObjects":[%s]}}`, strings.Join(objects, ","))
}

func TestKeyOrderAndSpacingChangeNothing(t *testing.T) {
	const object = `{"spec":{"size":3},"metadata":{"name":"a","labels":{"a":"b"},"uid":"1","annotations":{"c":"d"},"x":[1]},"\u006bind":"Gadget","apiVersion":"example.com/v1"}`
	const want = `{"apiVersion":"example.com/v2","kind":"Gadget","metadata":{"name":"a","labels":{"a":"b"},"uid":"1","annotations":{"c":"d"},"x":[1]},"count":3}`
	h, _ := newHandler()
	for _, body := range []string{
		reviewOf("v1", "example.com/v2", object, want),
		`{"request":{"objects":[` + object + "," + want + `],"desiredAPIVersion":"example.com/v2","uid":"u"}}`,
		`{"request":null,"request":{"uid":"u","desiredAPIVersion":"example.com/v1","objects":[1],"objects":[` + object + "," + want + `],"desiredAPIVersion":"example.com/v2"}}`,
	} {
		var spaced bytes.Buffer
		if err := json.Indent(&spaced, []byte(body), " ", "\t"); err != nil {
			t.Fatal(err)
		}
		for _, body := range []string{body, strings.ReplaceAll(spaced.String(), ",\n", " ,\r\n")} {
			wantJSON(t, post(h, body).Body.Bytes(), success(want, want))
		}
	}
}

func TestListsOfAnyLengthAtTheSameTime(t *testing.T) {
	h, _ := newHandler()
	var all sync.WaitGroup
	for _, length := range []int{0, 1, 2, 3, 40, 3000} { // the last is over 1 MiB
		var sent, want []string
		for i := range length {
			metadata := fmt.Sprintf(`"kind":"Gadget","metadata":{"name":"n%d-%d","annotations":{"pad":"%400d"}}`, length, i, i)
			sent = append(sent, fmt.Sprintf(`{"apiVersion":"example.com/v1",%s,"spec":{"size":%d}}`, metadata, i))
			want = append(want, fmt.Sprintf(`{"apiVersion":"example.com/v3",%s,"n":%d}`, metadata, i))
		}
		all.Go(func() {
			for range 1 + 100/(length+1) {
				wantJSON(t, post(h, reviewOf("v1", "example.com/v3", sent...)).Body.Bytes(), success(want...))
			}
		})
	}
	all.Wait()
}

// A keeper holds on to the bytes that it was decoded from.
type keeper struct{ data []byte }

func (k *keeper) UnmarshalJSON(data []byte) error {
	if k.data = data; string(data) == `"panic"` {
		panic("private")
	}
	return nil
}

func TestATypeThatDecodesItself(t *testing.T) {
	type holder struct {
		Kept keeper `json:"kept"`
	}
	var kept [][]byte
	h, _ := newHandler()
	conversion.Add(h, gadgetHub, "v4",
		func(_ context.Context, in *holder, _ *gadgetV2) error { kept = append(kept, in.Kept.data); return nil },
		func(context.Context, *gadgetV2, *holder) error { return nil })
	send := func(value string) string {
		return post(h, reviewOf("v1", "example.com/v2", `{"apiVersion":"example.com/v4","kind":"Gadget","kept":`+value+`}`)).Body.String()
	}
	send("1")
	send("2")
	if got := fmt.Sprintf("%s", kept); got != "[1 2]" {
		t.Errorf("the functions kept %s", got)
	}
	if got := send(`"panic"`); !strings.Contains(got, "the webhook panicked") || strings.Contains(got, "private") {
		t.Errorf("got %s", got)
	}
}
