package patch

import (
	"iter"
	"slices"

	"github.com/hookmux/hookmux/internal/clone"
)

// A matcher works out which item of a list became which: by the strings that an
// item kept, then by equality, then by key, then by slot.
type matcher struct {
	*differ
	at       *place
	old, new []item
	rebuilt  bool // an item with strings was paired by equality
}

type item struct {
	view
	strings []clone.String
	partner int // index on the other side
	claim   int // the item with which it shares a string that no third one holds

	untouched bool // since it was copied
	held      bool // an unpaired new item holds one of this old item's strings
	inSlot    bool // the new item in its slot does
	foreign   bool // its strings came from an item that is not open to it, or went to one
	twin      bool // it was paired by order, among equal items
	known     bool // it has no unknown field
	stays     bool // it needs no operation to get to its new index
}

// These stand for the index of an item.
const none, several = -1, -2

func include(indexes *int, i int) {
	if *indexes != none && *indexes != i {
		i = several
	}
	*indexes = i
}

func (it *item) isPaired() bool { return it.partner != none }

func unpaired(items []item) iter.Seq2[int, *item] {
	return func(yield func(int, *item) bool) {
		for i := range items {
			if !items[i].isPaired() && !yield(i, &items[i]) {
				return
			}
		}
	}
}

func anyUnpaired(items []item) bool {
	return slices.ContainsFunc(items, func(it item) bool { return !it.isPaired() })
}

func itemsOf(list view) []item {
	items := make([]item, list.v.Len())
	for i := range items {
		items[i].view, items[i].partner = list.item(i), none
	}
	return items
}

func (d *differ) match(at *place, before, after view) *matcher {
	m := &matcher{differ: d, at: at, old: itemsOf(before), new: itemsOf(after)}
	m.pairEnds()
	for _, step := range []func(){
		func() { m.pairByStrings(false) },
		func() { m.pairByStrings(true) },
		m.findForeign, m.pairEqual, m.pairByKey, m.pairBySlot,
	} {
		if anyUnpaired(m.old) && anyUnpaired(m.new) {
			step()
		}
	}
	m.settleDoubts()
	return m
}

func (m *matcher) pair(i, j int) { m.old[i].partner, m.new[j].partner = j, i }

// pairEnds saves time on the untouched items around an edit. A name's address
// proves which item it is, and for an item that can hide nothing it does not matter.
func (m *matcher) pairEnds() {
	pairs := func(i, j int) bool {
		old, fresh := &m.old[i], &m.new[j]
		if !m.at.node.children[i].isContainer() {
			fresh.untouched = untouched(old.view, fresh.view) || m.equal(old.view, fresh.view)
		} else if !m.at.custom && !old.isCustom() && (old.is(interfaceShape) || old.name() != "") {
			fresh.untouched = m.spared(m.at, old.view, fresh.view)
		}
		if fresh.untouched {
			m.pair(i, j)
		}
		return fresh.untouched
	}
	first := 0
	for first < min(len(m.old), len(m.new)) && pairs(first, first) {
		first++
	}
	for i, j := len(m.old)-1, len(m.new)-1; min(i, j) >= first && pairs(i, j); {
		i, j = i-1, j-1
	}
}

// pairByStrings pairs two items if each is the other's only claim. Named items
// get a first turn without their nested lists, which are most of them, and which
// handlers hand from one item to another.
func (m *matcher) pairByStrings(nested bool) {
	read := func(it *item) []clone.String {
		if it.claim = none; nested || it.name() != "" {
			it.strings = m.marks.Strings(it.v, nested)
		}
		return it.strings
	}
	type trail struct{ from, to int }
	trails := make([]trail, 0, len(m.old))
	byMark := make(map[mark]int, len(m.old))
	for i, old := range unpaired(m.old) {
		for _, s := range read(old) {
			if s.Address != 0 {
				byMark[m.markOf(s)], trails = len(trails), append(trails, trail{i, none})
			}
		}
	}
	for j, fresh := range unpaired(m.new) {
		for _, s := range read(fresh) {
			if k, ok := byMark[m.markOf(s)]; ok {
				include(&trails[k].to, j)
				old := &m.old[trails[k].from]
				old.held, old.inSlot = true, old.inSlot || trails[k].from == j
			}
		}
	}
	for _, t := range trails {
		if t.to >= 0 {
			include(&m.old[t.from].claim, t.to)
			include(&m.new[t.to].claim, t.from)
		}
	}
	for i, old := range unpaired(m.old) {
		if old.claim >= 0 && m.new[old.claim].claim == i {
			m.pair(i, old.claim)
		}
	}
}

// findForeign keeps a look-alike from taking the place of an item that was copied or moved.
func (m *matcher) findForeign() {
	for _, old := range unpaired(m.old) {
		old.foreign = !old.held && m.isOutdone(old, nil)
	}
	for _, fresh := range unpaired(m.new) {
		fresh.foreign = fresh.claim == none && len(m.sourcesOf(fresh.view, fresh.strings)) > 0
	}
}

// groups sorts the indexes of the unpaired old and new items by a digest, unless that is 0.
func (m *matcher) groups(digest func(*item) uint64) map[uint64][2][]int {
	groups := map[uint64][2][]int{}
	for side, items := range [][]item{m.old, m.new} {
		for i, it := range unpaired(items) {
			if sum := digest(it); sum != 0 && !it.foreign {
				group := groups[sum]
				group[side] = append(group[side], i)
				groups[sum] = group
			}
		}
	}
	return groups
}

func (m *matcher) pairEqual() {
	for _, g := range m.groups(func(it *item) uint64 { return m.digest(it.view, m.at.depth) }) {
		for k := 0; len(g[0]) == len(g[1]) && k < len(g[0]); k++ {
			old := &m.old[g[0][k]]
			old.twin, m.rebuilt = len(g[0]) > 1, m.rebuilt || len(old.strings) > 0
			m.pair(g[0][k], g[1][k])
		}
	}
}

// keyOf returns the digest of an item's merge key or else its name, or 0.
func (m *matcher) keyOf(it *item) uint64 {
	if m.at.field != nil && m.at.field.mergeKey != "" {
		if key, ok := it.resolve().member(m.at.field.mergeKey).encoded(); ok && !key.v.IsZero() {
			return m.digest(key, m.at.depth)
		}
	}
	if name := it.name(); name != "" {
		return m.digest(viewOf(name), 0)
	}
	return 0
}

func (m *matcher) pairByKey() {
	for _, g := range m.groups(m.keyOf) {
		// In another slot and with another item's strings, it may be the key that moved.
		if len(g[0]) == 1 && len(g[1]) == 1 && (g[0][0] == g[1][0] || m.new[g[1][0]].claim != several) {
			m.pair(g[0][0], g[1][0])
		}
	}
}

// pairBySlot pairs all that is left, if an edit in place explains all of it.
func (m *matcher) pairBySlot() {
	if len(m.old) != len(m.new) {
		return
	}
	for i := range m.old {
		old, fresh := &m.old[i], &m.new[i]
		if old.partner == i {
			continue
		}
		if old.isPaired() || fresh.isPaired() || old.foreign || !old.inSlot && !m.isFaint(i) {
			return
		}
		// With no name to go by, a copy of an item that stays is just borrowed strings.
		if fresh.foreign && (fresh.name() != "" || slices.ContainsFunc(m.sourcesOf(fresh.view, fresh.strings), (*source).moved)) {
			return
		}
		// Unless the JSON names the slot's item, the copy may as well have replaced it.
		if fresh.foreign && !old.inSlot && m.at.item(i).open().child("name") == nil {
			return
		}
	}
	for i := range unpaired(m.old) {
		m.pair(i, i)
	}
}

// isFaint reports whether the handler's type shows so little of an old item that
// an ordinary edit leaves no trace of it.
func (m *matcher) isFaint(i int) bool {
	old := &m.old[i]
	if name := m.at.item(i).open().child("name"); name != nil && old.resolve().member("name").field == nil {
		return true
	}
	if m.at.custom && old.is(interfaceShape) {
		return false // it comes from a type's own encoding, which may hold strings
	}
	return len(old.strings) == 0 || shown(old.view) <= 1 && (len(m.new) != len(m.old) || shown(m.new[i].view) <= 1)
}

// shown counts the members of an item that are not zero.
func shown(item view) (n int) {
	if item = item.resolve(); item.isObject() {
		for m := range item.members() {
			if !m.isNull() && !m.v.IsZero() {
				n++
			}
		}
	}
	return n
}
