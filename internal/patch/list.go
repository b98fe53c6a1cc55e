package patch

import (
	"slices"
	"sort"

	"github.com/pkg/errors"
)

// The API server copies a list for each item that it adds or removes. Past this
// many, one operation rewrites the list.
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
	stays := m.inOrder()
	ops := len(m.old) + len(m.new) - 2*len(stays)
	if ops == 0 {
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
	if list.children = items; ops > maxListOps {
		m.record(replace, m.at, list)
		return
	}
	for _, j := range stays {
		m.new[j].stays, m.old[m.new[j].partner].stays = true, true
	}
	for i := len(m.old) - 1; i >= 0; i-- {
		if !m.old[i].stays {
			m.record(remove, m.at.item(i), &node{})
		}
	}
	for j := range m.new {
		if !m.new[j].stays {
			m.record(add, m.at.item(j), &items[j])
		}
	}
}

// inOrder returns the most new items whose partners are in the same order.
func (m *matcher) inOrder() []int {
	ends := make([]int, 0, len(m.new)) // ends[k] ends the run of length k+1 with the lowest partner
	previous := make([]int, len(m.new))
	for j := range m.new {
		if !m.new[j].isPaired() {
			continue
		}
		k := sort.Search(len(ends), func(k int) bool { return m.new[ends[k]].partner > m.new[j].partner })
		if k > 0 {
			previous[j] = ends[k-1]
		}
		if k == len(ends) {
			ends = append(ends, j)
		}
		ends[k] = j
	}
	for k := len(ends) - 1; k > 0; k-- {
		ends[k-1] = previous[ends[k]]
	}
	return ends
}
