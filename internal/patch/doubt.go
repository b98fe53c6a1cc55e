package patch

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/internal/clone"
)

// refuseDoubt fails if the item at from, whose fate in list is unclear, has unknown fields.
func (d *differ) refuseDoubt(list, from *place, item view) {
	unknown := from.unknown(item)
	switch {
	case unknown == nil:
	case d.converting:
		fail(errors.Errorf("%s would be lost: the Go type lacks it, and its item cannot be found in the result; add the field to the types", unknown))
	default:
		fail(errors.Errorf("%s: cannot tell which item became which, and the handler's type lacks %s; "+
			"split the edit over two Mutate handlers, or give the type another field, such as the list's key", list, unknown))
	}
}

// settleDoubts looks at each old item whose pairing or loss is not proven.
func (m *matcher) settleDoubts() {
	var isGone func(i int) bool
	if anyUnpaired(m.old) {
		isGone = m.goneTest()
	}
	reordered, last := false, none
	for j := range m.new {
		if fresh := &m.new[j]; fresh.isPaired() {
			reordered, last = reordered || fresh.partner < last, fresh.partner
		}
	}
	for i := range m.old {
		old := &m.old[i]
		if old.isPaired() && (!old.twin || !reordered) && m.isSame(i) {
			continue
		}
		if !old.isPaired() && !m.converting && isGone(i) { // a conversion may lose nothing
			continue
		}
		m.refuseDoubt(m.at, m.at.item(i), old.view)
		old.known = true
		// Only spellings are at stake, and these belong to the slot.
		if !old.isPaired() && i < len(m.new) && !m.new[i].isPaired() && !m.new[i].foreign {
			m.pair(i, i)
		}
	}
}

// isSame reports whether a paired item cannot be a new one that borrowed a string.
// Under another name, it has to be in place and otherwise unchanged.
func (m *matcher) isSame(i int) bool {
	old, fresh := &m.old[i], &m.new[m.old[i].partner]
	if fresh.untouched || m.converting {
		return true
	}
	if key := m.keyOf(old); key != 0 && key == m.keyOf(fresh) || old.name() != "" && old.name() == fresh.name() {
		return true
	}
	if old.name() != "" {
		after := fresh.resolve()
		for b := range old.resolve().members() {
			if b.name != "name" && !m.equal(b.view, after.member(b.name).view) {
				return false
			}
		}
		// An equal text at another address was assigned, as a new item's would be.
		if old.partner != i || slices.ContainsFunc(fresh.strings, func(s clone.String) bool { return s.Address == 0 && s.Text != fresh.name() }) {
			return false
		}
	}
	return !old.held || slices.Equal(old.strings, fresh.strings) || !m.isOutdone(old, fresh.strings)
}

// goneTest returns a test of whether an unpaired old item cannot be any of the new ones.
func (m *matcher) goneTest() func(i int) bool {
	anyNew, anyLocal, names, texts := false, false, map[string]bool{}, map[string]bool{}
	for _, fresh := range unpaired(m.new) {
		if anyNew = true; !fresh.foreign {
			anyLocal, names[fresh.name()] = true, true
			for _, s := range fresh.strings {
				texts[s.Text] = true
			}
		}
	}
	return func(i int) bool {
		old := &m.old[i]
		switch name := old.name(); {
		case !anyNew && !m.rebuilt:
			return true
		case name == "" && m.isFaint(i):
			return false
		case !anyLocal:
			return true
		case len(old.strings) < 2 || old.held:
			return false
		case name != "":
			return !names[name]
		default:
			return !slices.ContainsFunc(old.strings, func(s clone.String) bool { return texts[s.Text] })
		}
	}
}
