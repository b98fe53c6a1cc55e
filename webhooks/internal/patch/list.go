package patch

import (
	"slices"

	"github.com/pkg/errors"
)

// The API server copies a list for each item that it adds or removes. Past this
// many, or for a new order, one operation rewrites the list.
const maxListOps = 32

func (d *differ) list(at *place, before, after view) {
	if !linesUp(at, before) {
		if d.equal(before, after) {
			return
		}
		if at.find().isArray() && at.unknown(before) != nil {
			fail(errors.Errorf("%s: the handler's type drops or reorders items as it decodes them, "+
				"so its edits cannot be placed; use a plain slice", at))
		}
		d.set(at, before, after)
		return
	}
	m := d.match(at, before, after)
	m.arrange()
	for j := range m.new {
		if item := &m.new[j]; item.isPaired() && !item.untouched {
			if old := &m.old[item.partner]; !d.spared(at, old.view, item.view) {
				inside := at.item(j)
				inside.known = inside.known || old.known
				d.value(inside, old.view, item.view)
			}
		}
	}
}

// linesUp reports whether item i of before was decoded from item i of the JSON.
func linesUp(at *place, before view) bool {
	raw := at.open()
	if !raw.isArray() || len(raw.children) != before.v.Len() {
		return false
	}
	for i := 0; at.custom && i < len(raw.children); i++ {
		if !agrees(at.item(i).open(), before.item(i)) {
			return false
		}
	}
	return true
}

// agrees tells whether an open item and a decoded one have one name, or else no
// scalar on which they differ.
func agrees(raw *node, decoded view) bool {
	differs := func(raw *node, w view) bool {
		w = w.resolve()
		return !raw.isNull() && !raw.isContainer() && w.is(scalarShape) && string(appendScalar(nil, parse(raw.raw))) != string(appendScalar(nil, w))
	}
	if decoded = decoded.resolve(); !raw.isObject() {
		return !differs(raw, decoded)
	}
	if name := raw.child("name"); name != nil && decoded.name() != "" {
		return !differs(name, decoded.member("name").view)
	}
	return !slices.ContainsFunc(raw.children, func(child node) bool {
		value, ok := decoded.member(string(child.name)).encoded()
		return ok && child.raw != nil && differs(&child, value)
	})
}

// arrange gives the list its new items in their new order. An item that was
// there before is carried over as it arrived, still without the handler's edits.
func (m *matcher) arrange() {
	dropped, added := len(leftOver(m.old)), len(leftOver(m.new))
	reordered := m.isReordered()
	if dropped+added == 0 && !reordered {
		return
	}
	list, items := m.at.node, make([]node, len(m.new))
	for j := range m.new {
		if item := &m.new[j]; item.isPaired() {
			items[j] = list.children[item.partner]
		} else {
			items[j].raw = writer{m.differ, m.at}.item(nil, item.view, deeper(m.at.depth))
		}
	}
	if list.children = items; reordered || dropped+added > maxListOps {
		m.record(replace, m.at, list)
		return
	}
	for i, old := range slices.Backward(m.old) {
		if !old.isPaired() {
			m.record(remove, m.at.item(i), &node{})
		}
	}
	for j := range unpaired(m.new) {
		m.record(add, m.at.item(j), &items[j])
	}
}

func (m *matcher) isReordered() bool {
	last := none
	for j := range m.new {
		if fresh := &m.new[j]; fresh.isPaired() && fresh.partner < last {
			return true
		} else if fresh.isPaired() {
			last = fresh.partner
		}
	}
	return false
}
