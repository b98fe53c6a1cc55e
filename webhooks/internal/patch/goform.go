package patch

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// isUnchanged is controller-runtime's test for sending no patch, reflect.DeepEqual. To that,
// a nil map differs from an empty one, and so do fields that JSON never shows.
func isUnchanged(e Edit) bool {
	hides := typesThatHide.Get(reflect.TypeOf(e.Before), func(t reflect.Type) bool {
		return hidesFields(t, map[reflect.Type]bool{})
	})
	if !hides && untouched(rootView(e.Before), rootView(e.After)) { // a quicker proof
		return true
	}
	return reflect.DeepEqual(e.Before, e.After)
}

var typesThatHide codec.TypeCache[bool]

// hidesFields reports whether a value of t can hold a field that untouched does not compare.
func hidesFields(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch kindOf(t) {
	case pointerShape, listShape, mapShape:
		return hidesFields(t.Elem(), seen)
	case structShape:
		for f := range t.Fields() {
			isHidden := f.Tag.Get("json") == "-" || !f.IsExported() && !f.Anonymous
			if isHidden || hidesFields(f.Type, seen) {
				return true
			}
		}
	}
	return false
}

// knowsAllMembers reports whether the document has no unknown field, outside the members to skip.
func (d *differ) knowsAllMembers() bool {
	root := &place{node: &d.doc.root}
	before := d.before.resolve()
	for _, child := range root.open().children {
		name := string(child.name)
		if child.raw == nil || d.skips(root, name) {
			continue
		}
		m := before.member(name)
		if m.field == nil || root.child(name).unknown(m.view) != nil {
			return false
		}
	}
	return true
}

// writeGoForm lays the Go form of a function's result over the document: what
// encoding/json makes of it, as a Go client would send it. The function's edits have
// been done by then, so the document's list items are those of the result, in order.
func (d *differ) writeGoForm(root *place, result any) {
	form := &node{raw: must(encodeAsClient(result))}
	d.overlay(root, form, d.after)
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
	switch {
	case d.converting && at.depth > 0 && keepsNothing(at, after):
		d.perform(replace, at, form.raw)
	case at.node.isObject() && form.isObject():
		d.overlayObject(at, form, after.resolve())
	case at.node.isArray() && form.isArray():
		d.overlayList(at, form, after)
	default:
		d.perform(replace, at, form.raw)
	}
}

// keepsNothing reports whether a conversion can write the value at a place as a whole.
// It has to for a type that encodes itself, where no field shows what the type omits.
func keepsNothing(at *place, after view) bool {
	return at.known || after.target().is(opaqueShape) && at.unknown(after) == nil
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
		isKnown := at.known || omitted.field != nil
		if isKnown && !d.skips(at, inner.step) && inner.unknown(omitted.view) == nil {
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
// not may still be equal. Strings may differ in their escapes, and numbers as 1 does from 1.0.
func spelledAlike(present, wanted *node) bool {
	if present.isOpen {
		return false
	}
	if bytes.Equal(present.raw, wanted.raw) {
		return true
	}
	switch kind := jsontext.Value(present.raw).Kind(); {
	case kind != jsontext.Value(wanted.raw).Kind():
		return false
	case kind == '"':
		return bytes.Equal(codec.Unquote(present.raw), codec.Unquote(wanted.raw))
	default:
		return kind == '0' && bytes.Equal(present.raw, asStored(wanted.raw))
	}
}

// skips reports whether the member name of the object at a place is to be left alone.
func (d *differ) skips(at *place, name string) bool {
	return at.depth == 0 && slices.Contains(d.skip, name)
}
