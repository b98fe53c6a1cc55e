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
	t := transition{at: at}
	t.before, t.wasEncoded = before.encoded()
	t.after, t.isEncoded = after.encoded()
	if d.lacksRequired(at.parent, before, after) {
		d.set(at, t.before, t.after)
		return
	}
	switch d.actionFor(t) {
	case keepMember:
	case walkMember:
		d.value(at, t.before, t.after)
	case writeMember:
		d.set(at, t.before, t.after)
	case removeMember:
		if at.find() != nil {
			d.drop(at, t.before)
			d.perform(remove, at, nil)
		}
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
