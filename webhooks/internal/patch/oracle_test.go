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

	corev1 "k8s.io/api/core/v1"
)

// The oracle is the mutator's own record of which item became which. Each stored
// item has a number in the field "id", which no type here knows.

type twoLists[E any] struct {
	A []E `json:"a"`
	B []E `json:"b"`
}

// An itemType describes the items of one test by the Go names of their fields.
type itemType struct {
	key       string   // a string that no other stored item has, or ""
	texts     []string // strings that recur
	number    string
	hidesName bool
}

// faint says that the handler sees too little to keep a string through every edit.
func (it itemType) faint() bool { return it.hidesName || len(it.strings()) == 0 }

func (it itemType) strings() []string {
	return slices.DeleteFunc(append([]string{it.key}, it.texts...), func(name string) bool { return name == "" })
}

// A record says where an item came from.
type record struct {
	id   int             // 0: it is new
	kept map[string]bool // the strings that it still has from there
}

type mutator[E any] struct {
	*rand.Rand
	itemType
	lists   [2]*[]E
	records [2][]record
	serial  int
}

var texts = []string{"nginx", "m/nginx", "redis", "x"}

func (m *mutator[E]) field(list, i int, name string) reflect.Value {
	return reflect.ValueOf(&(*m.lists[list])[i]).Elem().FieldByName(name)
}

func (m *mutator[E]) unique() string {
	m.serial++
	return fmt.Sprint("u", m.serial)
}

func (m *mutator[E]) fresh() (item E) {
	v := reflect.ValueOf(&item).Elem()
	for _, name := range m.texts {
		v.FieldByName(name).SetString(texts[m.IntN(len(texts))])
	}
	if m.key != "" {
		v.FieldByName(m.key).SetString(m.unique())
	}
	if m.number != "" {
		v.FieldByName(m.number).SetInt(1 << m.IntN(3))
	}
	return item
}

func (m *mutator[E]) put(list int, item E, r record) int {
	i := m.IntN(len(m.records[list]) + 1)
	*m.lists[list], m.records[list] = slices.Insert(*m.lists[list], i, item), slices.Insert(m.records[list], i, r)
	return i
}

func (m *mutator[E]) take(i int) (E, record) {
	item, r := (*m.lists[0])[i], m.records[0][i]
	*m.lists[0], m.records[0] = slices.Delete(*m.lists[0], i, i+1), slices.Delete(m.records[0], i, i+1)
	return item, r
}

// overwrite sets a string, unless that is the last trace of an item that had several.
func (m *mutator[E]) overwrite(i int, name, text string) {
	if kept := m.records[0][i].kept; len(kept) > 1 || !kept[name] || m.faint() {
		m.field(0, i, name).SetString(text)
		delete(kept, name)
	}
}

func (m *mutator[E]) step(name string) {
	n := len(m.records[0])
	if name == "insert" {
		item := m.fresh()
		if m.key == "" && len(m.texts) > 0 { // or it could be equal to one that was dropped
			reflect.ValueOf(&item).Elem().FieldByName(m.texts[0]).SetString(m.unique())
		}
		m.put(0, item, record{})
		return
	}
	if n == 0 {
		return
	}
	i, other, text := m.IntN(n), m.IntN(n), ""
	if len(m.texts) > 0 {
		text = m.texts[m.IntN(len(m.texts))]
	}
	switch {
	case name == "drop":
		m.take(i)
	case name == "sort":
		m.Shuffle(n, func(a, b int) {
			list, records := *m.lists[0], m.records[0]
			list[a], list[b], records[a], records[b] = list[b], list[a], records[b], records[a]
		})
	case name == "edit":
		for i := range n {
			if text != "" && m.IntN(2) == 0 {
				m.overwrite(i, text, "m/"+m.field(0, i, text).String())
			}
			if m.number != "" && m.IntN(2) == 0 {
				m.field(0, i, m.number).SetInt(2 * m.field(0, i, m.number).Int())
			}
		}
	case name == "rename" && m.key != "":
		m.overwrite(i, m.key, m.unique())
	case name == "borrow" && text != "" && i != other:
		m.overwrite(i, text, m.field(0, other, text).String())
	case name == "insert a borrower" && text != "" && m.key != "":
		borrowed := m.field(0, other, text).String()
		m.field(0, m.put(0, m.fresh(), record{}), text).SetString(borrowed)
	case name == "move":
		item, r := m.take(i)
		m.put(1, item, r)
	case name == "copy":
		m.put(1, (*m.lists[0])[i], record{m.records[0][i].id, maps.Clone(m.records[0][i].kept)})
	case name == "rebuild":
		data, _ := json.Marshal(m.lists[0])
		*m.lists[0] = nil
		_ = json.Unmarshal(data, m.lists[0])
		for _, r := range m.records[0] {
			clear(r.kept)
		}
	}
}

// asEditInPlace returns the records of an edit in place that leaves the very same Go
// value as the mutator's steps did, if there is one. On a faint type, replacing an item
// in its slot cannot be told from assigning to its fields. The rules choose the latter.
func (m *mutator[E]) asEditInPlace(length int) (records [2][]record, ok bool) {
	if !m.faint() || len(m.records[0]) != length {
		return records, false
	}
	for i, r := range m.records[0] {
		if r.id != i+1 && len(r.kept) > 0 { // a string shows that the item moved
			return records, false
		}
		records[0] = append(records[0], record{i + 1, r.kept})
	}
	for _, r := range m.records[1] {
		if len(r.kept) == 0 { // its slot still has the item, so this is a new one
			r.id = 0
		}
		records[1] = append(records[1], r)
	}
	return records, true
}

// A trial is one random edit of a random object.
type trial struct {
	name    string
	got     string // the patched object, unless the edit was refused
	refusal error
	// recorded is the object by the mutator's record. inPlace is empty, unless an edit in
	// place leaves the same Go value and means another object.
	recorded, inPlace string
}

// try runs the steps on a random object, whose items have unknown fields if unknown is set.
func try[E any](t *testing.T, it itemType, seed uint64, unknown bool, steps []string) (result trial) {
	m := &mutator[E]{Rand: rand.New(rand.NewPCG(seed, 1)), itemType: it}
	hidden := func(item E, id int) map[string]any {
		object := exact(t, marshal(t, item)).(map[string]any)
		delete(object, "resources")
		if id > 0 && unknown {
			object["id"] = id
			if it.hidesName {
				object["name"] = fmt.Sprint("n", id)
			}
		}
		return object
	}
	objectBy := func(records [2][]record) string {
		lists := [2][]any{{}, {}}
		for list := range records {
			for i, r := range records[list] {
				lists[list] = append(lists[list], hidden((*m.lists[list])[i], r.id))
			}
		}
		return string(marshal(t, twoLists[any]{lists[0], lists[1]}))
	}
	var stored [2][]any
	id := 0
	for list := range stored {
		for range 1 + m.IntN(4) {
			id++
			r := record{id, map[string]bool{}}
			for _, name := range it.strings() {
				r.kept[name] = true
			}
			stored[list] = append(stored[list], hidden(m.fresh(), id))
			m.records[list] = append(m.records[list], r)
		}
	}
	object := string(marshal(t, twoLists[any]{stored[0], stored[1]}))
	result.name = fmt.Sprintf("seed %d, %v on %s", seed, steps, object)
	got, _, err := mutate(t, object, func(o *twoLists[E]) {
		m.lists = [2]*[]E{&o.A, &o.B}
		for _, name := range steps {
			m.step(name)
		}
		result.recorded = objectBy(m.records)
		if records, ok := m.asEditInPlace(len(stored[0])); ok && objectBy(records) != result.recorded {
			result.inPlace = objectBy(records)
		}
	})
	if err != nil && !strings.Contains(err.Error(), doubt) {
		t.Fatalf("%s: %v", result.name, err)
	}
	result.refusal = err
	result.got = strings.ReplaceAll(string(marshal(t, exact(t, got))), `"resources":{},`, "")
	return result
}

type tally struct{ right, refused, wrong int }

func (c *tally) total() int { return c.right + c.refused + c.wrong }

// add counts a trial, which has to give want unless it is refused.
func (c *tally) add(t *testing.T, tr trial, want string) {
	t.Helper()
	switch {
	case tr.refusal != nil:
		c.refused++
	case tr.got == want:
		c.right++
	default:
		c.wrong++
		if c.wrong < 4 {
			t.Errorf("%s gave\n%s, want\n%s", tr.name, tr.got, want)
		}
	}
}

// Some pairs of steps leave the very same value as another edit: borrowing a string
// and dropping its owner is a rename, and so the mixes keep those apart.
var (
	plain      = []string{"insert", "drop", "sort", "edit"}
	travelling = append([]string{"rename", "move", "copy"}, plain...)
	borrowing  = []string{"borrow", "insert a borrower", "rename", "copy", "insert", "sort", "edit"}
	rebuilding = append([]string{"rebuild"}, plain...)
	tracing    = append([]string{"borrow", "insert a borrower"}, travelling...)
)

const compoundEdits = 2500

func oracle[E any](it itemType, mixes ...[]string) func(*testing.T) {
	return func(t *testing.T) {
		t.Parallel()
		var compound, simple []trial
		for seed := range uint64(compoundEdits) {
			random := rand.New(rand.NewPCG(seed, 2))
			mix := mixes[random.IntN(len(mixes))]
			steps := make([]string, 2+random.IntN(3))
			for i := range steps {
				steps[i] = mix[random.IntN(len(mix))]
			}
			compound = append(compound, try[E](t, it, seed, true, steps))
			if seed%5 > 0 {
				continue
			}
			allKnown := try[E](t, it, seed, false, steps)
			if allKnown.refusal != nil {
				t.Errorf("with no unknown field: %s: %v", allKnown.name, allKnown.refusal)
			}
			// One step is refused only where an edit makes a faint item equal to another.
			oneStep := try[E](t, it, seed, true, steps[:1])
			if oneStep.refusal != nil && (steps[0] != "edit" || !it.faint()) {
				t.Errorf("one step: %s: %v", oneStep.name, oneStep.refusal)
			}
			simple = append(simple, allKnown, oneStep)
		}
		t.Run("the patch follows the mutator's record", func(t *testing.T) {
			wantAsRecorded(t, it, compound, simple)
		})
		t.Run("a replacement that looks like an edit in place is read as one", func(t *testing.T) {
			wantAsEditsInPlace(t, it, slices.Concat(compound, simple))
		})
	}
}

func wantAsRecorded(t *testing.T, it itemType, compound, simple []trial) {
	count := func(trials []trial) (c tally) {
		for _, tr := range trials {
			if tr.inPlace == "" {
				c.add(t, tr, tr.recorded)
			}
		}
		return c
	}
	ofCompound, ofSimple := count(compound), count(simple)
	t.Logf("compound edits: %+v; the others: %+v", ofCompound, ofSimple)
	leastPercent := 75
	if it.faint() {
		leastPercent = 62
	}
	if 100*ofCompound.right < leastPercent*ofCompound.total() || ofSimple.refused > 5 {
		t.Errorf("want %d%% of the compound edits patched, and nearly all others", leastPercent)
	}
}

// wantAsEditsInPlace judges the trials in which the patch does not follow the record: the new
// item gets the unknown fields of the one that it replaced. That is a limit of faint types alone.
func wantAsEditsInPlace(t *testing.T, it itemType, trials []trial) {
	var c tally
	for _, tr := range trials {
		if tr.inPlace != "" {
			c.add(t, tr, tr.inPlace)
		}
	}
	t.Logf("of %d edits: %+v", len(trials), c)
	if it.faint() != (c.right > 0) || c.total() > len(trials)/10 {
		t.Error("want such edits on a faint type only, and there in under a tenth of the trials")
	}
}

func TestNoUnknownFieldIsLostOrMisplaced(t *testing.T) {
	type (
		named struct {
			Name   string `json:"name"`
			Image  string `json:"image"`
			Policy string `json:"policy"`
		}
		short struct {
			Name  string `json:"name"`
			Image string `json:"image"`
		}
		toleration struct {
			Key    string `json:"key"`
			Effect string `json:"effect"`
		}
		spread struct {
			Key  string `json:"key"`
			Skew int    `json:"skew"`
		}
		sized struct {
			Image string `json:"image"`
			CPU   int    `json:"cpu"`
		}
	)
	runAll(t, map[string]func(*testing.T){
		"Container":  oracle[corev1.Container](itemType{key: "Name", texts: []string{"Image", "ImagePullPolicy", "TerminationMessagePath"}}, tracing, rebuilding),
		"named":      oracle[named](itemType{key: "Name", texts: []string{"Image", "Policy"}}, tracing, rebuilding),
		"short":      oracle[short](itemType{key: "Name", texts: []string{"Image"}}, travelling, borrowing, rebuilding),
		"toleration": oracle[toleration](itemType{key: "Key", texts: []string{"Effect"}}, travelling, borrowing, rebuilding),
		"Toleration": oracle[corev1.Toleration](itemType{key: "Key", texts: []string{"Effect"}}, travelling, borrowing, rebuilding),
		"spread":     oracle[spread](itemType{key: "Key", number: "Skew"}, travelling, rebuilding),
		"image":      oracle[image](itemType{texts: []string{"Image"}, hidesName: true}, travelling),
		"sized":      oracle[sized](itemType{texts: []string{"Image"}, number: "CPU", hidesName: true}, travelling),
	})
}
