package patch

import (
	"slices"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// settleDoubts looks at each old item that is not proven to be one of the new items.
// Either it is plainly gone, or it has no unknown field, or the edit is refused.
func (m *matcher) settleDoubts() {
	reordered := m.isReordered()
	// An item that was paired by its texts alone may be the result of editing a faint one.
	anyPairedByText := slices.ContainsFunc(m.new, func(it item) bool {
		return it.isPaired() && !it.traced && len(it.Strings) > 0
	})
	var newcomers clues
	for i := range m.old {
		old := &m.old[i]
		mayBeMixedUp := old.twin && reordered
		if old.replaced || old.isPaired() && !mayBeMixedUp {
			continue
		}
		if newcomers == nil {
			newcomers = m.cluesOf(m.unexplained())
		}
		lost := loss{item: m.read(old), list: m.at, unknown: m.at.item(i).unknown(old.view), faint: m.isFaint(i)}
		mayBeEdited := lost.faint && anyPairedByText
		// A conversion may lose no unknown field, not even with an item that it drops.
		mayBeDropped := !old.isPaired() && !m.converting && !mayBeEdited
		if mayBeDropped && m.isGone(lost, newcomers) {
			if lost.unknown != nil {
				m.lost = append(m.lost, lost)
			}
			continue
		}
		m.refuseDoubt(m.at, lost.unknown)
		old.known = true
		m.pairForSpellings(i)
	}
}

// unexplained returns the unpaired new items, but for the clear copies of an old item.
func (m *matcher) unexplained() []*item {
	return slices.DeleteFunc(leftOver(m.new), func(it *item) bool { return m.trace.origin(m.read(it)).count > 1 })
}

// pairForSpellings pairs old item i, which has no unknown field, with whatever took
// its slot. Only spellings such as "90m" are at stake, and those belong to the slot.
func (m *matcher) pairForSpellings(i int) {
	slotIsFree := !m.old[i].isPaired() && i < len(m.new) && !m.new[i].isPaired()
	if slotIsFree && m.mayPair(i, i) {
		m.pair(i, i)
	}
}

// settleLosses makes sure that no dropped item was rebuilt in another list.
func (d *differ) settleLosses() {
	if d.lost == nil {
		return
	}
	newcomers := d.cluesOf(d.written)
	for _, lost := range d.lost {
		if !d.isGone(lost, newcomers) {
			d.refuseDoubt(lost.list, lost.unknown)
		}
	}
}

// refuseDoubt is called for an item of list whose fate is unclear. It refuses the
// edit if the item has an unknown field.
func (d *differ) refuseDoubt(list, unknown *place) {
	if unknown == nil {
		return
	}
	if d.converting {
		refuse("add the field to the types",
			"%s would be lost: the Go type lacks it, and its item cannot be found in the result", unknown)
	}
	refuse("split the edit over two Mutate handlers, or give the type another field, such as the list's key",
		"%s: cannot tell which item became which, and the webhook does not know the field %s", list, unknown)
}

// A loss is an old item that its list no longer has.
type loss struct {
	*item
	list    *place
	unknown *place // its first unknown field, or nil
	faint   bool   // see matcher.isFaint
}

// isGone reports whether a lost item cannot be any of the new items that gave the clues.
func (d *differ) isGone(lost loss, c clues) bool {
	held, _ := d.countHeld(lost.item, c)
	// An edit can overwrite one string. It is not taken to overwrite two and leave none.
	wouldLeaveATrace := !lost.faint && lost.Own >= 2
	switch {
	case held > 0 || !wouldLeaveATrace:
		anyOfItsType := c[clue{of: lost.s}]
		return !anyOfItsType
	case lost.name != "":
		anyWithItsName := c[clue{of: lost.s, name: lost.name}]
		return !anyWithItsName
	default:
		recurs := func(s clone.String) bool { return s.Text != "" && c[clue{of: lost.s, text: s.Text}] }
		return !slices.ContainsFunc(lost.Strings, recurs)
	}
}

// A clue says that there is a new item of some type. If one of its other fields is
// set, it also says that the item has this name, this text or this marked string.
type clue struct {
	of         *shape
	name, text string
	address    uintptr
}

// clues are a set.
type clues map[clue]bool

func (d *differ) cluesOf(items []*item) clues {
	found := clues{}
	for _, it := range items {
		found[clue{of: it.s}] = true
		found[clue{of: it.s, name: it.name}] = true
		for _, s := range d.marks.Read(it.v, true).Strings {
			found[clue{of: it.s, text: s.Text}] = true
			found[clue{of: it.s, address: s.Address}] = true
		}
	}
	return found
}

// countHeld counts how many of an old item's strings, at any depth, are among the clues.
func (d *differ) countHeld(old *item, c clues) (held, total int) {
	all := d.marks.Read(old.v, true).Strings
	for _, s := range all {
		if s.Address != 0 && c[clue{of: old.s, address: s.Address}] {
			held++
		}
	}
	return held, len(all)
}
