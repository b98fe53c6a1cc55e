package clone

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Marks tell where a list item came from. A Go slice does not record which item
// became which, but a string keeps its address through assignments, sorts and
// DeepCopy, and a string that was computed has a new one.
type Marks struct {
	block  strings.Builder
	blocks [][2]uintptr // from, to; the original keeps them alive
	placed int
}

// Marked copies original, which points to data decoded, or else decodes data again.
// It gives every string inside a list item, empty ones too, an address that only its
// counterpart shares. It leaves out what an interface holds, as no field is unknown to that.
func Marked(original any, data []byte) (copied any, _ *Marks, err error) {
	var c copier
	src := reflect.ValueOf(original).Elem()
	t := codec.TypeOf(src.Type())
	if t.MayKeepInput {
		// A type that decodes itself may point to defaults that the whole program shares.
		src.Set(c.copyOf(src))
	}
	if c.marks = new(Marks); !c.shares {
		copied = c.copyOf(src).Addr().Interface()
	}
	if !c.shares {
		return copied, c.marks, nil
	}
	if copied, err = t.Decode(data); err != nil || c.cycle {
		return copied, c.marks, err
	}
	dst := reflect.ValueOf(copied).Elem()
	dst.Set(new(copier).copyOf(dst))
	c.onlyMark = true
	c.detach(planFor(t.Go), dst, src, 0, false)
	return copied, c.marks, nil
}

// place returns text at a new address.
func (m *Marks) place(text string) string {
	if size := m.block.Cap(); size-m.block.Len() <= len(text) {
		m.block.Reset()
		m.block.Grow(max(2*size, len(text), 256))
	}
	start := m.block.Len()
	if m.placed++; text == "" {
		m.block.WriteByte(0) // an empty slice of this byte keeps its address
	}
	m.block.WriteString(text)
	if start == 0 {
		from := reflect.ValueOf(m.block.String()).Pointer()
		m.blocks = append(m.blocks, [2]uintptr{from, from + uintptr(m.block.Cap())})
	}
	return m.block.String()[start:][:len(text)]
}

func (m *Marks) count() int {
	if m == nil {
		return 0
	}
	return m.placed
}

// A String is one of the strings in a list item.
type String struct {
	Text string
	// Address is zero for a string that did not come from [Marked].
	Address uintptr
	// Field is the same for strings that Go fields of the same names lead to.
	Field uint64
	// Direct says that no pointer, map or list leads to it.
	Direct bool
}

// Contents are the strings of a list item that are marked or not empty.
type Contents struct {
	Strings []String
	// Direct and Own count those that are Direct, and those outside the item's own lists.
	Direct, Own int
	// Marked says that any of them is.
	Marked bool
	// Literal says that a direct string is empty and has no mark, as one that a composite literal leaves out.
	Literal bool
}

// Reading an item no deeper than this keeps nested lists linear, and ends a cycle.
const stringsDepth = 16

// Read returns the contents of item. The strings in its own lists count only if nested is set.
func (m *Marks) Read(item reflect.Value, nested bool) (c Contents) {
	var visit func(p *plan, v reflect.Value, field uint64, depth int, via reflect.Kind)
	visit = func(p *plan, v reflect.Value, field uint64, depth int, via reflect.Kind) {
		switch {
		case p == nil || depth > stringsDepth || !v.IsValid():
		case p.kind == reflect.String:
			c.add(String{v.String(), m.marked(v.Pointer()), field, via == reflect.Invalid}, via != reflect.Slice)
		case p.kind == reflect.Struct:
			for _, f := range p.fields {
				if inner := v.Field(f.index); !f.unread && !f.hidden && (!f.isReference() || !inner.IsNil()) {
					visit(f.plan, inner, 31*field+f.id, depth+1, via)
				}
			}
		case p.kind == reflect.Pointer:
			visit(p.elem, v.Elem(), field, depth+1, cmp.Or(via, p.kind))
		case p.kind == reflect.Map:
			for entry := v.MapRange(); entry.Next(); {
				visit(p.elem, entry.Value(), field, depth+1, cmp.Or(via, p.kind))
			}
		case nested && p.elem != nil:
			for i := range v.Len() {
				visit(p.elem, v.Index(i), field, depth+1, reflect.Slice)
			}
		}
	}
	if item.IsValid() {
		visit(planFor(item.Type()), item, 0, 0, reflect.Invalid)
	}
	return c
}

func (c *Contents) add(s String, own bool) {
	if s.Text == "" && s.Address == 0 {
		c.Literal = c.Literal || s.Direct
		return
	}
	c.Strings, c.Marked = append(c.Strings, s), c.Marked || s.Address != 0
	if s.Direct {
		c.Direct++
	}
	if own {
		c.Own++
	}
}

func (m *Marks) marked(address uintptr) uintptr {
	for _, block := range m.blocks {
		if block[0] <= address && address < block[1] {
			return address
		}
	}
	return 0
}
