package patch

import (
	"slices"
	"sort"
)

// inOrder returns the most new items whose partners are in the same order.
func (m *matcher) inOrder() []int {
	var ends []int // ends[k] ends the run of length k+1 with the lowest partner
	previous := make([]int, len(m.new))
	for i := range m.new {
		partner := m.new[i].partner
		if partner == unmatched {
			continue
		}
		k := sort.Search(len(ends), func(k int) bool { return m.new[ends[k]].partner > partner })
		if k > 0 {
			previous[i] = ends[k-1]
		}
		if k == len(ends) {
			ends = append(ends, i)
		}
		ends[k] = i
	}
	for k := len(ends) - 1; k > 0; k-- {
		ends[k-1] = previous[ends[k]]
	}
	return ends
}

// A gap holds the open items between two neighbouring items that kept their order.
type gap struct{ old, new []int }

func (m *matcher) gaps() (gaps []gap) {
	i, j := 0, 0
	closeAt := func(oldEnd, newEnd int) {
		var g gap
		for ; i < oldEnd; i++ {
			if m.old[i].partner == unmatched {
				g.old = append(g.old, i)
			}
		}
		for ; j < newEnd; j++ {
			if m.new[j].partner == unmatched {
				g.new = append(g.new, j)
			}
		}
		if len(g.old) > 0 {
			gaps = append(gaps, g)
		}
	}
	for _, anchor := range m.inOrder() {
		closeAt(m.new[anchor].partner, anchor)
	}
	closeAt(len(m.old), len(m.new))
	return gaps
}

// fitsInPlace reports whether nothing speaks against pairing by position: no
// name tells the two apart, and neither is more like another item.
func (m *matcher) fitsInPlace(old, fresh int) bool {
	a, b := &m.old[old], &m.new[fresh]
	return a.name == b.name && shared(a.values, b.values) >= max(a.group.score, b.group.score)
}

// pairWholeGaps pairs by position in the gaps where that fits every item.
func (m *matcher) pairWholeGaps(gaps []gap) (progress bool) {
	for _, g := range gaps {
		if slices.EqualFunc(g.old, g.new, m.fitsInPlace) {
			for k := range g.old {
				m.pair(g.old[k], g.new[k])
			}
			progress = true
		}
	}
	return progress
}

// pairInPlace pairs by position where that fits only some items of a gap, and
// the two have at least minShared values in common.
func (m *matcher) pairInPlace(gaps []gap, minShared int) (progress bool) {
	for _, g := range gaps {
		for k := 0; len(g.old) == len(g.new) && k < len(g.old); k++ {
			if m.old[g.old[k]].group.score >= minShared && m.fitsInPlace(g.old[k], g.new[k]) {
				m.pair(g.old[k], g.new[k])
				progress = true
			}
		}
	}
	return progress
}
