package patch

import (
	"slices"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// A trace says which new items hold the strings of some old items.
type trace struct {
	*differ
	sources map[mark]*source
}

// A mark is a marked string in one field of an item. A container's name that ends
// up as a variable's value is another mark, and proves nothing.
type mark struct {
	address uintptr
	field   uint64
}

func (d *differ) markOf(s clone.String) mark {
	if d.converting { // versions rename fields
		s.Field = 0
	}
	return mark{s.Address, s.Field}
}

// A source is an old item in a trace.
type source struct {
	*item
	at    *place
	list  *matcher // the matcher that is looking for its partner, if any
	index int      // in that matcher's old items

	surviving int  // how many of its strings any new item holds
	mostHeld  int  // the most of them that one new item holds
	holders   int  // how many new items hold any
	hasHeir   bool // it is the origin of a new item

	position int // while holdings runs, its place in the result, from 1
}

// A holding is the part of a source's strings that one new item has.
type holding struct {
	*source
	count    int  // how many strings that is
	direct   int  // how many of those are clone.String.Direct
	hasEmpty bool // one of the direct strings is ""
}

// newTrace finds out where the strings of sources are among the fresh items.
func (d *differ) newTrace(sources []source, fresh []*item) *trace {
	t := &trace{differ: d, sources: make(map[mark]*source, 2*len(sources))}
	for i := range sources {
		for _, s := range d.read(sources[i].item).Strings {
			if s.Address != 0 {
				t.sources[d.markOf(s)] = &sources[i]
			}
		}
	}
	counted := make(map[mark]bool, 2*len(fresh))
	for _, it := range fresh {
		for _, s := range d.read(it).Strings {
			key := d.markOf(s)
			if from := t.sources[key]; from != nil && !counted[key] {
				counted[key] = true
				from.surviving++
			}
		}
		for _, h := range t.holdings(it) {
			h.holders++
			h.mostHeld = max(h.mostHeld, h.count)
		}
	}
	return t
}

// holdings returns what a new item holds of each source.
func (t *trace) holdings(it *item) (found []holding) {
	for _, s := range it.Strings {
		from := t.sources[t.markOf(s)]
		if from == nil {
			continue
		}
		if from.position == 0 {
			found = append(found, holding{source: from})
			from.position = len(found)
		}
		h := &found[from.position-1]
		h.count++
		if s.Direct {
			h.direct++
			h.hasEmpty = h.hasEmpty || s.Text == ""
		}
	}
	for _, h := range found {
		h.position = 0
	}
	return found
}

// origin returns the one old item that a new item is, or is a copy of. Its source
// is nil if no old item qualifies, or several do.
func (t *trace) origin(it *item) (origin holding) {
	all := t.holdings(it)
	for _, h := range all {
		holdsAllThatSurvives := h.count >= h.surviving
		typesAgree := t.converting || h.v.Type() == it.v.Type()
		if !holdsAllThatSurvives || !typesAgree || !t.namesAgree(h, it) || !t.isProof(h, it, len(all) == 1) {
			continue
		}
		if origin.source != nil {
			return holding{}
		}
		origin = h
	}
	return origin
}

// namesAgree reports whether the names allow a new item to be the source of h.
// A conversion may drop the name, or change it if it keeps two other strings.
func (t *trace) namesAgree(h holding, it *item) bool {
	if h.name == "" || h.name == it.name {
		return true
	}
	return t.converting && (it.name == "" || h.count > 1)
}

// isProof reports whether a new item holds enough of a source to be that item. Two
// strings are enough. A single one may be borrowed, so it counts only if nothing
// competes with it. isOnlySource says that the item holds no other item's strings.
func (t *trace) isProof(h holding, it *item, isOnlySource bool) bool {
	switch {
	case h.count > 1:
		return true
	case h.holders == 1:
		return isOnlySource || h.name != ""
	default:
		return isOnlySource && t.equal(h.view, it.view)
	}
}

// mayBeBorrowed reports whether h is one string out of several of a nameless item.
// That item may have gone to another list with the rest.
func (h holding) mayBeBorrowed() bool {
	return h.count == 1 && len(h.Strings) > 1 && h.name == ""
}

// suspects returns the old items that a new item may be, or be an edited copy of.
func (t *trace) suspects(it *item) []holding {
	return slices.DeleteFunc(t.holdings(it), func(h holding) bool { return h.isOnlyBorrowedBy(it) })
}

// isOnlyBorrowedBy reports whether a new item is plainly not the source of h, as
// a sidecar that takes the app's image is not the app.
func (h holding) isOnlyBorrowedBy(it *item) bool {
	if h.v.Type() != it.v.Type() {
		holdsMost := h.direct > max(1, h.Direct/2)
		return !holdsMost
	}
	anotherHoldsMore := h.mostHeld > h.count
	// Nobody borrows an empty string or a name: those come along with a copy.
	hasItsName := h.name != "" && h.name == it.name
	looksCopied := !it.Literal && (h.direct > 1 || h.hasEmpty || hasItsName)
	return anotherHoldsMore && !looksCopied
}

// sourceOf returns an old item as the trace knows it, or else a source that nothing holds.
func (t *trace) sourceOf(old *item) *source {
	if len(old.Strings) > 0 {
		if known := t.sources[t.markOf(old.Strings[0])]; known != nil {
			return known
		}
	}
	return &source{item: old}
}

// traceAll traces the items of all lists. That takes a walk of the whole object, so
// the trace is empty unless one of the given items has a mark.
func (d *differ) traceAll(items ...*item) *trace {
	if !slices.ContainsFunc(items, func(it *item) bool { return d.read(it).Marked }) {
		return &trace{differ: d}
	}
	if d.wholeTrace != nil {
		return d.wholeTrace
	}
	var sources []source
	eachItem(&place{node: &d.arrived}, d.before, func(at *place, w view) {
		sources = append(sources, source{item: &item{view: w}, at: at})
	})
	var fresh []*item
	eachItem(&place{}, d.after, func(_ *place, w view) {
		fresh = append(fresh, &item{view: w})
	})
	d.wholeTrace = d.newTrace(sources, fresh)
	for _, it := range fresh {
		if origin := d.wholeTrace.origin(it); origin.source != nil {
			origin.hasHeir = true
		}
	}
	return d.wholeTrace
}

// eachItem visits the list items at any depth of w that are structs.
func eachItem(at *place, w view, visit func(*place, view)) {
	at.custom = at.custom || w.isCustom()
	w = w.target()
	switch {
	case w.isObject():
		for m := range w.members() {
			if mayHoldItems(m.target()) {
				eachItem(at.member(m), m.view, visit)
			}
		}
	case w.is(listShape):
		for i := range w.v.Len() {
			inside := at.item(i)
			if item := w.item(i).target(); item.isStruct() {
				visit(inside, item)
			}
			eachItem(inside, w.item(i), visit)
		}
	}
}

func mayHoldItems(w view) bool {
	if w.isCollection() {
		return w.v.Len() > 0 && w.s.elem.kind != scalarShape
	}
	return w.is(structShape)
}
