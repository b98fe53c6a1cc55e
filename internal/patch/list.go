package patch

import (
	"strconv"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/internal/codec"
)

// The API server copies a list for each item that it adds or removes. Past this
// many, one operation rewrites the list.
const maxListOps = 32

// Matching a list reads all that its items hold, so each list around an edit
// costs another pass. Lists of one item need no matching, and do not count.
const maxNestedLists = 16

func (d *differ) list(before, after view, custom bool) {
	raw := d.doc.find(d.path)
	if !linesUp(raw, before, custom) {
		if sameResolved(before, after) {
			return
		}
		if raw.isArray() && hides(raw, before) {
			fail(errors.Errorf("%s: the handler's type drops or reorders items as it decodes them, "+
				"so its edits cannot be placed; use a plain slice", codec.FieldPath(d.path)))
		}
		d.set(after)
		return
	}
	if before.v.Len() == 1 && after.v.Len() == 1 && nameOf(before.item(0)) == nameOf(after.item(0)) {
		d.enter("0")
		d.value(before.item(0), after.item(0), custom)
		d.leave()
		return
	}
	if d.lists++; d.lists > maxNestedLists && !sameResolved(before, after) {
		fail(errors.Errorf("%.200s: the edit lies inside more than %d nested lists", codec.FieldPath(d.path), maxNestedLists))
	}
	defer func() { d.lists-- }()
	m := newMatcher(raw.children, before, after)
	if !m.match() {
		fail(errors.Errorf("%s: cannot tell which item became which, and they hold fields that the handler's type lacks; "+
			"add the list's key (such as name) to the type", codec.FieldPath(d.path)))
	}
	d.arrange(m)
	for i := range m.new {
		if item := &m.new[i]; item.partner != unmatched && !item.equals(&m.old[item.partner]) {
			d.enter(strconv.Itoa(i))
			d.value(m.old[item.partner].view, item.view, custom)
			d.leave()
		}
	}
}

// linesUp reports whether item i of before was decoded from item i of raw.
func linesUp(raw *node, before view, custom bool) bool {
	if !raw.isArray() || len(raw.children) != before.v.Len() {
		return false
	}
	for i := 0; custom && i < len(raw.children); i++ {
		if !agrees(parse(raw.children[i].appendTo(nil)), before.item(i).resolve()) {
			return false
		}
	}
	return true
}

// agrees tells whether two resolved items have one name, or else no scalar on
// which they differ.
func agrees(raw, decoded view) bool {
	if !raw.isObject() || !decoded.isObject() {
		return sameUntyped(asUntyped(raw), asUntyped(decoded))
	}
	if name := nameOf(decoded); name != "" {
		return name == nameOf(raw)
	}
	for name, value := range raw.members() {
		other, ok := decoded.member(name)
		if value = value.resolve(); ok && value.is(scalarShape) && !sameResolved(value, other.resolve()) {
			return false
		}
	}
	return true
}

func asUntyped(w view) any {
	if w.isNull() {
		return nil
	}
	return w.v.Interface()
}

// arrange gives the list its new items in their new order. An item that was
// there before is carried over as it arrived, still without the handler's edits.
func (d *differ) arrange(m *matcher) {
	stays := m.inOrder()
	ops := len(m.old) + len(m.new) - 2*len(stays)
	if ops == 0 {
		return
	}
	render := func(dst []byte, i int) []byte {
		if from := m.new[i].partner; from != unmatched {
			return m.raw[from].appendTo(dst)
		}
		return appendValue(dst, m.new[i].view, len(d.path))
	}
	if ops > maxListOps {
		list := []byte{'['}
		for i := range m.new {
			list = render(codec.AppendComma(list), i)
		}
		d.doc.perform(replace, d.path, append(list, ']'))
		return
	}
	keptOld, arriving := make([]bool, len(m.old)), make([][]byte, len(m.new))
	for i := range m.new {
		if len(stays) > 0 && stays[0] == i {
			keptOld[m.new[i].partner], stays = true, stays[1:]
		} else {
			arriving[i] = render(nil, i) // before removals shift m.raw
		}
	}
	for i := len(m.old) - 1; i >= 0; i-- {
		if !keptOld[i] {
			d.doc.perform(remove, append(d.path, strconv.Itoa(i)), nil)
		}
	}
	for i, value := range arriving {
		if value != nil {
			d.doc.perform(add, append(d.path, strconv.Itoa(i)), value)
		}
	}
}
