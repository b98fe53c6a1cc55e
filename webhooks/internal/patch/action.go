package patch

// An action is what the change of one member comes to in the document.
type action int

const (
	keepMember   action = iota // leave its JSON as it is
	walkMember                 // compare it part by part
	writeMember                // write the new value as a whole
	removeMember               // remove it, if the document has it
)

// A transition is a member's value before and after, and whether JSON holds each.
type transition struct {
	at                    *place
	before, after         view
	wasEncoded, isEncoded bool
}

func (d *differ) actionFor(t transition) action {
	switch {
	case d.converting:
		return d.conversionAction(t)
	case d.goForm:
		return d.goFormAction(t)
	default:
		return d.editAction(t)
	}
}

// editAction is for a mutator whose patch holds just its edits.
func (d *differ) editAction(t transition) action {
	switch {
	case t.wasEncoded && t.isEncoded, t.zeroesATrue(), t.structStays():
		return walkMember
	case t.isEncoded, t.turnsOff():
		return writeMember
	case d.staysEmpty(t):
		return keepMember // an explicit zero stays
	default:
		return removeMember
	}
}

// goFormAction is for a mutator that writes the Go form, in which a false is omitted like any zero.
func (d *differ) goFormAction(t transition) action {
	switch {
	case t.wasEncoded && t.isEncoded:
		return walkMember
	case t.isEncoded && t.at.unknown(t.before) == nil:
		return writeMember // the explicit zeros go with the value that Go had omitted
	case t.structStays():
		return walkMember
	case t.isEncoded:
		return writeMember
	case !t.wasEncoded && d.staysEmpty(t):
		return keepMember // an explicit zero stays
	default:
		return removeMember
	}
}

// conversionAction is for two types, which may differ in what they omit.
func (d *differ) conversionAction(t transition) action {
	keepsFalse := !d.goForm
	switch {
	case t.isEncoded && t.absenceMisleads():
		return writeMember
	case t.wasEncoded && t.isEncoded, keepsFalse && t.zeroesATrue(), t.structStays():
		return walkMember
	case t.isEncoded, keepsFalse && t.turnsOff():
		return writeMember
	case t.after.isNull():
		return removeMember
	case d.equal(t.before, t.after):
		return walkMember // an explicit zero stays, as far as the new type can read it
	case d.goForm && t.wasEncoded:
		return removeMember // the Go form had it, and no longer does
	case t.wasEmptyCollection():
		return keepIf(t.before.s.kind == t.after.s.kind)
	default:
		return keepIf(t.wasUnset())
	}
}

func keepIf(keep bool) action {
	if keep {
		return keepMember
	}
	return removeMember
}

func (t transition) isOfStructs() bool { return t.before.is(structShape) && t.after.is(structShape) }

// structStays reports whether the member is a struct that the change does not take out of the
// JSON. One that was zeroed stays to hold its unknown fields.
func (t transition) structStays() bool {
	return t.isOfStructs() && (t.isEncoded || !t.wasEncoded || t.at.unknown(t.before) != nil)
}

// turnsOff reports whether a bool was true. If it were removed, it would get the
// schema's default, which may be true.
func (t transition) turnsOff() bool { return t.before.target().isTrue() && t.after.isBool() }

// zeroesATrue is turnsOff for the bools inside a struct.
func (t transition) zeroesATrue() bool { return t.isOfStructs() && holdsTrue(t.before) }

func holdsTrue(w view) bool {
	for i := range w.s.fields {
		m := w.s.fields[i].of(w)
		if m.isTrue() || m.is(structShape) && holdsTrue(m.view) {
			return true
		}
	}
	return false
}

// staysEmpty reports whether a mutator's value, which JSON leaves out, is the same empty value as before.
func (d *differ) staysEmpty(t transition) bool {
	switch {
	case t.after.isNull():
		return false
	case t.wasEmptyCollection():
		return !t.wasEncoded && t.before.s.kind == t.after.s.kind
	default:
		return t.wasUnset() || d.equal(t.before, t.after)
	}
}

func (t transition) wasEmptyCollection() bool {
	return t.before.isCollection() && t.before.v.Len() == 0
}

func (t transition) wasUnset() bool { return !t.wasEncoded && t.before.isUnset() }

// absenceMisleads reports whether the JSON lacks the member, and the target of a
// conversion would not read that as the value after.
func (t transition) absenceMisleads() bool {
	madeUpByDecoder := t.at.custom && !t.after.v.IsZero()
	wouldBeNil := t.after.is(pointerShape) && !t.before.is(pointerShape)
	return (madeUpByDecoder || wouldBeNil) && t.at.find() == nil
}
