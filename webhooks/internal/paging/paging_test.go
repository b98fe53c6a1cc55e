package paging_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/paging"
)

func read(p *paging.Pager, page string) (items []string, err error) {
	err = p.Read(strings.NewReader(page), func(item []byte) error {
		items = append(items, string(item))
		return nil
	})
	return items, err
}

func TestItemsNameTheirKind(t *testing.T) {
	for page, want := range map[string][]string{
		`{"kind":"PodList","items":[{"a":1}, {"b":2}]}`:  {`{"apiVersion":"v1","kind":"Pod","a":1}`, `{"apiVersion":"v1","kind":"Pod","b":2}`},
		`{"items":[{"kind":"Octopus"}],"kind":"Octopi"}`: {`{"kind":"Octopus"}`},
		`{"kind":"PodList","metadata":{},"items":null}`:  nil,
	} {
		got, err := read(&paging.Pager{Kind: schema.GroupVersionKind{Version: "v1"}}, page)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: got the error %v, and (-want +got):\n%s", page, err, diff)
		}
	}
}

func TestAPageThatIsCutShortIsAnError(t *testing.T) {
	const page = `{"kind":"PodList","items":[{"a":1},{"b":2}],"metadata":{"continue":"next"}}`
	bad := []string{`[]`, `{"items":[null]}`, `<html>`}
	for end := range len(page) {
		bad = append(bad, page[:end])
	}
	for _, text := range bad {
		if _, err := read(&paging.Pager{}, text); err == nil {
			t.Errorf("%s passed as a page", text)
		}
	}
}

func TestAPageIsSizedByTheBytesOfTheOneBefore(t *testing.T) {
	var pager paging.Pager
	var got []string
	for _, size := range []int{10, 10, 10, 400 << 10, 5 << 20, 10} {
		request := rest.NewRequestWithClient(&url.URL{}, "", rest.ClientContentConfig{}, nil)
		got = append(got, pager.Next(request).URL().Query().Get("limit"))
		if _, err := read(&pager, `{"items":[{"a":"`+strings.Repeat("a", size)+`"}]}`); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff([]string{"20", "80", "320", "500", "10", "1"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
