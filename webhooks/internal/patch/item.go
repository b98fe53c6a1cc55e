package patch

import (
	"iter"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// An item is a list item, before the edit (an old item) or after it (a new one).
type item struct {
	view
	// differ.read fills these in.
	clone.Contents
	name   string
	isRead bool

	partner int // the index of its counterpart in the other list, or none

	// These are said of a new item.
	untouched bool // it is a plain copy of its partner
	traced    bool // its strings or its slot paired it, and not just equal texts

	// These are said of an old item.
	twin     bool // it was paired by order, among equal items
	known    bool // it has no unknown field
	replaced bool // it was dropped for a new item with its key
}

const none = -1

func itemsOf(list view) []item {
	items := make([]item, list.v.Len())
	for i := range items {
		it := &items[i]
		it.partner = none
		it.view = list.item(i)
		if it.is(pointerShape) {
			it.view = it.target()
		}
	}
	return items
}

// read fills in an item's name and contents, and returns it. A named item goes without
// the strings of its own lists, since handlers pass those around: sidecar.Env = app.Env.
func (d *differ) read(it *item) *item {
	if !it.isRead {
		it.isRead = true
		it.name = it.view.name()
		it.Contents = d.marks.Read(it.v, it.name == "")
	}
	return it
}

// shown counts the members of an item that are not zero.
func (it *item) shown() (n int) {
	w := it.resolve()
	if !w.isObject() {
		return 0
	}
	for m := range w.members() {
		if !m.isNull() && !m.v.IsZero() {
			n++
		}
	}
	return n
}

func (it *item) isPaired() bool { return it.partner != none }

func unpaired(items []item) iter.Seq2[int, *item] {
	return func(yield func(int, *item) bool) {
		for i := range items {
			if !items[i].isPaired() && !yield(i, &items[i]) {
				return
			}
		}
	}
}

func anyUnpaired(items []item) bool {
	for range unpaired(items) {
		return true
	}
	return false
}

// leftOver collects the unpaired items.
func leftOver(items []item) (left []*item) {
	for _, it := range unpaired(items) {
		left = append(left, it)
	}
	return left
}
