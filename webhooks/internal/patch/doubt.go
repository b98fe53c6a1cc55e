package patch

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// refuseDoubt fails if an item whose fate in list is unclear has an unknown field.
func (d *differ) refuseDoubt(list, unknown *place) {
	switch {
	case unknown == nil:
	case d.converting:
		fail(errors.Errorf("%s would be lost: the Go type lacks it, and its item cannot be found in the result; add the field to the types", unknown))
	default:
		fail(errors.Errorf("%s: cannot tell which item became which, and the handler's type lacks %s; "+
			"split the edit over two Mutate handlers, or give the type another field, such as the list's key", list, unknown))
	}
}

// A clue is a name, a text or a marked string of an item of some type, or else just that type.
type clue struct {
	of         *shape
	name, text string
	address    uintptr
}

// clues are those of new items whose strings do not show where they came from.
type clues map[clue]bool

func (d *differ) clues(items []*item) clues {
	found := clues{}
	for _, it := range items {
		found[clue{of: it.s}], found[clue{of: it.s, name: it.name}] = true, true
		for _, s := range d.marks.Read(it.v, true).Strings {
			found[clue{of: it.s, text: s.Text}], found[clue{of: it.s, address: s.Address}] = true, true
		}
	}
	return found
}

// held counts how many of an old item's strings, at any depth, are among the clues.
func (c clues) held(d *differ, old *item) (held, of int) {
	all := d.marks.Read(old.v, true).Strings
	for _, s := range all {
		if s.Address != 0 && c[clue{of: old.s, address: s.Address}] {
			held++
		}
	}
	return held, len(all)
}

// A loss is an old item that its list no longer has.
type loss struct {
	*item
	list, unknown *place
	faint         bool
}

// isGone reports whether a lost item cannot be one of the new ones: it had two strings
// or more, and none has any of them, its name, or for want of a name its texts.
func (d *differ) isGone(lost loss, c clues) bool {
	hasText := func(s clone.String) bool { return s.Text != "" && c[clue{of: lost.s, text: s.Text}] }
	if held, _ := c.held(d, lost.item); held > 0 || lost.faint || lost.Own < 2 {
		return !c[clue{of: lost.s}]
	} else if lost.name != "" {
		return !c[clue{of: lost.s, name: lost.name}]
	}
	return !slices.ContainsFunc(lost.Strings, hasText)
}

// settleDoubts looks at each old item whose pairing or loss is not proven.
func (m *matcher) settleDoubts() {
	var local clues
	reordered := m.isReordered()
	// An equal text at a new address may be the result of an edit.
	rebuilt := slices.ContainsFunc(m.new, func(it item) bool { return it.isPaired() && !it.traced && len(it.Strings) > 0 })
	for i := range m.old {
		old := &m.old[i]
		if old.isPaired() && (!old.twin || !reordered) {
			continue
		}
		if local == nil {
			local = m.clues(slices.DeleteFunc(leftOver(m.new), func(it *item) bool { return m.all.origin(m.read(it)).count > 1 }))
		}
		lost := loss{m.read(old), m.at, m.at.item(i).unknown(old.view), m.isFaint(i)}
		if !old.isPaired() && !m.converting && m.isGone(lost, local) && (!rebuilt || !lost.faint) { // a conversion may lose nothing
			if lost.unknown != nil {
				m.lost = append(m.lost, lost)
			}
			continue
		}
		m.refuseDoubt(m.at, lost.unknown)
		old.known = true
		// Only spellings are at stake, and these belong to the slot.
		if !old.isPaired() && i < len(m.new) && !m.new[i].isPaired() && m.mayPair(i, i) {
			m.pair(i, i)
		}
	}
}

// settleLosses makes sure that no lost item went to another list unseen.
func (d *differ) settleLosses() {
	if d.lost == nil {
		return
	}
	all := d.clues(d.written)
	for _, lost := range d.lost {
		if !d.isGone(lost, all) {
			d.refuseDoubt(lost.list, lost.unknown)
		}
	}
}
