package patch

import (
	"bytes"
	"hash/maphash"
	"reflect"
	"slices"
)

// A matcher works out which item of a list became which: by equality, then by
// name, then by likeness, then by position.
type matcher struct {
	raw      []node // the old items as they arrived
	old, new []item
	hasher
}

type item struct {
	view    view
	class   int // the same for equal items
	partner int // index on the other side
	name    string
	// The rest is filled in for items that equality and names leave unmatched.
	values []uint64
	group  *group
}

const unmatched, dropped = -1, -2

// Each round of likeness takes linear time; what is open after these is a doubt.
const maxRounds = 8

func (it *item) equals(other *item) bool { return it.class == other.class }

func newMatcher(raw []node, before, after view) *matcher {
	n := before.v.Len()
	items := make([]item, n+after.v.Len())
	for i := range items {
		if i < n {
			items[i].view = before.item(i)
		} else {
			items[i].view = after.item(i - n)
		}
		items[i].class, items[i].partner = i, unmatched
	}
	m := &matcher{raw: raw, old: items[:n], new: items[n:], hasher: hasher{seed: maphash.MakeSeed()}}
	m.classify(items)
	return m
}

// classify gives each item the class of the first old item that equals it.
func (m *matcher) classify(items []item) {
	// A comparison ends at the first difference and a digest does not, so digests
	// only sort out the items that their names do not.
	const few = 24
	type bucket struct {
		name   string
		digest uint64
	}
	namesakes, firsts := map[string]int{}, map[bucket][]int{}
	for i := range items {
		items[i].name = nameOf(items[i].view)
		namesakes[items[i].name]++
	}
	for i := range items {
		key := bucket{name: items[i].name}
		if namesakes[key.name] > few {
			key.digest = m.digest(items[i].view, 0)
		}
		candidates := firsts[key]
		if at := slices.IndexFunc(candidates, func(j int) bool { return same(items[j].view, items[i].view) }); at >= 0 {
			items[i].class = candidates[at]
		} else if i < len(m.old) {
			firsts[key] = append(candidates, i)
		}
	}
}

// match pairs the items. It reports false if a pairing is in doubt and the
// choice would move or lose fields that the handler cannot see.
func (m *matcher) match() bool {
	m.pairEqual()
	old, fresh := open(m.old), open(m.new)
	if len(old) == 0 || len(fresh) == 0 {
		return !m.equalByChance()
	}
	m.pairByName(old, fresh)
	if m.equalByChance() {
		return false
	}
	m.dropReplaced()
	for round := 0; ; round++ {
		if old, fresh = open(m.old), open(m.new); len(old) == 0 || len(fresh) == 0 {
			return !m.alikeByChance()
		}
		groups := m.rank(old, fresh)
		gaps := m.gaps()
		progress := round < maxRounds &&
			(m.pairWholeGaps(gaps) || m.pairGroups(groups, isSingle) || m.pairInPlace(gaps, 1) ||
				m.pairGroups(groups, m.isInterchangeable) || m.pairInPlace(gaps, 0))
		if !progress {
			return !m.inDoubt(gaps, fresh) && !m.alikeByChance()
		}
	}
}

func (m *matcher) pair(old, fresh int) {
	m.old[old].partner, m.new[fresh].partner = fresh, old
}

// open returns the indexes of the unmatched items.
func open(items []item) (indexes []int) {
	for i := range items {
		if items[i].partner == unmatched {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// pairEqual pairs equal items in order, where both sides have as many. Where
// they do not, order cannot tell which one came or went.
func (m *matcher) pairEqual() {
	type tally struct{ surplus, next int }
	classes := make([]tally, len(m.old))
	following := make([]int, len(m.old)) // the next old item of the same class
	for i := len(m.old) - 1; i >= 0; i-- {
		class := &classes[m.old[i].class]
		class.surplus++
		following[i], class.next = class.next, i
	}
	for i := range m.new {
		if class := m.new[i].class; class < len(classes) {
			classes[class].surplus--
		}
	}
	for i := range m.new {
		if class := m.new[i].class; class < len(classes) && classes[class].surplus == 0 {
			old := classes[class].next
			m.pair(old, i)
			classes[class].next = following[old]
		}
	}
}

func nameOf(w view) string {
	if name, ok := w.resolve().member("name"); ok {
		if name = name.resolve(); name.is(scalarShape) && name.v.Kind() == reflect.String {
			return name.v.String()
		}
	}
	return ""
}

// pairByName pairs items whose name no other open item has.
func (m *matcher) pairByName(old, fresh []int) {
	index := func(items []item, indexes []int) map[string]int {
		byName := make(map[string]int, len(indexes))
		for _, i := range indexes {
			name := items[i].name
			if _, taken := byName[name]; taken || name == "" {
				i = unmatched
			}
			byName[name] = i
		}
		return byName
	}
	newByName := index(m.new, fresh)
	for name, i := range index(m.old, old) {
		if j, ok := newByName[name]; ok && i != unmatched && j != unmatched {
			m.pair(i, j)
		}
	}
}

// pairGroups pairs, in order, the items of groups that are most like each other.
func (m *matcher) pairGroups(oldGroups []*group, safe func(old, fresh []int) bool) (progress bool) {
	for _, g := range oldGroups {
		if other := g.best; other != nil && other.best == g && safe(g.items, other.items) {
			for k := range min(len(g.items), len(other.items)) {
				m.pair(g.items[k], other.items[k])
			}
			progress = true
		}
	}
	return progress
}

func isSingle(old, fresh []int) bool { return len(old) == 1 && len(fresh) == 1 }

// isInterchangeable reports whether pairing in order needs no guess: the old
// items are equal and all still there, or any choice gives the same object.
func (m *matcher) isInterchangeable(old, fresh []int) bool {
	all := func(test func(i int) bool) bool {
		return !slices.ContainsFunc(old, func(i int) bool { return !test(i) })
	}
	first := m.raw[old[0]].appendTo(nil)
	return len(old) == len(fresh) && all(func(i int) bool { return m.old[i].equals(&m.old[old[0]]) }) ||
		len(old) >= len(fresh) && all(func(i int) bool { return bytes.Equal(m.raw[i].appendTo(nil), first) }) ||
		!slices.ContainsFunc(old, m.hidesFields)
}
