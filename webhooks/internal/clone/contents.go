package clone

import "reflect"

// A String is one of the strings in a list item.
type String struct {
	Text string
	// Address is zero for a string that did not come from [Marked].
	Address uintptr
	// Field is the same for strings that Go fields of the same names lead to.
	Field uint64
	// Direct says that no pointer, map or list leads to the string.
	Direct bool
}

// Contents are the strings of a list item that are marked or not empty.
type Contents struct {
	Strings []String
	// Direct and Own count the strings that are Direct, and the strings outside the item's own lists.
	Direct, Own int
	// Marked says that at least one of the strings has a mark.
	Marked bool
	// Literal says that a direct string is empty and has no mark, as one that a composite literal leaves out.
	Literal bool
}

// Reading an item no deeper than this keeps nested lists linear, and ends a cycle.
const stringsDepth = 16

// Read returns the contents of item. The strings in its own lists count only if nested is set.
func (m *Marks) Read(item reflect.Value, nested bool) Contents {
	r := reader{marks: m, nested: nested}
	if item.IsValid() {
		r.visit(planFor(item.Type()), item, 0, 0, directly)
	}
	return r.found
}

type reader struct {
	marks  *Marks
	nested bool
	found  Contents
}

// A route is how a value is reached from its item, from the nearest to the farthest.
type route uint8

const (
	directly     route = iota
	viaReference       // a pointer or a map
	viaList
)

// visit collects the strings in v. field is what String.Field will be for them so far.
func (r *reader) visit(p *plan, v reflect.Value, field uint64, depth int, via route) {
	if p == nil || depth > stringsDepth || !v.IsValid() {
		return
	}
	switch p.kind {
	case reflect.String:
		s := String{Text: v.String(), Address: r.marks.addressOf(v), Field: field, Direct: via == directly}
		r.found.add(s, via != viaList)
	case reflect.Struct:
		for _, f := range p.fields {
			if f.unread || f.hidden {
				continue
			}
			if inner := v.Field(f.index); !f.isReference() || !inner.IsNil() {
				r.visit(f.plan, inner, 31*field+f.id, depth+1, via)
			}
		}
	case reflect.Pointer:
		r.visit(p.elem, v.Elem(), field, depth+1, max(via, viaReference))
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			r.visit(p.elem, entry.Value(), field, depth+1, max(via, viaReference))
		}
	case reflect.Slice, reflect.Array:
		if !r.nested || p.elem == nil {
			return
		}
		for i := range v.Len() {
			r.visit(p.elem, v.Index(i), field, depth+1, viaList)
		}
	}
}

func (c *Contents) add(s String, own bool) {
	if s.Text == "" && s.Address == 0 {
		c.Literal = c.Literal || s.Direct
		return
	}
	c.Strings = append(c.Strings, s)
	c.Marked = c.Marked || s.Address != 0
	if s.Direct {
		c.Direct++
	}
	if own {
		c.Own++
	}
}
