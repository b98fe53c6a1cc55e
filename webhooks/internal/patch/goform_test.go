package patch_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

type formItem struct {
	Name  string     `json:"name"`
	On    bool       `json:"on,omitempty"`
	Size  int        `json:"size"`
	Items []formItem `json:"items,omitempty"`
}

// sortedItems sorts itself as it is decoded.
type sortedItems []formItem

func (s *sortedItems) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*[]formItem)(s))
	slices.SortFunc(*s, func(a, b formItem) int { return strings.Compare(a.Name, b.Name) })
	return err
}

type formed struct {
	Inner  formItem         `json:"inner,omitzero"`
	Count  int              `json:"count,omitempty"`
	Every  *metav1.Duration `json:"every,omitempty"`
	Items  []formItem       `json:"items,omitempty"`
	Sorted sortedItems      `json:"sorted,omitempty"`
}

func TestTheGoFormIsWrittenAroundUnknownFields(t *testing.T) {
	count := func(f *formed) { f.Count = 1 }
	var copyNested func([]formItem) []formItem
	copyNested = func(items []formItem) (copied []formItem) {
		for _, item := range items {
			copied = append(copied, formItem{Name: item.Name, Items: copyNested(item.Items)})
		}
		return copied
	}
	nested := func(size string) string {
		return strings.Repeat(`[{"name":"a",`+size+`"items":`, 40) + `[{` + size + `"name":"z"}]` + strings.Repeat("}]", 40)
	}
	for name, tc := range map[string]struct {
		object string
		edit   func(*formed)
		want   string
	}{
		"no edit": {`{"every":"5m"}`, func(*formed) {}, `{"every":"5m"}`},
		"an edit elsewhere": {`{"every":"5m","items":[{"on":false,"x":1}],"x":1}`, count,
			`{"count":1,"every":"5m0s","items":[{"name":"","on":false,"size":0,"x":1}],"x":1}`},
		"a new order": {`{"items":[{"name":"a","x":1},{"name":"b","on":false}]}`, func(f *formed) { slices.Reverse(f.Items) },
			`{"items":[{"name":"b","on":false,"size":0},{"name":"a","size":0,"x":1}]}`},
		"a bool turned off": {`{"items":[{"name":"a","on":true}]}`, func(f *formed) { f.Items[0].On = false },
			`{"items":[{"name":"a","size":0}]}`},
		"a number that is zeroed": {`{"count":1}`, func(f *formed) { f.Count = 0 }, `{}`},
		"a struct that is zeroed": {`{"inner":{"name":"a","on":true}}`, func(f *formed) { f.Inner = formItem{} }, `{}`},
		"such a struct with an unknown field": {`{"inner":{"name":"a","on":true,"x":1}}`, func(f *formed) { f.Inner = formItem{} },
			`{"inner":{"name":"","x":1}}`},
		"an omitted struct that is set":  {`{"inner":{"on":false}}`, func(f *formed) { f.Inner.Size = 1 }, `{"inner":{"name":"","size":1}}`},
		"an empty list that stays empty": {`{"items":[]}`, func(f *formed) { f.Count, f.Items = 1, nil }, `{"count":1,"items":[]}`},
		"a list that sorts itself": {`{"sorted":[{"name":"b"},{"name":"a"}]}`, count,
			`{"count":1,"sorted":[{"name":"a","size":0},{"name":"b","size":0}]}`},
		"such a list with an unknown field": {`{"sorted":[{"name":"b","x":1},{"name":"a"}]}`, count,
			`{"count":1,"sorted":[{"name":"b","x":1},{"name":"a"}]}`},
		"a copy out of such a list": {`{"sorted":[{"name":"b"},{"name":"a"}]}`, func(f *formed) { f.Items = f.Sorted[:1] },
			`{"items":[{"name":"a","size":0}],"sorted":[{"name":"a","size":0},{"name":"b","size":0}]}`},
		"copies inside one another": {`{"items":` + nested("") + `}`, func(f *formed) { f.Sorted = copyNested(f.Items) },
			`{"items":` + nested(`"size":0,`) + `,"sorted":` + nested(`"size":0,`) + `}`},
	} {
		t.Run(name, func(t *testing.T) {
			before, after, marks := marked[formed](t, tc.object)
			tc.edit(after)
			doc := patch.NewDocument([]byte(tc.object))
			changed, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks, GoForm: true})
			if err != nil {
				t.Fatal(err)
			}
			wantJSON(t, "the document", doc.Bytes(), []byte(tc.want))
			if !changed {
				return
			}
			ops, err := jsonpatch.DecodePatch(doc.Patch())
			if err != nil {
				t.Fatal(err)
			}
			patched, err := ops.Apply([]byte(tc.object))
			if err != nil {
				t.Fatal(err)
			}
			wantJSON(t, "the patched object", patched, []byte(tc.want))
		})
	}
}

func TestAChangeThatJSONHidesStillWritesTheGoForm(t *testing.T) {
	type hiding struct {
		Inner []struct {
			Every metav1.Duration `json:"every"`
			Seen  bool            `json:"-"`
		} `json:"inner"`
	}
	const object = `{"inner":[{"every":"5m"}]}`
	before, after, marks := marked[hiding](t, object)
	after.Inner[0].Seen = true
	doc := patch.NewDocument([]byte(object))
	if _, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks, GoForm: true}); err != nil {
		t.Fatal(err)
	}
	wantJSON(t, "the document", doc.Bytes(), []byte(`{"inner":[{"every":"5m0s"}]}`))
}
