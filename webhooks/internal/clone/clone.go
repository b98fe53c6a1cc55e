// Package clone copies decoded objects, which is several times faster than
// decoding them again, and marks the list items of a copy so that they can be
// recognised after a handler has edited it.
//
// It does not call generated DeepCopy methods. One that is out of date shares
// its new fields with the original, and an edit to those would never be seen.
package clone

import (
	"maps"
	"math"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxDepth stops a cycle. JSON nests 10,000 deep, and a level may take a
// pointer, a struct and a slice.
const maxDepth = 30_000

// Of returns a pointer to a copy of *pointer that shares no mutable memory with
// it. It reports false for what it cannot copy, or decoding would not produce:
// references in unexported fields, values in fields that JSON skips, and Go values
// other than JSON's inside any.
func Of(pointer any) (any, bool) {
	var c copier
	copied := c.copyOf(reflect.ValueOf(pointer).Elem())
	return copied.Addr().Interface(), !c.shares
}

// A copier leaves shared what it cannot copy, and goes on.
type copier struct {
	marks    *Marks // nil to copy without marking
	onlyMark bool   // the copy has its own pointers and slices already
	shares   bool   // the copy shares something with the original
	cycle    bool   // the copier gave up at maxDepth
}

func (c *copier) copyOf(src reflect.Value) reflect.Value {
	dst := reflect.New(src.Type()).Elem()
	dst.Set(src)
	c.detach(planFor(src.Type()), dst, src, 0, false)
	return dst
}

// detach turns v from a shallow copy of src into a deep one. If mark is set, it
// also marks the strings of both.
func (c *copier) detach(p *plan, v, src reflect.Value, depth int, mark bool) {
	switch {
	case p == nil:
	case p.kind == reflect.String:
		if mark && v.CanSet() {
			text := c.marks.place(src.String())
			v.SetString(text)
			src.SetString(text)
		}
	case p.quantity && v.CanSet():
		q := v.Addr().Interface().(*resource.Quantity)
		*q = q.DeepCopy()
	case p.kind == reflect.Struct && !p.quantity:
		c.detachFields(p, v, src, depth, mark)
	case p.kind == reflect.Array:
		c.detachItems(p.elem, v, src, depth)
	case v.IsZero() || src.IsZero():
	case depth > maxDepth || c.cycle:
		c.shares = true
		c.cycle = true
	case !v.CanSet():
		c.shares = true
	case p.kind == reflect.Pointer:
		if !c.onlyMark {
			v.Set(reflect.New(p.typ.Elem()))
			v.Elem().Set(src.Elem())
		}
		c.detach(p.elem, v.Elem(), src.Elem(), depth+1, mark)
	case p.kind == reflect.Slice:
		if !c.onlyMark {
			v.SetZero()
			v.Grow(max(src.Len(), 1)) // MakeSlice would allocate twice
			v.SetLen(src.Len())
			reflect.Copy(v, src)
		}
		c.detachItems(p.elem, v, src, depth)
	case p.kind == reflect.Map:
		c.detachMap(p, v, src, depth, mark)
	default:
		if copied, ok := untyped(v.Interface(), depth); ok {
			v.Set(reflect.ValueOf(copied))
		} else {
			c.shares = true
		}
	}
}

func (c *copier) detachFields(p *plan, v, src reflect.Value, depth int, mark bool) {
	fields := p.fields
	if !mark {
		fields = fields[:p.deep]
	}
	for i := range fields {
		f := &fields[i]
		field := v.Field(f.index)
		if f.unread {
			c.shares = c.shares || !field.IsZero()
		} else if !f.isReference() || !field.IsNil() {
			c.detach(f.plan, field, src.Field(f.index), depth+1, mark)
		}
	}
}

func (c *copier) detachItems(elem *plan, v, src reflect.Value, depth int) {
	mark := c.marks != nil && elem != nil
	if !mark && elem.isFlat() {
		return
	}
	for i := range min(v.Len(), src.Len()) {
		c.detach(elem, v.Index(i), src.Index(i), depth+1, mark)
	}
}

func (c *copier) detachMap(p *plan, v, src reflect.Value, depth int, mark bool) {
	if labels, ok := reflect.TypeAssert[map[string]string](src); ok {
		if mark {
			for key, text := range labels {
				labels[key] = c.marks.place(text)
			}
		}
		v.Set(reflect.ValueOf(maps.Clone(labels)))
		return
	}
	copied := reflect.MakeMapWithSize(p.typ, v.Len())
	key := reflect.New(p.typ.Key()).Elem()
	original := reflect.New(p.typ.Elem()).Elem()
	value := reflect.New(p.typ.Elem()).Elem()
	for entry := src.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		original.SetIterValue(entry)
		value.Set(original)
		if c.onlyMark && v.MapIndex(key).IsValid() {
			value.Set(v.MapIndex(key))
		}
		placed := c.marks.count()
		c.detach(p.elem, value, original, depth+1, mark)
		copied.SetMapIndex(key, value)
		if c.marks.count() > placed {
			src.SetMapIndex(key, original) // a map's values cannot be marked in place
		}
	}
	v.Set(copied)
}

// untyped copies what an interface holds, and reports whether decoding JSON could have made that.
func untyped(v any, depth int) (copied any, ok bool) {
	switch v := v.(type) {
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, value := range v {
			object[key], ok = nested(value, depth)
			if !ok {
				return nil, false
			}
		}
		return object, v != nil
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			array[i], ok = nested(item, depth)
			if !ok {
				return nil, false
			}
		}
		return array, v != nil
	case float64:
		return v, v != math.Trunc(v) // a whole number would come back as an int64
	case nil, string, bool, int64:
	default:
		return nil, false
	}
	return v, true
}

func nested(v any, depth int) (any, bool) {
	if depth > maxDepth {
		return nil, false
	}
	return untyped(v, depth+1)
}
