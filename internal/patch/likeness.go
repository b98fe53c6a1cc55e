package patch

import (
	"cmp"
	"slices"
)

// A group holds the open items of one side that likeness cannot tell apart.
type group struct {
	items []int
	size  int      // how many values each item has
	known []uint64 // those of its values that occur on the other side
	key   uint64   // digest of known

	score int    // values shared with the most alike items; 0: none is alike
	best  *group // their group, if it is certain that there is just one

	seenBy *group // the last one to compare itself with this
}

// shared counts the values that two sorted sets have in common.
func shared(a, b []uint64) (n int) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, n = a[1:], b[1:], n+1
		}
	}
	return n
}

// likeness counts the shared values of two groups if they make up half of all
// their values, and is 0 otherwise.
func likeness(a, b *group) int {
	if n := shared(a.known, b.known); 4*n >= a.size+b.size {
		return n
	}
	return 0
}

// rank groups the open items, finds for each group the most alike on the other
// side, and returns the old groups.
func (m *matcher) rank(old, fresh []int) []*group {
	oldValues, newValues := m.valuesOf(m.old, old), m.valuesOf(m.new, fresh)
	oldGroups, newGroups := m.group(m.old, old, newValues), m.group(m.new, fresh, oldValues)
	findBest(oldGroups, newGroups)
	findBest(newGroups, oldGroups)
	return oldGroups
}

func (m *matcher) valuesOf(items []item, indexes []int) map[uint64]bool {
	all := make(map[uint64]bool, len(indexes))
	for _, i := range indexes {
		if items[i].values == nil {
			items[i].values = m.values(items[i].view)
		}
		for _, value := range items[i].values {
			all[value] = true
		}
	}
	return all
}

func (m *matcher) group(items []item, indexes []int, otherSide map[uint64]bool) (groups []*group) {
	byKey := map[uint64]*group{}
	var known []uint64
	for _, i := range indexes {
		it := &items[i]
		var key uint64
		known = known[:0]
		for _, value := range it.values {
			if otherSide[value] {
				known, key = append(known, value), m.mix(key, value)
			}
		}
		sized := m.mix(key, uint64(len(it.values)))
		if it.group = byKey[sized]; it.group == nil {
			it.group = &group{size: len(it.values), known: slices.Clone(known), key: key}
			byKey[sized], groups = it.group, append(groups, it.group)
		}
		it.group.items = append(it.group.items, i)
	}
	return groups
}

func findBest(groups, others []*group) {
	// No group can share more than one that knows the very same values, which is
	// what most edits leave behind.
	twins := make(map[uint64]*group, len(others))
	for _, other := range others {
		if twin := twins[other.key]; twin == nil || other.size < twin.size {
			twins[other.key] = other
		}
	}
	var holders map[uint64][]*group
	for _, g := range groups {
		if twin := twins[g.key]; twin != nil && likeness(g, twin) > 0 {
			g.score, g.best = len(g.known), twin
			continue
		}
		if holders == nil {
			holders = map[uint64][]*group{}
			for _, other := range others {
				for _, value := range other.known {
					holders[value] = append(holders[value], other)
				}
			}
		}
		// Each group's share of a budget that grows in line with the list.
		g.search(holders, 2048+64*len(g.known)+1<<23/len(groups))
	}
}

// search compares g with the holders of its values, rarest value first, until
// the values that are left could not make a better match.
func (g *group) search(holders map[uint64][]*group, budget int) {
	values := slices.Clone(g.known)
	slices.SortFunc(values, func(a, b uint64) int { return cmp.Compare(len(holders[a]), len(holders[b])) })
	for i, value := range values {
		left := len(values) - i
		if left < g.score || left == g.score && g.best == nil || 3*left < g.size {
			return
		}
		for _, other := range holders[value] {
			if budget--; other.seenBy == g {
				continue
			}
			if budget -= len(g.known) + len(other.known); budget < 0 {
				g.score, g.best = max(g.score, left), nil // assume a tie, at the highest score possible
				return
			}
			other.seenBy = g
			if n := likeness(g, other); n > g.score {
				g.score, g.best = n, other
			} else if n == g.score && other != g.best {
				g.best = nil
			}
		}
	}
}
