package patch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

type (
	future interface{ knows | lacks }
	knows  struct {
		Future string `json:"future,omitempty"`
	}
	lacks struct{}
)

// A thing[knows] is the whole object, and a thing[lacks] the type that a handler has.
type thing[F future] struct {
	Future F                 `json:",embed"`
	Name   string            `json:"name,omitempty"`
	ID     string            `json:"id,omitempty"`
	Size   int64             `json:"size,omitempty"`
	On     *bool             `json:"on,omitempty"`
	Tags   []string          `json:"tags,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Child  *thing[F]         `json:"child,omitempty"`
	Named  []thing[F]        `json:"named,omitempty"`
	Rows   []row[F]          `json:"rows,omitempty"`
}

type row[F future] struct {
	Future F      `json:",embed"`
	A      string `json:"a,omitempty"`
	B      string `json:"b,omitempty"`
	Size   int64  `json:"size,omitempty"`
}

type generator[F future] struct {
	*rand.Rand
	serial int
	stored bool // making the object that arrives, which has unknown fields
	vague  bool // items may look alike
}

func (g *generator[F]) unique() string {
	g.serial++
	return fmt.Sprint(g.stored, g.serial)
}

func (g *generator[F]) key() string {
	if g.vague && g.stored {
		return g.word()
	}
	return g.unique()
}

func (g *generator[F]) word() string { return []string{"p", "q", "a/b", "~1", "<é>"}[g.IntN(5)] }

func (g *generator[F]) future() (f F) {
	if known, ok := any(&f).(*knows); ok && g.stored && g.IntN(4) > 0 {
		known.Future = g.unique()
	}
	return f
}

func (g *generator[F]) length() int {
	if g.IntN(40) == 0 {
		return 30 + g.IntN(30)
	}
	return g.IntN(5)
}

func (g *generator[F]) row() row[F] {
	return row[F]{Future: g.future(), A: g.key(), B: g.key(), Size: g.Int64N(3)}
}

func (g *generator[F]) thing(depth int) thing[F] {
	t := thing[F]{Future: g.future(), Name: g.key(), ID: g.key(), Size: g.Int64()}
	for range g.IntN(4) {
		t.Tags = append(t.Tags, g.word())
	}
	if g.IntN(2) == 0 {
		t.Labels = map[string]string{g.word(): g.word()}
	}
	for n := g.length(); depth > 0 && n > 0; n-- {
		t.Named, t.Rows = append(t.Named, g.thing(g.IntN(depth))), append(t.Rows, g.row())
	}
	if depth > 0 && g.IntN(2) == 0 {
		t.Child = new(g.thing(depth - 1))
	}
	return t
}

func rearrange[E any, F future](g *generator[F], list []E, fresh func() E, mayDrop bool) []E {
	for range g.IntN(3) {
		switch n := len(list); {
		case !mayDrop && g.IntN(2) == 0 || g.IntN(3) == 0:
			list = slices.Insert(list, g.IntN(n+1), fresh())
		case mayDrop && n > 0 && g.IntN(2) == 0:
			i := g.IntN(n)
			list = slices.Delete(list, i, i+1)
		case g.IntN(2) == 0:
			g.Shuffle(n, func(i, j int) { list[i], list[j] = list[j], list[i] })
		}
	}
	return list
}

func (g *generator[F]) edit(t *thing[F]) {
	switch g.IntN(8) {
	case 0:
		t.Size = g.Int64N(2) * g.Int64()
	case 1:
		t.On = new(g.IntN(2) == 0)
	case 2:
		t.Labels = maps.Collect(maps.All(t.Labels))
		t.Labels[g.word()] = g.word()
		delete(t.Labels, g.word())
	case 3:
		t.Child = nil
	case 4:
		t.Tags = rearrange(g, rearrange(g, t.Tags, g.word, true), g.word, false)
	}
	if t.Child != nil {
		g.edit(t.Child)
	}
	for i := range t.Named {
		g.edit(&t.Named[i])
	}
	for i := range t.Rows {
		if g.IntN(2) == 0 {
			t.Rows[i].Size = g.Int64N(3)
		}
	}
	fresh := func() thing[F] { return thing[F]{Name: g.key(), ID: g.key()} }
	t.Named = rearrange(g, rearrange(g, t.Named, fresh, false), fresh, true)
	t.Rows = rearrange(g, t.Rows, g.row, g.IntN(2) == 0)
}

// checkRandomEdits edits one random object twice: seeing all its fields, and through
// the patch builder without the unknown ones. Each item keeps a string, so none is in doubt.
func checkRandomEdits(t *testing.T, seed uint64) {
	random := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }
	for _, vague := range []bool{false, true} {
		object := spell(t, new((&generator[knows]{Rand: random(1), stored: true, vague: vague}).thing(2)))
		full := decode[thing[knows]](t, object)
		(&generator[knows]{Rand: random(2)}).edit(full)
		got, _, err := mutate(t, object, (&generator[lacks]{Rand: random(2)}).edit)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		wantJSON(t, fmt.Sprintf("seed %d", seed), got, []byte(spell(t, full)))
	}
}

// spell is marshal for a type with the embed option, which encoding/json lacks.
func spell(t *testing.T, v any) string {
	data, err := codec.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRandomEditsGiveWhatAFullTypeWould(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for seed := range uint64(500) {
		checkRandomEdits(t, seed)
	}
}

func FuzzDiff(f *testing.F) {
	f.Add(uint64(1) << 40)
	f.Fuzz(checkRandomEdits)
}

// Any JSON object must be reachable from any other.
func FuzzDiffUntyped(f *testing.F) {
	f.Add(`{"a":[1,[2],{"name":"x"},null],"b":{"":1}}`, `{"a":[{"name":"x","c":1},1,1,[3]],"b":[]}`)
	f.Add(`{"a":1,"a":{"b":1}}`, `{"a":{"c":2}}`)
	f.Fuzz(func(t *testing.T, from, to string) {
		var a, b map[string]any
		if json.Unmarshal([]byte(from), &a) != nil || json.Unmarshal([]byte(to), &b) != nil || a == nil || b == nil {
			return
		}
		got, _, err := mutate(t, strings.TrimSpace(from), func(m *map[string]any) { *m = *decode[map[string]any](t, to) })
		if err != nil {
			t.Fatal(err)
		}
		var result any
		if err := json.Unmarshal(got, &result); err != nil || !reflect.DeepEqual(result, any(b)) {
			t.Fatalf("got %s, want %s", got, to)
		}
	})
}
