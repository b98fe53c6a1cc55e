package clone

import (
	"reflect"
	"strings"

	"github.com/hookmux/hookmux/internal/codec"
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
}

// Reading an item no deeper than this keeps nested lists linear, and ends a cycle.
const stringsDepth = 16

// Strings returns the strings in item that are marked or not empty. Those in the
// item's own lists count only if nested is set.
func (m *Marks) Strings(item reflect.Value, nested bool) (found []String) {
	var visit func(p *plan, v reflect.Value, field uint64, depth int)
	visit = func(p *plan, v reflect.Value, field uint64, depth int) {
		switch {
		case p == nil || depth > stringsDepth || !v.IsValid():
		case p.kind == reflect.String:
			if s := (String{v.String(), m.marked(v.Pointer()), field}); s.Text != "" || s.Address != 0 {
				found = append(found, s)
			}
		case p.kind == reflect.Struct:
			for _, f := range p.fields {
				if inner := v.Field(f.index); !f.unread && !f.hidden && (!f.isReference() || !inner.IsNil()) {
					visit(f.plan, inner, 31*field+f.id, depth+1)
				}
			}
		case p.kind == reflect.Pointer:
			visit(p.elem, v.Elem(), field, depth+1)
		case p.kind == reflect.Map:
			for entry := v.MapRange(); entry.Next(); {
				visit(p.elem, entry.Value(), field, depth+1)
			}
		case nested && p.elem != nil:
			for i := range v.Len() {
				visit(p.elem, v.Index(i), field, depth+1)
			}
		}
	}
	visit(planFor(item.Type()), item, 0, 0)
	return found
}

func (m *Marks) marked(address uintptr) uintptr {
	for _, block := range m.blocks {
		if block[0] <= address && address < block[1] {
			return address
		}
	}
	return 0
}
