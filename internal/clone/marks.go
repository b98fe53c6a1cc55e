package clone

import (
	"hash/maphash"
	"reflect"
	"strings"
	"sync"

	"github.com/hookmux/hookmux/internal/codec"
)

// Marks tell where a list item came from. A Go slice does not record which item
// became which, but a string keeps its address through assignments, sorts and
// DeepCopy, and a string that was computed has a new one.
type Marks struct {
	block  strings.Builder
	blocks [][2]uintptr // from, to; the original keeps them alive
}

// Mark takes a decoded object and its copy from [Of], or a second decoding if that
// failed. It gives every string inside a list item an address that only its counterpart
// shares. It leaves out what an interface holds, as no field is unknown to that.
func Mark(original, copied any) *Marks {
	m, a, b := new(Marks), reflect.ValueOf(original).Elem(), reflect.ValueOf(copied).Elem()
	var c copier
	if codec.TypeOf(a.Type()).MayKeepInput {
		// A type that decodes itself may point to defaults that the whole program shares.
		if a.Set(c.copyOf(a)); c.shares {
			b.Set(c.copyOf(b))
		}
	}
	if !c.cycle {
		m.mark(layoutFor(a.Type()), a, b, false)
	}
	return m
}

func (m *Marks) mark(l *layout, a, b reflect.Value, inList bool) {
	switch {
	case l == nil:
	case l.kind == reflect.String:
		if text := a.String(); inList && text != "" {
			text = m.place(text)
			a.SetString(text)
			b.SetString(text)
		}
	case l.kind == reflect.Struct:
		for _, f := range l.fields {
			if f.kind == reflect.String && !inList {
				continue
			}
			if field := a.Field(f.index); !isReference(f.kind) || !field.IsNil() {
				m.mark(f.layout, field, b.Field(f.index), inList)
			}
		}
	case l.kind == reflect.Pointer:
		if !a.IsNil() && !b.IsNil() {
			m.mark(l.elem, a.Elem(), b.Elem(), inList)
		}
	case l.kind != reflect.Map:
		for i := range min(a.Len(), b.Len()) {
			m.mark(l.elem, a.Index(i), b.Index(i), true)
		}
	case inList || l.elem.kind != reflect.String:
		m.markMap(l.elem, a, b, inList)
	}
}

func (m *Marks) markMap(elem *layout, a, b reflect.Value, inList bool) {
	if x, ok := reflect.TypeAssert[map[string]string](a); ok && !b.IsNil() {
		y, _ := reflect.TypeAssert[map[string]string](b)
		for key, text := range x {
			text = m.place(text)
			x[key], y[key] = text, text
		}
		return
	}
	x, y := reflect.New(a.Type().Elem()).Elem(), reflect.New(a.Type().Elem()).Elem()
	for _, key := range a.MapKeys() {
		if counterpart := b.MapIndex(key); counterpart.IsValid() {
			x.Set(a.MapIndex(key))
			y.Set(counterpart)
			m.mark(elem, x, y, inList)
			a.SetMapIndex(key, x)
			b.SetMapIndex(key, y)
		}
	}
}

func isReference(k reflect.Kind) bool {
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map
}

// place returns text at a new address.
func (m *Marks) place(text string) string {
	if text == "" {
		return ""
	}
	if size := m.block.Cap(); size-m.block.Len() < len(text) {
		m.block.Reset()
		m.block.Grow(max(2*size, len(text), 256))
	}
	start := m.block.Len()
	m.block.WriteString(text)
	if start == 0 {
		from := reflect.ValueOf(m.block.String()).Pointer()
		m.blocks = append(m.blocks, [2]uintptr{from, from + uintptr(m.block.Cap())})
	}
	return m.block.String()[start:]
}

// A String is one of the strings in a list item.
type String struct {
	Text string
	// Address is zero for a string that did not come from [Mark].
	Address uintptr
	// Field is the same for strings that the same Go fields lead to.
	Field uint64
}

// Reading an item no deeper than this keeps nested lists linear, and ends a cycle.
const stringsDepth = 16

// Strings returns the strings in item that are not empty. Those in the item's own
// lists count only if nested is set.
func (m *Marks) Strings(item reflect.Value, nested bool) (found []String) {
	var visit func(l *layout, v reflect.Value, field uint64, depth int)
	visit = func(l *layout, v reflect.Value, field uint64, depth int) {
		switch {
		case l == nil || depth > stringsDepth || !v.IsValid():
		case l.kind == reflect.String:
			if text := v.String(); text != "" {
				found = append(found, String{text, m.marked(v.Pointer()), field})
			}
		case l.kind == reflect.Struct:
			for _, f := range l.fields {
				if inner := v.Field(f.index); !isReference(f.kind) || !inner.IsNil() {
					visit(f.layout, inner, 31*field+f.id, depth+1)
				}
			}
		case l.kind == reflect.Pointer:
			visit(l.elem, v.Elem(), field, depth+1)
		case l.kind == reflect.Map:
			for entry := v.MapRange(); entry.Next(); {
				visit(l.elem, entry.Value(), field, depth+1)
			}
		case nested:
			for i := range v.Len() {
				visit(l.elem, v.Index(i), field, depth+1)
			}
		}
	}
	visit(layoutFor(item.Type()), item, 0, 0)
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

// A layout lists where a type holds strings that can be set. A nil layout: nowhere.
type layout struct {
	kind   reflect.Kind
	elem   *layout
	fields []fieldLayout
}

type fieldLayout struct {
	index int
	id    uint64
	*layout
}

var (
	layouts   sync.Map // reflect.Type to *layout
	fieldSeed = maphash.MakeSeed()
)

func layoutFor(t reflect.Type) *layout {
	l, ok := layouts.Load(t)
	if !ok {
		l, _ = layouts.LoadOrStore(t, newLayout(t, map[reflect.Type]*layout{}))
	}
	return l.(*layout)
}

func newLayout(t reflect.Type, started map[reflect.Type]*layout) *layout {
	if l, ok := started[t]; ok {
		return l
	}
	l := &layout{kind: t.Kind()}
	started[t] = l
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		l.elem = newLayout(t.Elem(), started)
	case reflect.Struct:
		for f := range t.Fields() {
			embedsStruct := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct)
			if !f.IsExported() && !embedsStruct || f.Tag.Get("json") == "-" {
				continue
			}
			if inner := newLayout(f.Type, started); inner != nil {
				l.fields = append(l.fields, fieldLayout{f.Index[0], maphash.String(fieldSeed, f.Name), inner})
			}
		}
	}
	// A quantity's format is one of three constants, which arithmetic passes around.
	if l.kind != reflect.String && l.elem == nil && l.fields == nil || t == quantityType {
		started[t] = nil
	}
	return started[t]
}
