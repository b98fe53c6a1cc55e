package patch

import (
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/internal/clone"
)

// origins finds the item, in any list, that a new item was copied or moved from.
type origins struct {
	marks   *clone.Marks
	arrived node // the document before the edit
	sources map[reflect.Type]map[mark]*source
}

// A mark is a marked string in one field of an item.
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

// A source is a list item as it arrived.
type source struct {
	view
	at      *place
	strings int // how many it has
	held    int // how many of them the last item that was looked up holds

	// These describe the items that hold any of them after the edit.
	holders  int
	mostHeld int
	digest   uint64 // of the last one
	varied   bool   // they are not all equal
}

func (s *source) moved() bool { return s.holders == 1 }

// originOf returns the item that w is, or nil if it is new.
func (d *differ) originOf(w view, at *place) *source {
	if d.converting || w.target().v.Kind() != reflect.Struct {
		return nil
	}
	sources := d.sourcesOf(w, d.marks.Strings(w.target().v, true))
	for _, s := range sources {
		raw := s.at.open()
		if raw == nil { // its type made it up while decoding
			continue
		}
		if s.at.custom && !agrees(raw, s.view) {
			fail(errors.Errorf("%s: the handler's type drops or reorders items as it decodes them, so they cannot be copied; use a plain slice", s.at.parent))
		}
		// w has to be the only form in which s lives on, or hold more than one would borrow.
		name := s.name()
		if len(sources) == 1 && (name == "" || name == w.name()) && (!s.varied || s.held > 1 && (name != "" || s.held >= s.strings) || d.equal(s.view, w)) {
			return s
		}
		d.refuseDoubt(at, s.at, s.view)
	}
	return nil
}

// sourcesOf returns the items of which w may be a copy. One string out of several,
// if it is not the name and another item holds them too, is only borrowed.
func (d *differ) sourcesOf(w view, strings []clone.String) []*source {
	return slices.DeleteFunc(holdings(d.sourcesFor(w, strings), strings), func(s *source) bool {
		return s.held == 1 && s.strings > 1 && s.varied && (s.name() == "" || s.name() != w.name())
	})
}

// isOutdone reports whether an item anywhere holds more strings of old than rival does.
func (d *differ) isOutdone(old *item, rival []clone.String) bool {
	index := d.sourcesFor(old.view, old.strings)
	for _, s := range holdings(index, old.strings) {
		s.held = 0
		holdings(index, rival)
		return s.mostHeld > s.held
	}
	return false
}

// holdings returns the sources of strings, and sets their held.
func holdings(index map[mark]*source, strings []clone.String) (found []*source) {
	for _, s := range strings {
		if from := index[mark{s.Address, s.Field}]; from != nil {
			from.held = 0
		}
	}
	for _, s := range strings {
		if from := index[mark{s.Address, s.Field}]; from != nil {
			if from.held++; from.held == 1 {
				found = append(found, from)
			}
		}
	}
	return found
}

// sourcesFor indexes all items of w's type, unless none of w's strings is marked.
func (d *differ) sourcesFor(w view, strings []clone.String) map[mark]*source {
	if w = w.target(); d.converting || w.v.Kind() != reflect.Struct || !slices.ContainsFunc(strings, func(s clone.String) bool { return s.Address != 0 }) {
		return nil
	}
	t := w.v.Type()
	if index, ok := d.sources[t]; ok {
		return index
	}
	index := map[mark]*source{}
	eachItem(&place{node: &d.arrived}, d.before, t, func(at *place, item view) {
		from := &source{view: item, at: at}
		for _, s := range d.marks.Strings(item.v, item.name() == "") {
			index[d.markOf(s)] = from
			from.strings++
		}
	})
	eachItem(&place{}, d.after, t, func(_ *place, item view) {
		digest := d.digest(item, 0)
		for _, from := range holdings(index, d.marks.Strings(item.v, true)) {
			from.varied = from.varied || from.holders > 0 && digest != from.digest
			from.holders, from.mostHeld, from.digest = from.holders+1, max(from.mostHeld, from.held), digest
		}
	})
	if d.sources == nil {
		d.sources = map[reflect.Type]map[mark]*source{}
	}
	d.sources[t] = index
	return index
}

// eachItem visits the list items of type t at any depth of w.
func eachItem(at *place, w view, t reflect.Type, visit func(*place, view)) {
	mayHoldItems := func(w view) bool {
		w = w.target()
		return w.is(structShape) || (w.is(listShape) || w.is(mapShape)) && w.v.Len() > 0 && w.s.elem.kind != scalarShape
	}
	at.custom = at.custom || w.isCustom()
	if w = w.target(); w.isObject() {
		for m := range w.members() {
			if mayHoldItems(m.view) {
				eachItem(at.member(m), m.view, t, visit)
			}
		}
	}
	for i := 0; w.is(listShape) && i < w.v.Len(); i++ {
		inside := at.item(i)
		if item := w.item(i).target(); !item.isNull() && item.v.Type() == t {
			visit(inside, item)
		}
		eachItem(inside, w.item(i), t, visit)
	}
}
