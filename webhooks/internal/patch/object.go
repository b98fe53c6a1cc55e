package patch

import (
	"reflect"
	"slices"
	"strings"
)

// object does the changes between two structs or maps, member by member.
func (d *differ) object(at *place, before, after view) {
	for _, c := range d.changes(at, before, after) {
		if !d.skips(at, c.before.name) {
			d.member(at.member(c.before), c.before, c.after)
		}
	}
}

// A change is one member, before and after. before always has the name.
type change struct{ before, after member }

// changes returns the members that may differ, in a fixed order.
func (d *differ) changes(at *place, before, after view) (found []change) {
	if before.s == after.s && before.is(structShape) && before.s.rest == nil {
		for i := range before.s.fields {
			f := &before.s.fields[i]
			if !d.maySpare(at) || !f.untouched(before.v, after.v) {
				found = append(found, change{f.of(before), f.of(after)})
			}
		}
		return found
	}
	for b := range before.members() {
		a := after.member(b.name)
		isWrittenAlike := a.field != nil && a.field.Quoted == b.field.Quoted
		if !isWrittenAlike || !d.spared(at, b.view, a.view) || d.lacksRequired(at, b, a) {
			found = append(found, change{b, a})
		}
	}
	for a := range after.members() {
		if before.member(a.name).field == nil {
			found = append(found, change{member{name: a.name}, a})
		}
	}
	slices.SortFunc(found, func(x, y change) int { return strings.Compare(x.before.name, y.before.name) })
	return found
}

// lacksRequired reports whether the object at parent lacks a member that the source of
// a conversion may omit, and its target always writes. The target's schema then
// requires the member, even if it is zero.
func (d *differ) lacksRequired(parent *place, before, after member) bool {
	if !d.converting || !before.isOptional() || after.isOptional() {
		return false
	}
	_, isEncoded := after.encoded()
	return isEncoded && parent.member(before).find().isNull()
}

// member does the change of one member, which is at a place.
func (d *differ) member(at *place, before, after member) {
	if before.field == nil && after.field != entry && at.find() != nil {
		if after.isNull() {
			at.node.isForeign = true
			return
		}
		before = standInFor(at, after)
	}
	b, wasEncoded := before.encoded()
	a, isEncoded := after.encoded()
	bothStructs := b.is(structShape) && a.is(structShape)
	switch {
	case d.lacksRequired(at.parent, before, after):
		d.set(at, b, a)
	case d.converting && isEncoded && absenceMisleads(at, b, a):
		d.set(at, b, a)
	case wasEncoded && isEncoded:
		d.value(at, b, a)
	case isEncoded && d.goForm && !d.converting && at.unknown(b) == nil:
		d.set(at, b, a) // the explicit zeros go with the value that Go had omitted
	case bothStructs && (isEncoded || !wasEncoded || d.outlivesZeroing(at, b)):
		d.value(at, b, a)
	case isEncoded:
		d.set(at, b, a)
	case b.target().isTrue() && a.isBool() && !d.goForm:
		d.set(at, b, a) // a bool that is removed gets the schema's default, which may be true
	case d.converting && !a.isNull() && d.equal(b, a):
		d.value(at, b, a) // an explicit zero stays, as far as the new type can read it
	case !a.isNull() && d.emptyAlike(b, a, wasEncoded):
		// An explicit zero stays.
	case at.find() != nil:
		d.drop(at, b)
		d.perform(remove, at, nil)
	}
}

// standInFor returns what to take for the source's value of a member that only the result's type shows.
func standInFor(at *place, after member) member {
	raw := at.node.bytes()
	if _, fits := after.decodeAlike(raw); fits || after.field.Quoted {
		// What the function left zero stays.
		at.node.isForeign = after.v.IsZero()
		return member{view: view{reflect.Zero(after.v.Type()), after.s}, field: after.field}
	}
	// A source type that encodes itself does not show its empty fields. Anything else is unknown to it.
	if !slices.Contains([]string{`{}`, `[]`, `""`, `0`, `false`}, string(raw)) {
		refuse("add the field to the types", "%s would be lost: the Go type lacks it, and the result cannot hold it", at)
	}
	return member{view: parse(raw), field: entry}
}

// absenceMisleads reports whether the JSON lacks a member, and the target of a
// conversion would not read that as the value after.
func absenceMisleads(at *place, before, after view) bool {
	madeUpByDecoder := at.custom && !after.v.IsZero()
	wouldBeNil := after.is(pointerShape) && !before.is(pointerShape)
	return (madeUpByDecoder || wouldBeNil) && at.find() == nil
}

// outlivesZeroing reports whether a struct that was zeroed has to stay in the JSON,
// to hold its unknown fields or an explicit false.
func (d *differ) outlivesZeroing(at *place, before view) bool {
	return !d.goForm && holdsTrue(before) || at.unknown(before) != nil
}

func holdsTrue(w view) bool {
	for i := range w.s.fields {
		m := w.s.fields[i].of(w)
		if m.isTrue() || m.is(structShape) && holdsTrue(m.view) {
			return true
		}
	}
	return false
}

// emptyAlike reports whether after, which JSON leaves out, is the same empty value as before.
func (d *differ) emptyAlike(before, after view, wasEncoded bool) bool {
	if wasEncoded && d.goForm {
		return false // the Go form had it, and no longer does
	}
	if before.isCollection() && before.v.Len() == 0 {
		return before.s.kind == after.s.kind && (!wasEncoded || d.converting)
	}
	wasUnset := !wasEncoded && before.isUnset()
	return wasUnset || d.equal(before, after)
}
