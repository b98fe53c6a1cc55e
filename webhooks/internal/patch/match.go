package patch

import (
	"slices"
)

// A matcher works out which item of one list became which.
type matcher struct {
	*differ
	at       *place
	old, new []item
	trace    *trace // of this list, or of the whole object if that is not enough
}

// match pairs the items of a list, on the strongest evidence first. It refuses
// the edit if an item with unknown fields is left in doubt.
func (d *differ) match(at *place, before, after view) *matcher {
	m := &matcher{differ: d, at: at, old: itemsOf(before), new: itemsOf(after), trace: &trace{differ: d}}
	m.pairEnds()
	steps := []func(){m.pairByStrings, m.pairRenamed, m.findReplaced, m.pairEqual, m.pairByKey, m.pairBySlot}
	for _, step := range steps {
		if anyUnpaired(m.old) && anyUnpaired(m.new) {
			step()
		}
	}
	m.settleDoubts()
	return m
}

func (m *matcher) pair(i, j int) {
	m.old[i].partner = j
	m.new[j].partner = i
}

// pairEnds saves time on the untouched items before and after an edit.
func (m *matcher) pairEnds() {
	first := 0
	for first < min(len(m.old), len(m.new)) && m.pairIfUntouched(first, first) {
		first++
	}
	i, j := len(m.old)-1, len(m.new)-1
	for min(i, j) >= first && m.pairIfUntouched(i, j) {
		i--
		j--
	}
}

func (m *matcher) pairIfUntouched(i, j int) bool {
	if !m.isPlainlyUntouched(i, j) {
		return false
	}
	m.pair(i, j)
	m.new[j].untouched = true
	m.new[j].traced = true
	return true
}

// isPlainlyUntouched reports whether new item j can be taken for old item i with no
// look at other items. The address of a name proves which item it is. A scalar or
// an untyped item has no unknown fields, so any equal item will do.
func (m *matcher) isPlainlyUntouched(i, j int) bool {
	old, fresh := &m.old[i], &m.new[j]
	if !m.at.node.children[i].isContainer() {
		return untouched(old.view, fresh.view) || m.equal(old.view, fresh.view)
	}
	if m.at.custom || old.isCustom() {
		return false
	}
	needsNoTrace := old.is(interfaceShape) || old.view.name() != ""
	return needsNoTrace && m.spared(m.at, old.view, fresh.view)
}

// pairByStrings pairs each new item with its origin. It traces this list first, and
// the whole object only if items are left. A conversion never looks beyond the list.
func (m *matcher) pairByStrings() {
	var sources []source
	for _, old := range unpaired(m.old) {
		sources = append(sources, source{item: old})
	}
	m.trace = m.newTrace(sources, leftOver(m.new))
	m.pairWithOrigins(m.converting)
	if m.converting || !anyUnpaired(m.old) || !anyUnpaired(m.new) {
		return
	}
	m.trace = m.traceAll(append(leftOver(m.old), leftOver(m.new)...)...)
	m.pairWithOrigins(true)
}

// pairWithOrigins pairs by m.trace. Unless isLastTrace, it leaves weak cases to the next trace.
func (m *matcher) pairWithOrigins(isLastTrace bool) {
	for i, old := range unpaired(m.old) {
		s := m.trace.sourceOf(old)
		s.list = m
		s.index = i
	}
	for j, fresh := range unpaired(m.new) {
		origin := m.trace.origin(fresh)
		if origin.source == nil || origin.list != m {
			continue
		}
		if !isLastTrace && origin.mayBeBorrowed() {
			continue
		}
		// Of several copies, the one in the origin's slot is the item itself, or else the first.
		if earlier := m.old[origin.index].partner; earlier != none {
			if origin.index != j {
				continue
			}
			m.new[earlier].partner = none
			m.new[earlier].traced = false
		}
		m.pair(origin.index, j)
		fresh.traced = true
	}
}

// pairRenamed pairs the items that are in their old slot with a new name.
func (m *matcher) pairRenamed() {
	slots := min(len(m.old), len(m.new))
	for i, old := range unpaired(m.old[:slots]) {
		if fresh := &m.new[i]; !fresh.isPaired() && m.isRenamed(old, fresh) {
			m.pair(i, i)
			fresh.traced = true
		}
	}
}

// isRenamed reports whether two items differ in their names alone, down to the marks of their strings.
func (m *matcher) isRenamed(old, fresh *item) bool {
	if !old.Marked || !old.resolve().isObject() || old.name == fresh.name || m.trace.sourceOf(old).hasHeir {
		return false
	}
	kept, total := m.countHeld(old, m.cluesOf([]*item{fresh}))
	if kept == 0 || kept < total-1 {
		return false
	}
	for member := range old.resolve().members() {
		if member.name != "name" && !m.equal(member.view, fresh.resolve().member(member.name).view) {
			return false
		}
	}
	return true
}

// pairEqual pairs equal items, in their order.
func (m *matcher) pairEqual() {
	m.pairGroups(func(it *item) uint64 { return m.digest(it.view, m.at.depth) }, len(m.old))
}

// pairByKey pairs the items whose key is unique on both sides.
func (m *matcher) pairByKey() { m.pairGroups(m.keyOf, 1) }

// noDigest keeps an item out of pairGroups.
const noDigest = 0

// pairGroups groups the unpaired items by digest. It pairs those of each group that
// has as many old items as new ones, and no more than most of either.
func (m *matcher) pairGroups(digest func(*item) uint64, most int) {
	type group struct{ old, new []int }
	groups := map[uint64]group{}
	for i, old := range unpaired(m.old) {
		sum := digest(old)
		g := groups[sum]
		g.old = append(g.old, i)
		groups[sum] = g
	}
	for j, fresh := range unpaired(m.new) {
		sum := digest(fresh)
		g := groups[sum]
		g.new = append(g.new, j)
		groups[sum] = g
	}
	for sum, g := range groups {
		if sum == noDigest || len(g.old) != len(g.new) || len(g.old) > most {
			continue
		}
		for k, i := range g.old {
			if j := g.new[k]; m.mayPair(i, j) {
				m.pair(i, j)
				m.old[i].twin = len(g.old) > 1
			}
		}
	}
}

// keyOf returns the digest of an item's merge key, or else of its name, or else noDigest.
func (m *matcher) keyOf(it *item) uint64 {
	if key, ok := m.mergeKeyOf(it); ok {
		return m.digest(key, m.at.depth)
	}
	if it.name != "" {
		return m.digest(viewOf(it.name), 0)
	}
	return noDigest
}

// mergeKeyOf returns the member that the list's patchMergeKey tag names, if the item sets it.
func (m *matcher) mergeKeyOf(it *item) (view, bool) {
	if m.at.field == nil {
		return view{}, false
	}
	name := m.at.field.Tag.Get("patchMergeKey")
	if name == "" {
		return view{}, false
	}
	key, isEncoded := it.resolve().member(name).encoded()
	return key, isEncoded && !key.v.IsZero()
}

// mayPair reports whether the strings allow old item i to be new item j. It keeps
// a look-alike from taking the place of an item that was copied, moved or replaced.
func (m *matcher) mayPair(i, j int) bool {
	if m.converting {
		return !m.new[j].Marked || m.keeps(i, j)
	}
	own := m.trace.sourceOf(&m.old[i])
	if own.hasHeir || m.old[i].replaced {
		return false
	}
	isAnother := func(h holding) bool { return h.source != own }
	return !slices.ContainsFunc(m.trace.suspects(&m.new[j]), isAnother)
}

// keeps reports whether new item j holds any string of old item i.
func (m *matcher) keeps(i, j int) bool {
	own := m.trace.sourceOf(&m.old[i])
	return slices.ContainsFunc(m.trace.holdings(&m.new[j]), func(h holding) bool { return h.source == own })
}

// pairBySlot pairs all that is left by index, if edits in place explain all of it.
func (m *matcher) pairBySlot() {
	if len(m.old) != len(m.new) {
		return
	}
	for i := range m.old {
		if m.old[i].partner == i {
			continue
		}
		somethingMoved := m.old[i].isPaired() || m.new[i].isPaired()
		if somethingMoved || !m.mayBeEdited(i) {
			return
		}
	}
	for i := range unpaired(m.old) {
		m.pair(i, i)
		m.new[i].traced = true
	}
}

// mayBeEdited reports whether the new item in slot i is best read as the old one. Either
// it kept a string, or the handler's type shows so little that an edit leaves no trace.
func (m *matcher) mayBeEdited(i int) bool {
	old, fresh := &m.old[i], &m.new[i]
	switch {
	case old.replaced || m.trace.sourceOf(old).hasHeir:
		return false
	case m.keeps(i, i):
		return old.name == "" || old.name == fresh.name
	case m.hidesName(i) && !m.converting:
		// A mutator that cannot see names cannot mean to copy an item. So after
		// c[1].Image = c[0].Image, the second container is still itself, as long
		// as the first holds that image too.
		origin := m.trace.origin(fresh)
		return origin.source == nil || origin.holders > 1
	case !m.isFaint(i):
		return false
	default:
		showsAsLittle := old.Own == 0 || m.hidesName(i) || fresh.shown() <= 1
		return showsAsLittle && m.mayPair(i, i)
	}
}

// hidesName reports whether old item i has a name that the handler's type lacks.
func (m *matcher) hidesName(i int) bool {
	hasName := m.at.item(i).open().child("name") != nil
	return hasName && m.old[i].resolve().member("name").field == nil
}

// isFaint reports whether an ordinary edit may leave no trace of old item i, because
// the handler's type shows no string of it, or a single field, or not its name.
func (m *matcher) isFaint(i int) bool {
	if m.hidesName(i) {
		return true
	}
	old := &m.old[i]
	if m.at.custom && old.is(interfaceShape) {
		return false // the item was parsed from a type's own encoding, which shows no marks
	}
	return old.Own == 0 || old.Direct <= 1 && old.shown() <= 1
}
