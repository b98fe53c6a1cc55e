package patch

import (
	"slices"

	"github.com/pkg/errors"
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

// newcomers are new items whose strings do not show where they came from.
type newcomers map[clue]bool

// A clue is a name, a text or a marked string of an item of some type, or else just that type.
type clue struct {
	of         *shape
	name, text string
	address    uintptr
}

func newcomersOf(items []*item) newcomers {
	n := newcomers{}
	for _, it := range items {
		n[clue{of: it.s}], n[clue{of: it.s, name: it.name}] = true, true
		for _, s := range it.strings {
			n[clue{of: it.s, text: s.Text}], n[clue{of: it.s, address: s.Address}] = true, true
		}
	}
	return n
}

// A loss is an old item that its list no longer has.
type loss struct {
	*item
	list, unknown *place
	faint         bool
}

// mayInclude reports whether a lost item could be one of the newcomers. It is gone if
// it showed two strings or more, and none has any of them, its name, or for want of a name its texts.
func (n newcomers) mayInclude(lost loss) bool {
	t := lost.s
	may := (lost.faint || len(lost.strings) < 2) && n[clue{of: t}] || lost.name != "" && n[clue{of: t, name: lost.name}]
	for _, s := range lost.strings {
		may = may || s.Address != 0 && n[clue{of: t, address: s.Address}] || lost.name == "" && s.Text != "" && n[clue{of: t, text: s.Text}]
	}
	return may
}

// settleDoubts looks at each old item whose pairing or loss is not proven.
func (m *matcher) settleDoubts() {
	var local newcomers
	reordered := m.isReordered()
	// An equal text at a new address may be the result of an edit.
	rebuilt := slices.ContainsFunc(m.new, func(it item) bool { return it.isPaired() && !it.traced && len(it.strings) > 0 })
	for i := range m.old {
		old := &m.old[i]
		if old.isPaired() && (!old.twin || !reordered) {
			continue
		}
		if local == nil {
			local = newcomersOf(slices.DeleteFunc(leftOver(m.new), func(it *item) bool { return m.all.origin(m.read(it)).count > 1 }))
		}
		lost := loss{m.read(old), m.at, m.at.item(i).unknown(old.view), m.isFaint(i)}
		if !old.isPaired() && !m.converting && !local.mayInclude(lost) && (!rebuilt || !lost.faint) { // a conversion may lose nothing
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
	all := newcomersOf(d.written)
	for _, lost := range d.lost {
		if all.mayInclude(lost) {
			d.refuseDoubt(lost.list, lost.unknown)
		}
	}
}
