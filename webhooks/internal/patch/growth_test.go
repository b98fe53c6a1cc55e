package patch_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

type tree struct {
	Text     string            `json:"text,omitempty"`
	Tags     []string          `json:"tags,omitempty"`
	Size     int               `json:"size,omitempty"`
	Children []tree            `json:"children,omitempty"`
	Groups   map[string][]tree `json:"groups,omitempty"`
}

func (t *tree) each(edit func(*tree)) {
	for i := range t.Children {
		t.Children[i].each(edit)
	}
	for _, group := range t.Groups {
		for i := range group {
			group[i].each(edit)
		}
	}
	edit(t)
}

// allocated returns the bytes that a patch takes to build, which stand in for time.
func allocated[T any](t *testing.T, object string, edit func(*T)) uint64 {
	before, after, marks := marked[T](t, object)
	doc := patch.NewDocument([]byte(object))
	edit(after)
	var start, end runtime.MemStats
	runtime.ReadMemStats(&start)
	if changed, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks}); err != nil || !changed {
		t.Fatalf("got changed %v and error %v", changed, err)
	}
	runtime.ReadMemStats(&end)
	return end.TotalAlloc - start.TotalAlloc
}

func TestNoShapeOfObjectTakesQuadraticWork(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	nested := func(members string) func(int) string {
		return func(n int) string {
			return strings.Repeat(`{`+members+`"children":[{"size":7},`, n) + "{}" + strings.Repeat("]}", n)
		}
	}
	grow := func(t *tree) { t.each(func(t *tree) { t.Size += 10 }) }
	for name, tc := range map[string]struct {
		object func(n int) string
		edit   func(*tree)
	}{
		"an edit at every depth":    {nested(`"text":"t","future":1,`), grow},
		"the same, with no strings": {nested(`"future":1,`), grow},
		"the same, all in doubt":    {nested(`"text":"t","size":1,`), func(t *tree) { t.each(func(t *tree) { t.Text += "u" }) }},
		"a sort at every depth":     {nested(`"text":"t","future":1,`), func(t *tree) { t.each(func(t *tree) { slices.Reverse(t.Children) }) }},
		"all items merged into one": {func(n int) string {
			return `{"children":[{"tags":["t"]}` + strings.Repeat(`,{"tags":["t"]}`, n) + `]}`
		}, func(t *tree) {
			var merged tree
			for _, child := range t.Children {
				merged.Tags = append(merged.Tags, child.Tags...)
			}
			t.Children = []tree{merged}
		}},
		"many edits under a long key": {func(n int) string {
			return `{"groups":{"` + strings.Repeat("k", 20*n) + `":[{}` + strings.Repeat(`,{}`, n) + `]}}`
		}, grow},
	} {
		if small, large := allocated(t, tc.object(500), tc.edit), allocated(t, tc.object(4000), tc.edit); large > 12*small {
			t.Errorf("%s: %d bytes for 8 times the object, against %d", name, large, small)
		}
	}
}

func TestItemsThatMoveInsideOneAnotherHaveALimit(t *testing.T) {
	type chain struct {
		Name string  `json:"name"`
		Note string  `json:"note,omitempty"`
		Next []chain `json:"next,omitempty"`
	}
	nest := func(depth int) string {
		return strings.Repeat(`{"name":"n","note":"","next":[`, depth) + `{"name":"last"}` + strings.Repeat("]}", depth)
	}
	wrap := func(c *chain) {
		for ; c.Next != nil; c = &c.Next[0].Next[0] {
			c.Next = []chain{{Name: "wrapper", Next: c.Next}}
		}
	}
	fails(nest(2000), wrap, "more than 16 items were moved or copied inside one another")(t)
	got, _, err := mutate(t, nest(16), wrap)
	if kept := strings.Count(string(got), `"note":""`); err != nil || kept != 16 {
		t.Errorf("%d of 16 items kept their spelling (error: %v)", kept, err)
	}
}

func TestAPatchThatOutgrowsTheObjectReplacesIt(t *testing.T) {
	object := func(item string) string {
		return `{"future":1,"groups":{"` + strings.Repeat("k", 5000) + `":[` + item + strings.Repeat(","+item, 99) + `]}}`
	}
	edits(object(`{"future":2}`), func(t *tree) {
		for _, group := range t.Groups {
			for i := range group {
				group[i].Size = 1
			}
		}
	}, object(`{"future":2,"size":1}`), 1)(t)
}

// The API server's library takes quadratic time on this, so the patch is not applied.
func TestTheDeepestObjectThatTheAPIServerTakes(t *testing.T) {
	const lists = 4999 // and as many objects, and one more
	nest := func(size string) string {
		return strings.Repeat(`{"future":1,"children":[`, lists) + `{"size":` + size + `}` + strings.Repeat(`,{}]}`, lists)
	}
	before, after, marks := marked[tree](t, nest("1"))
	doc := patch.NewDocument([]byte(nest("1")))
	after.each(func(t *tree) { t.Size *= 2 })
	if _, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks}); err != nil || string(doc.Bytes()) != nest("2") {
		t.Errorf("got the error %v, or another object", err)
	}
}
