package patch

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// writeGoForm lays the Go form of a function's result over the document: what
// encoding/json makes of it, as a Go client would send it. The function's edits have
// been done by then, so the document's list items are those of the result, in order.
func (d *differ) writeGoForm(result any) {
	form := &node{raw: must(encodeAsClient(result))}
	d.overlay(&place{node: &d.doc.root}, form, d.after)
}

func encodeAsClient(value any) (data []byte, err error) {
	defer func() {
		if recover() != nil { // a zero that wraps a nil pointer may panic
			err = errors.Errorf("encoding a %T panicked", value)
		}
	}()
	return json.Marshal(value)
}

// overlay gives the JSON at a place all that form has. form is the encoding of after.
func (d *differ) overlay(at *place, form *node, after view) {
	at.custom = at.custom || after.isCustom()
	encodesItself := at.depth > 0 && after.target().is(opaqueShape)
	switch {
	case d.converting && encodesItself && at.unknown(after) == nil:
		d.perform(replace, at, form.raw) // no field shows what such a type omits
	case at.node.isObject() && form.isObject():
		d.overlayObject(at, form, after.resolve())
	case at.node.isArray() && form.isArray():
		d.overlayList(at, form, after)
	default:
		d.perform(replace, at, form.raw)
	}
}

func (d *differ) overlayObject(at *place, form *node, after view) {
	object := at.open()
	form.open(nil, at.depth >= shallow)
	for i := range form.children {
		wanted := &form.children[i]
		if wanted.raw == nil { // a later member has its name
			continue
		}
		present := object.child(string(wanted.name))
		if present != nil && (present.isForeign || spelledAlike(present, wanted)) {
			continue
		}
		name := string(wanted.name)
		switch {
		case d.skips(at, name):
		case present == nil:
			d.perform(add, at.child(name), wanted.raw)
		default:
			inner := at.child(name)
			inner.node = present
			d.overlay(inner, wanted, after.member(name).view)
		}
	}
	if d.converting {
		d.removeOmitted(at, form, after)
	}
}

// removeOmitted removes the members that the type of after has and its Go form lacks,
// such as an explicit false. A mutator's patch keeps those, but a conversion's result does not.
func (d *differ) removeOmitted(at *place, form *node, after view) {
	for i := range at.node.children {
		child := &at.node.children[i]
		if child.raw == nil || child.isForeign || form.child(string(child.name)) != nil {
			continue
		}
		omitted := after.member(string(child.name))
		inner := at.child(string(child.name))
		if omitted.field != nil && !d.skips(at, inner.step) && inner.unknown(omitted.view) == nil {
			d.perform(remove, inner, nil)
		}
	}
}

func (d *differ) overlayList(at *place, form *node, after view) {
	form.open(nil, at.depth >= shallow)
	list := after.resolve()
	if !list.is(listShape) || list.v.Len() != len(form.children) || !linesUp(at, list) {
		// The type drops or reorders items as it decodes them. Written by index, one
		// item's values would land beside another's unknown fields.
		if at.unknown(after) == nil {
			d.perform(replace, at, form.raw)
		}
		return
	}
	for i := range form.children {
		present := &at.node.children[i]
		if wanted := &form.children[i]; !spelledAlike(present, wanted) {
			inner := at.item(i)
			inner.node = present
			d.overlay(inner, wanted, list.item(i))
		}
	}
}

// spelledAlike reports whether two values are plainly the same. Containers that are
// not may still be equal. Strings may differ in their escapes.
func spelledAlike(present, wanted *node) bool {
	if present.isOpen {
		return false
	}
	if bytes.Equal(present.raw, wanted.raw) {
		return true
	}
	bothStrings := present.raw[0] == '"' && wanted.raw[0] == '"'
	return bothStrings && bytes.Equal(codec.Unquote(present.raw), codec.Unquote(wanted.raw))
}

// skips reports whether the member name of the object at a place is to be left alone.
func (d *differ) skips(at *place, name string) bool {
	return at.depth == 0 && slices.Contains(d.skip, name)
}
