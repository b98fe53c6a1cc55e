package patch

import (
	"hash/maphash"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// An Edit is what a function made of an object.
type Edit struct {
	// Before points to the document decoded, and After to the function's result.
	Before, After any
	// Marks were given to Before and to the copy of it that the function got.
	Marks *clone.Marks
}

// Diff does to the document what a handler did to its copy of the object, and
// reports whether that was anything.
func (d *Document) Diff(e Edit) (changed bool, err error) {
	defer recoverAbort(&err)
	w := newDiffer(d, e)
	// Each operation spells its whole path, so many under one long path would take
	// quadratic space. Past this much, one operation replaces the object.
	w.arrived.raw, w.room = d.Bytes(), 4*len(d.Bytes())+1<<16
	w.value(&place{node: &d.root}, w.before, w.after)
	if w.settleLosses(); w.unrecorded {
		d.ops = nil
		d.record(replace, nil, d.root.bytes())
	}
	return w.changed, nil
}

// Convert is like Diff for a result of any type, and leaves the top-level members
// in skip alone. It builds no patch. It fails rather than drop a field that e.Before lacks.
func (d *Document) Convert(e Edit, skip ...string) (err error) {
	defer recoverAbort(&err)
	w := newDiffer(d, e)
	w.converting, w.skip = true, skip
	w.value(&place{node: &d.root}, w.before, w.after)
	return nil
}

// A differ walks two views in step, and edits the document where they differ.
type differ struct {
	doc           *Document
	before, after view
	hasher

	marks      *clone.Marks
	arrived    node    // the document before the edit
	everywhere *trace  // nil until it is needed
	lost       []loss  // from any list
	written    []*item // to any list, as new items

	converting bool
	skip       []string

	changed    bool
	room       int  // left in the patch, in bytes
	unrecorded bool // an edit found no room
}

func newDiffer(d *Document, e Edit) *differ {
	return &differ{
		doc: d, before: rootView(e.Before), after: rootView(e.After),
		marks: e.Marks, hasher: hasher{seed: maphash.MakeSeed()},
	}
}

func rootView(pointer any) view {
	if u, ok := pointer.(*unstructured.Unstructured); ok {
		pointer = &u.Object
	}
	return viewOf(pointer)
}

func (d *differ) value(at *place, before, after view) {
	at.custom = at.custom || before.isCustom()
	switch b, a := before.resolve(), after.resolve(); {
	case d.converting && before.isCustom() && !after.isCustom() && !after.is(interfaceShape) && !at.find().isContainer() && !at.find().isNull():
		d.set(at, before, after) // only the source type can read this spelling
	case b.isObject() && a.isObject() && (!at.custom || at.find().isNull() || at.find().isObject()):
		d.object(at, b, a)
	case b.is(listShape) && a.is(listShape):
		d.list(at, b, a)
	case at.depth == 0 && !a.isObject():
		fail(errors.New("the handler left no object: return an error to deny"))
	case !untouched(before, after) && !d.equal(b, a):
		d.set(at, before, after)
	}
}

// spared reports whether a child of at needs no walk.
func (d *differ) spared(at *place, before, after view) bool {
	return d.maySpare(at) && untouched(before, after)
}

// Comparing whole values at every level of a deep object would take quadratic time.
func (d *differ) maySpare(at *place) bool { return at.depth < shallow && (!d.converting || !at.custom) }

func (d *differ) object(at *place, before, after view) {
	for _, pair := range d.changes(at, before, after) {
		if at.depth > 0 || !slices.Contains(d.skip, pair[0].name) {
			d.member(at.member(pair[0]), pair[0], pair[1])
		}
	}
}

// changes returns the members that may differ, before and after, in a fixed order.
func (d *differ) changes(at *place, before, after view) (pairs [][2]member) {
	if before.s == after.s && before.is(structShape) && before.s.rest == nil {
		for i := range before.s.fields {
			if f := &before.s.fields[i]; !d.maySpare(at) || !f.untouched(before.v, after.v) {
				pairs = append(pairs, [2]member{f.of(before), f.of(after)})
			}
		}
		return pairs
	}
	for b := range before.members() {
		if a := after.member(b.name); a.field == nil || a.field.Quoted != b.field.Quoted || !d.spared(at, b.view, a.view) {
			pairs = append(pairs, [2]member{b, a})
		}
	}
	for a := range after.members() {
		if before.member(a.name).field == nil {
			pairs = append(pairs, [2]member{{name: a.name}, a})
		}
	}
	slices.SortFunc(pairs, func(x, y [2]member) int { return strings.Compare(x[0].name, y[0].name) })
	return pairs
}

func (d *differ) member(at *place, before, after member) {
	if before.field == nil && after.field != entry && at.find() != nil {
		if after.isNull() {
			return
		}
		// Only the result's type knows the field, so what the function left zero stays.
		before = member{view: view{reflect.Zero(after.v.Type()), after.s}, field: after.field}
	}
	b, was := before.encoded()
	a, is := after.encoded()
	bothStructs := b.is(structShape) && a.is(structShape)
	switch {
	case is && d.converting && at.custom && at.find() == nil && !a.v.IsZero():
		d.set(at, b, a) // the type made it up while decoding, and the next type may not
	case is && d.converting && a.is(pointerShape) && !b.is(pointerShape) && at.find() == nil:
		d.set(at, b, a) // left out, it would be read as nil
	case was && is, bothStructs && (is || !was || holdsTrue(b) || at.unknown(b) != nil):
		d.value(at, b, a)
	case is:
		d.set(at, b, a)
	case b.target().isBool() && a.isBool() && b.target().v.Bool():
		d.set(at, b, a) // removed, it would get the schema's default, which may be true
	case !a.isNull() && d.emptyAlike(b, a, was): // an explicit zero stays
	case at.find() != nil:
		d.drop(at, b)
		d.perform(remove, at, nil)
	}
}

// emptyAlike reports whether after, which JSON leaves out, is the same empty value as before.
func (d *differ) emptyAlike(before, after view, was bool) bool {
	if (before.is(listShape) || before.is(mapShape)) && before.v.Len() == 0 {
		return before.s.kind == after.s.kind && (!was || d.converting)
	}
	return !was && before.isUnset() || d.equal(before, after)
}

func holdsTrue(w view) bool {
	for i := range w.s.fields {
		if m := w.s.fields[i].of(w); m.isBool() && m.v.Bool() || m.is(structShape) && holdsTrue(m.view) {
			return true
		}
	}
	return false
}

// set writes after at its place, inside whichever parents are missing or null.
func (d *differ) set(at *place, before, after view) {
	d.drop(at, before)
	value := writer{d, at}.value(nil, after, at.depth)
	for ; at.parent != nil && at.parent.open(at.step).isNull(); at = at.parent {
		value = slices.Concat(codec.AppendString([]byte{'{'}, at.step), []byte{':'}, value, []byte{'}'})
	}
	if at.find() == nil {
		d.perform(add, at, value)
	} else {
		d.perform(replace, at, value)
	}
}

// drop is told of each value that is about to go. A mutator means to drop all of
// it. A conversion function has moved what it knows of it, and would lose the rest.
func (d *differ) drop(at *place, before view) {
	if list := before.target(); !d.converting {
		if list.is(listShape) && list.s.elem.kind != scalarShape && linesUp(at, list) {
			d.match(at, list, view{reflect.Zero(reflect.SliceOf(list.v.Type().Elem())), list.s}) // its items may turn up elsewhere
		}
	} else if lost := at.unknown(before); lost != nil {
		fail(errors.Errorf("%s would be lost: the Go type lacks it, and %s is gone from the result; add the field to the types", lost, at))
	}
}

func (d *differ) perform(op verb, at *place, value []byte) {
	if op == replace {
		*at.node = node{name: at.node.name, raw: value}
	} else if !at.parent.open().edit(op, at.step, value) {
		fail(errors.Errorf("cannot %s %s", op, at))
	}
	d.record(op, at, &node{raw: value})
}

func (d *differ) record(op verb, at *place, value *node) {
	d.changed, d.doc.current = true, nil
	if d.converting || at.copies > 0 {
		return
	}
	if d.unrecorded = d.room < 0; !d.unrecorded {
		length := len(d.doc.ops)
		d.doc.record(op, at.path(), value.bytes())
		d.room -= len(d.doc.ops) - length
	}
}
