package clone_test

import (
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// scribble overwrites everything that can be reached from v.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		scribble(v.Elem())
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				scribble(value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			scribble(v.MapIndex(key))
		}
		v.Clear()
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestACopyIsEqualAndSharesNothing(t *testing.T) {
	for seed := range int64(50) {
		var original appsv1.Deployment
		randfill.NewWithSeed(seed).NumElements(1, 2).Fill(&original)
		want := original.DeepCopy()
		copied, ok := clone.Of(&original)
		if !ok || !reflect.DeepEqual(copied, want) {
			t.Fatalf("seed %d: the copy differs (ok: %v)", seed, ok)
		}
		if scribble(reflect.ValueOf(copied)); !reflect.DeepEqual(&original, want) {
			t.Fatalf("seed %d: changing the copy changed the original", seed)
		}
	}
}

func TestUntypedValuesAndBigQuantitiesAreCopied(t *testing.T) {
	type object struct {
		Any      map[string]any
		Quantity resource.Quantity
	}
	content := map[string]any{"a": []any{map[string]any{"b": int64(1)}, nil, 1.5}}
	original := object{runtime.DeepCopyJSON(content), resource.MustParse("1.5Gi")}
	copied, ok := clone.Of(&original)
	if !ok || !reflect.DeepEqual(copied, &original) {
		t.Fatalf("got %v (ok: %v)", copied, ok)
	}
	copied.(*object).Quantity.Add(resource.MustParse("1Gi"))
	scribble(reflect.ValueOf(copied))
	if !reflect.DeepEqual(original.Any, content) || original.Quantity.Value() != 3<<29 {
		t.Errorf("the original became %v", original)
	}
}

type defaulted struct {
	Args   []string
	hidden *int
}

var sharedArgs = []string{"default"}

func (d *defaulted) UnmarshalJSON([]byte) error { *d = defaulted{sharedArgs, new(1)}; return nil }

func address(text string) uintptr { return reflect.ValueOf(text).Pointer() }

func TestEachStringInAListItemGetsAnAddressOfItsOwn(t *testing.T) {
	type item struct {
		Text, Empty string
		Pointer     *string
		List        []string
		Labels      map[string]string
		Named       map[string]struct{ Text string }
	}
	const x = "x"
	one := func() item {
		return item{x, "", new(x), []string{x}, map[string]string{"a": x}, map[string]struct{ Text string }{"a": {x}}}
	}
	original := &[]item{one(), one()}
	copied, marks, _ := clone.Marked(original, nil)
	holders := map[uintptr]int{}
	for _, list := range []*[]item{original, copied.(*[]item)} {
		for _, it := range *list {
			for _, s := range marks.Read(reflect.ValueOf(it), true).Strings {
				holders[s.Address]++
			}
		}
	}
	if len(holders) != 12 || holders[0] > 0 || !reflect.DeepEqual(copied, &[]item{one(), one()}) {
		t.Errorf("got %v with the addresses %v, want twelve", copied, holders)
	}
	if s := marks.Read(reflect.ValueOf(one()), false); len(s.Strings) != 4 || s.Direct != 1 || s.Marked || !s.Literal {
		t.Errorf("a new item has the strings %v, want four with no mark, and an empty one", s)
	}
}

func TestMarkingWritesToNoSharedDefault(t *testing.T) {
	before := address(sharedArgs[0])
	a := &defaulted{sharedArgs, new(1)}
	copied, _, err := clone.Marked(a, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	b := copied.(*defaulted)
	if address(sharedArgs[0]) != before || address(a.Args[0]) == before || address(a.Args[0]) != address(b.Args[0]) || a.hidden == b.hidden {
		t.Error("want the shared string as it was, and one new address in both values")
	}
}

func TestWhatCannotBeCopiedIsReported(t *testing.T) {
	type ring struct{ Next *ring }
	loop := &ring{}
	loop.Next = loop
	for name, v := range map[string]any{
		"an unexported map":        &struct{ m map[string]int }{map[string]int{}},
		"a Go type inside any":     &map[string]any{"n": 1},
		"a whole float inside any": &map[string]any{"n": 3.0},
		"a field that JSON skips": &struct {
			N int `json:"-"`
		}{1},
		"a cycle": loop,
	} {
		if _, ok := clone.Of(v); ok {
			t.Errorf("%s was copied", name)
		}
	}
}
