package patch

import "slices"

// equalByChance reports whether an edit may have made one item equal to another,
// as "m/"+image does to [a, m/a], in a list whose names the handler cannot see.
func (m *matcher) equalByChance() bool {
	fresh := open(m.new)
	replaced := len(fresh) > 0 && slices.ContainsFunc(open(m.old), m.hidesName)
	if !replaced && !m.isReordered(fresh) {
		return false
	}
	shifted := replaced && len(m.new) != len(m.old) // then even the same index proves nothing
	for j := range m.new {
		i := m.new[j].partner
		if i == unmatched || i == j && !shifted || !replaced && !m.hidesName(i) {
			continue
		}
		if copied, other := traces(m.old[i].view, m.new[j].view); !copied || other {
			return true
		}
	}
	return false
}

func (m *matcher) hidesName(old int) bool {
	m.raw[old].open(nil, false)
	name := m.raw[old].child("name")
	return m.old[old].name == "" && name != nil && string(name.raw) != `""`
}

// alikeByChance reports whether edits may have made items like others, as doubling
// does to [100, 200], in a list whose names the handler cannot see. There, an edited
// item has to keep a string of its own, or its distance from the unedited ones around it.
func (m *matcher) alikeByChance() bool {
	isUnedited := func(j int) bool { i := m.new[j].partner; return i != unmatched && m.new[j].equals(&m.old[i]) }
	var owners stringOwners
	shiftBefore, next := 0, 0
	for j := range m.new {
		i := m.new[j].partner
		if isUnedited(j) {
			shiftBefore = j - i
			continue
		}
		if i == unmatched || !m.hidesName(i) {
			continue
		}
		for next = max(next, j); next < len(m.new) && !isUnedited(next); {
			next++
		}
		shiftAfter := len(m.new) - len(m.old)
		if next < len(m.new) {
			shiftAfter = next - m.new[next].partner
		}
		if shiftBefore == shiftAfter && j-i == shiftBefore {
			continue
		}
		if owners == nil {
			owners = ownersOf(m.old)
		}
		if !owners.pointOnlyAt(i, m.new[j].view) {
			return true
		}
	}
	return false
}

// dropReplaced keeps one shared value from making a rename of an item that left
// its place and a new one elsewhere.
func (m *matcher) dropReplaced() {
	const nameAndOneMore = 2
	names := m.namesOf(open(m.new))
	for _, g := range m.gaps() {
		var nearby map[uint64]bool // the values of the new items that are as small
		for _, i := range g.old {
			old := &m.old[i]
			if old.name == "" || names[old.name] {
				continue
			}
			if old.values = m.values(old.view); len(old.values) > nameAndOneMore {
				continue
			}
			if nearby == nil {
				nearby = m.valuesOf(m.new, slices.DeleteFunc(g.new, func(j int) bool { return len(m.values(m.new[j].view)) > nameAndOneMore }))
			}
			if !slices.ContainsFunc(old.values, func(value uint64) bool { return nearby[value] }) {
				old.partner = dropped
			}
		}
	}
}

func (m *matcher) namesOf(fresh []int) map[string]bool {
	names := make(map[string]bool, len(fresh))
	for _, j := range fresh {
		names[m.new[j].name] = true
	}
	return names
}

func (m *matcher) isReordered(fresh []int) bool { return len(m.inOrder()) < len(m.new)-len(fresh) }

func (m *matcher) hidesFields(old int) bool { return hides(&m.raw[old], m.old[old].view) }

// inDoubt reports whether an old item that is about to be dropped, with fields
// that the handler cannot see, may well live on as one of the new items.
func (m *matcher) inDoubt(gaps []gap, fresh []int) bool {
	names, reordered := m.namesOf(fresh), m.isReordered(fresh)
	for _, g := range gaps {
		for _, i := range g.old {
			old := &m.old[i]
			suspect := old.group.score > 0 || old.name != "" && names[old.name] ||
				old.name == "" && names[""] && (reordered || len(g.new) > 0) && m.isBlind(i)
			if suspect && m.hidesFields(i) {
				return true
			}
		}
	}
	return false
}

// isBlind reports whether the handler's type sees too little of a nameless item
// to recognise it after an edit.
func (m *matcher) isBlind(old int) bool {
	return len(m.old[old].values) < 2 || m.hidesName(old)
}
