package patch

import "slices"

// The API server copies a list for each item that it adds or removes. Past this
// many, or for a new order, one operation rewrites the list.
const maxListOps = 32

// list rearranges the items of a list, and then does the edits inside each.
func (d *differ) list(at *place, before, after view) {
	if !linesUp(at, before) {
		if d.equal(before, after) {
			return
		}
		if at.find().isArray() && at.unknown(before) != nil {
			refuse("use a plain slice",
				"%s: the handler's type drops or reorders items as it decodes them, so its edits cannot be placed", at)
		}
		d.set(at, before, after)
		return
	}
	m := d.match(at, before, after)
	m.arrange()
	for j := range m.new {
		fresh := &m.new[j]
		if !fresh.isPaired() {
			continue
		}
		old := &m.old[fresh.partner]
		mayNeedRespelling := d.converting && old.isCustom()
		if fresh.untouched && !mayNeedRespelling || d.spared(at, old.view, fresh.view) {
			continue
		}
		inside := at.item(j)
		inside.known = inside.known || old.known
		d.value(inside, old.view, fresh.view)
	}
}

// linesUp reports whether item i of before was decoded from item i of the JSON.
func linesUp(at *place, before view) bool {
	raw := at.open()
	if !raw.isArray() || len(raw.children) != before.v.Len() {
		return false
	}
	if !at.custom {
		return true
	}
	for i := range raw.children {
		if !agrees(at.item(i).open(), before.item(i)) {
			return false
		}
	}
	return true
}

// agrees reports whether an open item and a decoded one have the same name, or else
// no scalar on which they differ.
func agrees(raw *node, decoded view) bool {
	decoded = decoded.resolve()
	if !raw.isObject() {
		return !scalarsDiffer(raw, decoded)
	}
	if name := raw.child("name"); name != nil && decoded.name() != "" {
		return !scalarsDiffer(name, decoded.member("name").view)
	}
	return !slices.ContainsFunc(raw.children, func(child node) bool {
		value, isEncoded := decoded.member(string(child.name)).encoded()
		return isEncoded && child.raw != nil && scalarsDiffer(&child, value)
	})
}

// scalarsDiffer reports whether raw and decoded are both scalars, and not the same one.
func scalarsDiffer(raw *node, decoded view) bool {
	decoded = decoded.resolve()
	if raw.isNull() || raw.isContainer() || !decoded.is(scalarShape) {
		return false
	}
	return string(appendScalar(nil, parse(raw.raw))) != string(appendScalar(nil, decoded))
}

// arrange gives the list its new items in their new order. An item that was
// there before is carried over as it arrived, still without the handler's edits.
func (m *matcher) arrange() {
	dropped := len(leftOver(m.old))
	added := len(leftOver(m.new))
	reordered := m.isReordered()
	if dropped+added == 0 && !reordered {
		return
	}
	list := m.at.node
	items := make([]node, len(m.new))
	for j := range m.new {
		if item := &m.new[j]; item.isPaired() {
			items[j] = list.children[item.partner]
		} else {
			items[j].raw = writer{m.differ, m.at}.item(nil, item.view, deeper(m.at.depth))
		}
	}
	list.children = items
	if reordered || dropped+added > maxListOps {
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

// isReordered reports whether any two paired items have changed their order.
func (m *matcher) isReordered() bool {
	last := none
	for j := range m.new {
		fresh := &m.new[j]
		if !fresh.isPaired() {
			continue
		}
		if fresh.partner < last {
			return true
		}
		last = fresh.partner
	}
	return false
}
