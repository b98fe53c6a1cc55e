package patch

import (
	"hash/maphash"
	"reflect"
	"slices"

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
	// GoForm has all of After written as encoding/json writes it, and not just the
	// edits. Unknown fields stay. Diff does so only if After differs from Before.
	GoForm bool
}

// Diff does to the document what a handler did to its copy of the object, and
// reports whether that was anything. Its error is a [*Refusal], unless the
// handler left no object at all.
func (d *Document) Diff(e Edit) (changed bool, err error) {
	defer recoverAbort(&err)
	if e.GoForm && isUnchanged(e) {
		return false, nil
	}
	w := newDiffer(d, e)
	w.arrived.raw = d.Bytes()
	// Each operation spells its whole path, so many under one long path would take
	// quadratic space. Past this much, one operation replaces the object.
	w.room = 4*len(w.arrived.raw) + 1<<16
	w.value(&place{node: &d.root}, w.before, w.after)
	w.settleLosses()
	if e.GoForm {
		w.writeGoForm(&place{node: &d.root}, e.After)
	}
	if w.unrecorded {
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
	w.converting = true
	w.skip = skip
	// With no unknown field to keep, the Go form is the whole result.
	onlyGoForm := e.GoForm && w.after.resolve().isObject() && w.knowsAllMembers()
	if !onlyGoForm {
		w.value(&place{node: &d.root}, w.before, w.after)
	}
	if e.GoForm {
		w.writeGoForm(&place{node: &d.root, known: onlyGoForm}, e.After)
	}
	return nil
}

// A differ walks two views in step, and edits the document where they differ.
type differ struct {
	doc           *Document
	before, after view
	hasher

	marks      *clone.Marks
	arrived    node    // the document before the edit
	wholeTrace *trace  // of all lists; nil until it is needed
	lost       []loss  // the items with unknown fields that were dropped from any list
	written    []*item // the items that were written to any list as new ones

	goForm     bool
	converting bool
	skip       []string

	changed    bool
	room       int  // left in the patch, in bytes
	unrecorded bool // an edit found no room
}

func newDiffer(d *Document, e Edit) *differ {
	return &differ{
		doc: d, before: rootView(e.Before), after: rootView(e.After),
		marks: e.Marks, goForm: e.GoForm, hasher: hasher{seed: maphash.MakeSeed()},
	}
}

func rootView(pointer any) view {
	if u, ok := pointer.(*unstructured.Unstructured); ok {
		pointer = &u.Object
	}
	return viewOf(pointer)
}

// value makes the JSON at a place, which was decoded as before, stand for after.
func (d *differ) value(at *place, before, after view) {
	at.custom = at.custom || before.isCustom()
	b, a := before.resolve(), after.resolve()
	switch {
	case d.converting && d.onlySourceReads(at, before, after):
		d.set(at, before, after)
	case b.isObject() && a.isObject() && at.takesMembers():
		d.object(at, b, a)
	case b.is(listShape) && a.is(listShape):
		d.list(at, b, a)
	case at.depth == 0 && !a.isObject():
		if a.is(opaqueShape) {
			must(a.marshal()) // there is an object, but it refuses to be encoded
		}
		panic(abort{errNoObject})
	case !untouched(before, after) && !d.equal(b, a):
		d.set(at, before, after)
	}
}

// onlySourceReads reports whether the JSON at a place has a spelling that the source type decodes
// by a method, and the target type would not read as after. A quantity may be spelled 2, but a string may not.
func (d *differ) onlySourceReads(at *place, before, after view) bool {
	source, target := before.target(), after.target()
	if !source.isCustom() || target.isNull() || after.is(interfaceShape) || source.v.Type() == target.v.Type() {
		return false
	}
	raw := at.find()
	isWalked := raw.isContainer() && !target.resolve().is(scalarShape)
	if raw.isNull() || isWalked {
		return false
	}
	read, fits := target.decodeAlike(raw.bytes())
	return !fits || !d.equal(read, target)
}

// spared reports whether a child of at needs no walk.
func (d *differ) spared(at *place, before, after view) bool {
	return d.maySpare(at) && untouched(before, after)
}

// maySpare reports whether the children of at are compared as wholes before they are
// walked. Doing that at every level of a deep object would take quadratic time. And
// a conversion has to find the values that a type made up while decoding.
func (d *differ) maySpare(at *place) bool {
	return at.depth < shallow && (!d.converting || !at.custom)
}

// set writes after at its place, inside whichever parents are missing or null.
func (d *differ) set(at *place, before, after view) {
	d.drop(at, before)
	value := writer{d, at}.value(nil, after, at.depth)
	for at.parent != nil && at.parent.open(at.step).isNull() {
		name := codec.AppendString([]byte{'{'}, at.step)
		value = slices.Concat(name, []byte{':'}, value, []byte{'}'})
		at = at.parent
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
	if d.converting {
		if lost := at.unknown(before); lost != nil {
			refuse("add the field to the types",
				"%s would be lost: the Go type lacks it, and %s is gone from the result", lost, at)
		}
		return
	}
	// The items of a list may turn up in another, so they are matched against an empty list.
	list := before.target()
	if list.is(listShape) && list.s.elem.kind != scalarShape && linesUp(at, list) {
		empty := reflect.Zero(reflect.SliceOf(list.v.Type().Elem()))
		d.match(at, list, view{empty, list.s})
	}
}

// perform does one operation to the document, and records it.
func (d *differ) perform(op verb, at *place, value []byte) {
	if op == replace {
		*at.node = node{name: at.node.name, raw: value}
	} else if !at.parent.open().edit(op, at.step, value) {
		refuse("have the type encode itself in the form that it decodes", "cannot %s %s", op, at)
	}
	d.record(op, at, &node{raw: value})
}

// record adds to the patch an operation that has been done to the document.
func (d *differ) record(op verb, at *place, value *node) {
	d.changed = true
	d.doc.current = nil
	if d.converting || at.copies > 0 {
		return
	}
	if d.room < 0 {
		d.unrecorded = true
		return
	}
	length := len(d.doc.ops)
	d.doc.record(op, at.path(), value.bytes())
	d.room -= len(d.doc.ops) - length
}
