package patch

import (
	"cmp"
	"iter"
	"slices"
)

// A matcher works out which item of a list became which: by the strings that an
// item kept, then by equality, then by key, then by slot.
type matcher struct {
	*differ
	at       *place
	old, new []item
	all      *trace // of this list, or of the whole object if that is not enough
}

const none = -1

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

func leftOver(items []item) (left []*item) {
	for _, it := range unpaired(items) {
		left = append(left, it)
	}
	return left
}

func itemsOf(list view) []item {
	items := make([]item, list.v.Len())
	for i := range items {
		if items[i].view, items[i].partner = list.item(i), none; items[i].is(pointerShape) {
			items[i].view = items[i].target()
		}
	}
	return items
}

func (d *differ) match(at *place, before, after view) *matcher {
	m := &matcher{differ: d, at: at, old: itemsOf(before), new: itemsOf(after), all: &trace{differ: d}}
	m.pairEnds()
	pairEqual := func() { m.pairBy(func(it *item) uint64 { return m.digest(it.view, at.depth) }, len(m.old)) }
	pairByKey := func() { m.pairBy(m.keyOf, 1) }
	isLeft := func(it item) bool { return !it.isPaired() }
	for _, step := range []func(){m.pairByStrings, m.pairRenamed, pairEqual, pairByKey, m.pairBySlot} {
		if slices.ContainsFunc(m.old, isLeft) && slices.ContainsFunc(m.new, isLeft) {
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
		} else if !m.at.custom && !old.isCustom() && (old.is(interfaceShape) || old.view.name() != "") {
			fresh.untouched = m.spared(m.at, old.view, fresh.view)
		}
		if fresh.traced = fresh.untouched; fresh.untouched {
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

// pairByStrings looks at this list first, which is enough unless all rests on one text
// out of several. That may have been borrowed from an item that went to another list.
func (m *matcher) pairByStrings() {
	var sources []source
	for _, old := range unpaired(m.old) {
		sources = append(sources, source{item: old})
	}
	m.all = m.newTrace(sources, leftOver(m.new))
	m.pairTraced(m.converting)
	if old, fresh := leftOver(m.old), leftOver(m.new); old != nil && fresh != nil && !m.converting {
		m.all = m.traceAll(append(old, fresh...)...)
		m.pairTraced(true)
	}
}

// pairTraced pairs new items with their origins. Of several copies, one in its origin's slot comes first.
func (m *matcher) pairTraced(final bool) {
	for i, old := range unpaired(m.old) {
		s := m.all.sourceOf(old)
		s.list, s.index = m, i
	}
	for j, fresh := range unpaired(m.new) {
		h := m.all.origin(fresh)
		if h.source == nil || h.list != m || !final && h.count == 1 && len(h.Strings) > 1 && h.name == "" {
			continue
		}
		if copied := m.old[h.index].partner; copied == none || h.index == j {
			if copied != none {
				m.new[copied].partner, m.new[copied].traced = none, false
			}
			m.pair(h.index, j)
			fresh.traced = true
		}
	}
}

// pairRenamed pairs items that are in place, and the same but for their names, down to their marks.
func (m *matcher) pairRenamed() {
	for i, old := range unpaired(m.old[:min(len(m.old), len(m.new))]) {
		fresh := &m.new[i]
		if !old.Marked || !old.resolve().isObject() || old.name == fresh.name || fresh.isPaired() || m.all.sourceOf(old).hasHeir {
			continue
		}
		kept, of := m.clues([]*item{fresh}).held(m.differ, old)
		same := kept > 0 && kept >= of-1
		for member := range old.resolve().members() {
			same = same && (member.name == "name" || m.equal(member.view, fresh.resolve().member(member.name).view))
		}
		if fresh.traced = same; same {
			m.pair(i, i)
		}
	}
}

// keeps reports whether a new item holds any string of an old one.
func (m *matcher) keeps(i, j int) bool {
	own := m.all.sourceOf(&m.old[i])
	return slices.ContainsFunc(m.all.holdings(&m.new[j]), func(h holding) bool { return h.source == own })
}

// mayPair keeps a look-alike from taking the place of an item that was copied or moved.
func (m *matcher) mayPair(i, j int) bool {
	if m.converting {
		return !m.new[j].Marked || m.keeps(i, j)
	}
	own := m.all.sourceOf(&m.old[i])
	return !own.hasHeir && !slices.ContainsFunc(m.all.suspects(&m.new[j]), func(h holding) bool { return h.source != own })
}

// pairBy pairs the items that have one digest, unless that is 0, if there are as many
// old as new ones and no more than most.
func (m *matcher) pairBy(digest func(*item) uint64, most int) {
	groups := map[uint64][2][]int{}
	for side, items := range [][]item{m.old, m.new} {
		for i, it := range unpaired(items) {
			sum := digest(it)
			group := groups[sum]
			group[side] = append(group[side], i)
			groups[sum] = group
		}
	}
	for sum, g := range groups {
		for k := 0; sum != 0 && k < len(g[0]) && len(g[0]) == len(g[1]) && len(g[0]) <= most; k++ {
			if i, j := g[0][k], g[1][k]; m.mayPair(i, j) {
				m.old[i].twin = len(g[0]) > 1
				m.pair(i, j)
			}
		}
	}
}

// keyOf returns the digest of an item's merge key or else its name, or 0.
func (m *matcher) keyOf(it *item) uint64 {
	mergeKey := cmp.Or(m.at.field, entry).Tag.Get("patchMergeKey")
	if key, ok := it.resolve().member(mergeKey).encoded(); ok && mergeKey != "" && !key.v.IsZero() {
		return m.digest(key, m.at.depth)
	}
	if it.name != "" {
		return m.digest(viewOf(it.name), 0)
	}
	return 0
}

// pairBySlot pairs all that is left, if an edit in place explains all of it.
func (m *matcher) pairBySlot() {
	if len(m.old) != len(m.new) {
		return
	}
	for i := range m.old {
		if m.old[i].partner != i && (m.old[i].isPaired() || m.new[i].isPaired() || !m.mayBeEdited(i)) {
			return
		}
	}
	for i := range unpaired(m.old) {
		m.pair(i, i)
		m.new[i].traced = true
	}
}

// mayBeEdited reports whether the new item in a slot is best read as the old one. Either
// it kept a string, or the handler's type shows so little that an edit leaves no trace.
func (m *matcher) mayBeEdited(i int) bool {
	old, fresh := &m.old[i], &m.new[i]
	switch {
	case m.all.sourceOf(old).hasHeir:
		return false
	case m.keeps(i, i):
		return old.name == "" || old.name == fresh.name
	case m.hidesName(i) && !m.converting: // it can hardly make a copy, only take over the texts of an item that stays
		origin := m.all.origin(fresh)
		return origin.source == nil || origin.holders > 1
	default:
		return m.isFaint(i) && (old.Own == 0 || m.hidesName(i) || fresh.shown() <= 1) && m.mayPair(i, i)
	}
}

func (m *matcher) hidesName(i int) bool {
	return m.at.item(i).open().child("name") != nil && m.old[i].resolve().member("name").field == nil
}

// isFaint reports whether an ordinary edit may leave no trace of an old item. One that
// comes from a type's own encoding may have had strings.
func (m *matcher) isFaint(i int) bool {
	old := &m.old[i]
	return m.hidesName(i) || (old.Own == 0 || old.Direct <= 1 && old.shown() <= 1) && (!m.at.custom || !old.is(interfaceShape))
}

// shown counts the members of an item that are not zero.
func (it *item) shown() (n int) {
	if w := it.resolve(); w.isObject() {
		for m := range w.members() {
			if !m.isNull() && !m.v.IsZero() {
				n++
			}
		}
	}
	return n
}
