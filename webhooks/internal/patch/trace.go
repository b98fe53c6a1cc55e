package patch

import (
	"slices"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// An item is a list item, before the edit or after it.
type item struct {
	view
	clone.Contents
	name   string
	isRead bool

	partner   int  // its index in the other list
	untouched bool // since it was copied
	traced    bool // it was paired by its strings
	twin      bool // it was paired by order, among equal items
	known     bool // it has no unknown field
}

// read fills in the name and the contents. A named item goes without the strings of
// its own lists, which handlers hand from one item to another.
func (d *differ) read(it *item) *item {
	if !it.isRead {
		it.name, it.isRead = it.view.name(), true
		it.Contents = d.marks.Read(it.v, it.name == "")
	}
	return it
}

// A trace says where the strings of some old items went.
type trace struct {
	*differ
	sources map[mark]*source
}

// A mark is a marked string in one field of an item.
type mark struct {
	address uintptr
	field   uint64
}

// A source is an old item in a trace.
type source struct {
	*item
	at      *place
	list    *matcher // to which it is still unpaired
	index   int      // in that list
	left    int      // how many of its strings any new item holds
	most    int      // the most that one of them holds
	holders int      // how many new items hold any
	hasHeir bool     // it is the origin of one of them
	slot    int      // scratch: its place in the result of holdings, from 1
}

// A holding is the part of a source's strings that one new item has.
type holding struct {
	*source
	count, direct int
	empty         bool // one of the direct ones is
}

func (d *differ) markOf(s clone.String) mark {
	if d.converting { // versions rename fields
		s.Field = 0
	}
	return mark{s.Address, s.Field}
}

func (d *differ) newTrace(sources []source, fresh []*item) *trace {
	t, held := &trace{d, make(map[mark]*source, 2*len(sources))}, make(map[mark]bool, 2*len(fresh))
	for i := range sources {
		for _, s := range d.read(sources[i].item).Strings {
			if s.Address != 0 {
				t.sources[d.markOf(s)] = &sources[i]
			}
		}
	}
	for _, it := range fresh {
		for _, s := range d.read(it).Strings {
			if k := d.markOf(s); t.sources[k] != nil && !held[k] {
				held[k], t.sources[k].left = true, t.sources[k].left+1
			}
		}
		for _, h := range t.holdings(it) {
			h.holders, h.most = h.holders+1, max(h.most, h.count)
		}
	}
	return t
}

func (t *trace) holdings(it *item) (found []holding) {
	for _, s := range it.Strings {
		if from := t.sources[t.markOf(s)]; from != nil {
			if from.slot == 0 {
				found, from.slot = append(found, holding{source: from}), len(found)+1
			}
			h := &found[from.slot-1]
			if h.count++; s.Direct {
				h.direct, h.empty = h.direct+1, h.empty || s.Text == ""
			}
		}
	}
	for _, h := range found {
		h.slot = 0
	}
	return found
}

// origin returns the one old item that a new item is, or is a copy of: it has that
// item's name, and holds all that is left of its strings. A single string counts only
// if nothing competes with it, or the items are equal.
func (t *trace) origin(it *item) (origin holding) {
	all := t.holdings(it)
	for _, h := range all {
		named := h.name == "" || h.name == it.name || t.converting && (it.name == "" || h.count > 1)
		proven := h.count > 1 || h.holders == 1 && (len(all) == 1 || h.name != "") || len(all) == 1 && t.equal(h.view, it.view)
		if named && proven && h.count >= h.left && (t.converting || h.v.Type() == it.v.Type()) {
			if origin.source != nil {
				return holding{}
			}
			origin = h
		}
	}
	return origin
}

// suspects returns the old items that a new one may be. It has only borrowed from an item
// of which another holds more, unless it looks like an edited copy. Of an item of another
// type, it has to hold most of the strings.
func (t *trace) suspects(it *item) []holding {
	return slices.DeleteFunc(t.holdings(it), func(h holding) bool {
		if h.v.Type() != it.v.Type() {
			return h.direct <= max(1, h.Direct/2)
		}
		return h.most > h.count && (it.Literal || h.direct <= 1 && !h.empty && (h.name == "" || h.name != it.name))
	})
}

// sourceOf returns an old item as the trace knows it, or a source that nothing holds.
func (t *trace) sourceOf(old *item) *source {
	if len(old.Strings) > 0 && t.sources[t.markOf(old.Strings[0])] != nil {
		return t.sources[t.markOf(old.Strings[0])]
	}
	return &source{item: old}
}

// traceAll traces the items of all lists. That takes a walk of the whole object, so
// it is done only if one of these items has a mark.
func (d *differ) traceAll(items ...*item) *trace {
	if !slices.ContainsFunc(items, func(it *item) bool { return d.read(it).Marked }) {
		return &trace{differ: d}
	}
	if d.everywhere == nil {
		var sources []source
		var fresh []*item
		eachItem(&place{node: &d.arrived}, d.before, func(at *place, w view) { sources = append(sources, source{item: &item{view: w}, at: at}) })
		eachItem(&place{}, d.after, func(_ *place, w view) { fresh = append(fresh, &item{view: w}) })
		d.everywhere = d.newTrace(sources, fresh)
		for _, it := range fresh {
			if origin := d.everywhere.origin(it); origin.source != nil {
				origin.hasHeir = true
			}
		}
	}
	return d.everywhere
}

// eachItem visits the list items at any depth of w that are structs.
func eachItem(at *place, w view, visit func(*place, view)) {
	at.custom = at.custom || w.isCustom()
	if w = w.target(); w.isObject() {
		for m := range w.members() {
			if inner := m.target(); inner.is(structShape) || (inner.is(listShape) || inner.is(mapShape)) && inner.v.Len() > 0 && inner.s.elem.kind != scalarShape {
				eachItem(at.member(m), m.view, visit)
			}
		}
	}
	for i := 0; w.is(listShape) && i < w.v.Len(); i++ {
		inside := at.item(i)
		if item := w.item(i).target(); item.isStruct() {
			visit(inside, item)
		}
		eachItem(inside, w.item(i), visit)
	}
}
