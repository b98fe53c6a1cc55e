package patch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A thing knows every field. With the Future fields cut from what it decodes, it
// stands for a type that lacks them.
type thing struct {
	Future string            `json:"future,omitempty"`
	Name   string            `json:"name,omitempty"`
	ID     string            `json:"id,omitempty"`
	Size   int64             `json:"size,omitempty"`
	On     *bool             `json:"on,omitempty"`
	Tags   []string          `json:"tags,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Child  *thing            `json:"child,omitempty"`
	Named  []thing           `json:"named,omitempty"`
	Rows   []row             `json:"rows,omitempty"`
}

// A row has no name, and edits leave at least half of it alone.
type row struct {
	Future string `json:"future,omitempty"`
	A      string `json:"a,omitempty"`
	B      string `json:"b,omitempty"`
	Size   int64  `json:"size,omitempty"`
}

type generator struct {
	*rand.Rand
	serial int
	stored bool // making the object that arrives, which has unknown fields
	vague  bool // items may look alike, and edits may make them unrecognisable
}

func (g *generator) unique() string {
	g.serial++
	return fmt.Sprint(g.stored, g.serial)
}

func (g *generator) key() string {
	if g.vague {
		return g.word()
	}
	return g.unique()
}

func (g *generator) word() string { return []string{"p", "q", "a/b", "~1", "<é>"}[g.IntN(5)] }

func (g *generator) future() string {
	if !g.stored || g.IntN(4) == 0 {
		return ""
	}
	return g.unique()
}

func (g *generator) length() int {
	if g.IntN(40) == 0 {
		return 30 + g.IntN(30)
	}
	return g.IntN(5)
}

func (g *generator) row() row {
	return row{Future: g.future(), A: g.key(), B: g.key(), Size: g.Int64N(3)}
}

func (g *generator) thing(depth int) thing {
	t := thing{Future: g.future(), Name: g.key(), ID: g.key(), Size: g.Int64()}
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

func rearrange[E any](g *generator, list []E, fresh func() E, mayDrop bool) []E {
	for range g.IntN(3) {
		switch n := len(list); {
		case !mayDrop && g.IntN(2) == 0 || g.vague && g.IntN(3) == 0:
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

func (g *generator) edit(t *thing) {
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
	fresh := func() thing { return thing{Name: g.key(), ID: g.key()} }
	t.Named = rearrange(g, rearrange(g, t.Named, fresh, false), fresh, true)
	// A nameless item put in the place of another is by definition that item, edited.
	t.Rows = rearrange(g, t.Rows, g.row, g.IntN(2) == 0)
}

var futures = regexp.MustCompile(`"future":"[^"]*",`)

// diffRandom edits one random object twice: seeing all its fields, and through
// the patch builder without the unknown ones.
func diffRandom(t *testing.T, seed uint64, vague bool) (got, want []byte, err error) {
	object := marshal(t, (&generator{Rand: rand.New(rand.NewPCG(seed, 1)), stored: true, vague: vague}).thing(2))
	edit := func(v *thing) { (&generator{Rand: rand.New(rand.NewPCG(seed, 2)), vague: vague}).edit(v) }
	full := decode[thing](t, string(object))
	edit(full)
	got, _, err = mutate(t, string(object), func(v *partial) { edit((*thing)(v)) })
	return got, marshal(t, full), err
}

type partial thing

func (p *partial) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(futures.ReplaceAll(data, nil), (*thing)(p))
}

func checkRandomEdits(t *testing.T, seed uint64) {
	got, want, err := diffRandom(t, seed, false)
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	wantJSON(t, fmt.Sprintf("seed %d", seed), got, want)

	// Where items cannot be told apart, a patch must still give all that the
	// handler sees, and put no unknown field in two places.
	got, want, err = diffRandom(t, seed, true)
	if err != nil {
		if !strings.Contains(err.Error(), "add the list's key") {
			t.Fatalf("vague seed %d: %v", seed, err)
		}
		return
	}
	got = marshal(t, decode[thing](t, string(got)))
	wantJSON(t, fmt.Sprintf("vague seed %d", seed), futures.ReplaceAll(got, nil), futures.ReplaceAll(want, nil))
	found := futures.FindAllString(string(got), -1)
	if slices.Sort(found); len(slices.Compact(slices.Clone(found))) != len(found) {
		t.Fatalf("vague seed %d: an unknown field was copied: %s", seed, got)
	}
}

func TestRandomEditsGiveWhatAFullTypeWould(t *testing.T) {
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
		if err != nil && strings.Contains(err.Error(), "nested lists") && strings.Count(from, "[") > 16 {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		var result any
		if err := json.Unmarshal(got, &result); err != nil || !reflect.DeepEqual(result, any(b)) {
			t.Fatalf("got %s, want %s", got, to)
		}
	})
}
