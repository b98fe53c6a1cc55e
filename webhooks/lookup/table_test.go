package lookup

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestATableAgreesWithAMap(t *testing.T) {
	var objects table
	want := map[string]bool{}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		k := key{fmt.Sprint(random.IntN(4)), fmt.Sprint(random.IntN(3))}
		text := k.namespace + "/" + k.name
		before, existed := objects.version(), want[text]
		if random.IntN(2) == 0 {
			objects.put(entry{k, &text})
			want[text] = true
		} else {
			objects.delete(k)
			delete(want, text)
		}
		if (objects.get(k) != nil) != want[text] || (objects.version() != before) != (existed || want[text]) {
			t.Fatalf("a wrong object or version after a write to %s", text)
		}
		for _, namespace := range []string{"", k.namespace} {
			var got []string
			for _, value := range listOf[string](&objects, namespace, key{}) {
				got = append(got, *value)
			}
			isElsewhere := func(text string) bool { return !strings.HasPrefix(text, namespace) }
			if want := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), isElsewhere); !slices.Equal(got, want) {
				t.Fatalf("in %q, got %v, want %v", namespace, got, want)
			}
		}
	}
}

// listAfterAWrite returns a function that modifies one of count objects, and lists the ten of another namespace.
func listAfterAWrite(count int) func() {
	objects, value := &table{}, new(string)
	for i := range count {
		objects.put(entry{key{fmt.Sprint(i / 10), fmt.Sprint(i)}, value})
	}
	return func() {
		objects.put(entry{key{"1", "10"}, value})
		if len(listOf[string](objects, "2", key{})) != 10 {
			panic("the list is incomplete")
		}
	}
}

func TestAListAfterAWriteAllocatesOnlyItsResult(t *testing.T) {
	if got := testing.AllocsPerRun(10, listAfterAWrite(50_000)); got != 2 { // the write has a new version
		t.Errorf("got %v allocations", got)
	}
}

func BenchmarkListAfterAWrite(b *testing.B) {
	for _, count := range []int{500, 50_000} {
		step := listAfterAWrite(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}
