// Package clone copies decoded objects, which is several times faster than
// decoding them again, and marks the list items of a copy so that they can be
// recognised after a handler has edited it.
//
// It does not call generated DeepCopy methods. One that is out of date shares
// its new fields with the original, and an edit to those would never be seen.
package clone

import (
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"sync"
	"time"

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
	shares bool
	cycle  bool // it gave up
}

func (c *copier) copyOf(src reflect.Value) reflect.Value {
	dst := reflect.New(src.Type()).Elem()
	dst.Set(src)
	c.detach(planFor(src.Type()), dst, src, 0)
	return dst
}

// A plan lists where a type holds references. A nil plan: nowhere.
type plan struct {
	kind     reflect.Kind
	typ      reflect.Type
	elem     *plan
	fields   []fieldPlan
	quantity bool
}

type fieldPlan struct {
	index  int
	unread bool // decoding leaves it zero
	*plan
}

var (
	plans        sync.Map // reflect.Type to *plan
	quantityType = reflect.TypeFor[resource.Quantity]()
)

func planFor(t reflect.Type) *plan {
	p, ok := plans.Load(t)
	if !ok {
		p, _ = plans.LoadOrStore(t, newPlan(t, map[reflect.Type]*plan{}))
	}
	return p.(*plan)
}

func newPlan(t reflect.Type, started map[reflect.Type]*plan) *plan {
	if p, ok := started[t]; ok {
		return p
	}
	p := &plan{kind: t.Kind(), typ: t, quantity: t == quantityType}
	started[t] = p
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Array:
		p.elem = newPlan(t.Elem(), started)
		return p
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return p
	case reflect.Struct:
		decodesItself := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
		for f := range t.Fields() {
			unread := !decodesItself && (f.Tag.Get("json") == "-" || !f.IsExported() && !f.Anonymous)
			if field := newPlan(f.Type, started); field != nil || unread {
				p.fields = append(p.fields, fieldPlan{f.Index[0], unread, field})
			}
		}
		// A time's only reference is to its zone, which never changes.
		if len(p.fields) > 0 && t != reflect.TypeFor[time.Time]() {
			return p
		}
	}
	started[t] = nil
	return nil
}

// detach turns v from a shallow copy of src into a deep one.
func (c *copier) detach(p *plan, v, src reflect.Value, depth int) {
	switch {
	case p == nil:
	case p.quantity && v.CanSet():
		q := v.Addr().Interface().(*resource.Quantity)
		*q = q.DeepCopy()
	case p.kind == reflect.Struct:
		for _, f := range p.fields {
			if field := v.Field(f.index); f.unread {
				c.shares = c.shares || !field.IsZero()
			} else if !isReference(f.kind) || !field.IsNil() {
				c.detach(f.plan, field, src.Field(f.index), depth+1)
			}
		}
	case p.kind == reflect.Array:
		c.detachItems(p.elem, v, src, depth)
	case v.IsNil():
	case depth > maxDepth || c.cycle:
		c.shares, c.cycle = true, true
	case !v.CanSet():
		c.shares = true
	case p.kind == reflect.Pointer:
		v.Set(reflect.New(p.typ.Elem()))
		v.Elem().Set(src.Elem())
		c.detach(p.elem, v.Elem(), src.Elem(), depth+1)
	case p.kind == reflect.Slice:
		v.SetZero()
		v.Grow(max(src.Len(), 1)) // MakeSlice would allocate twice
		v.SetLen(src.Len())
		reflect.Copy(v, src)
		c.detachItems(p.elem, v, src, depth)
	case p.kind == reflect.Map:
		c.detachMap(p, v, depth)
	default:
		if copied, ok := untyped(v.Interface(), depth); ok {
			v.Set(reflect.ValueOf(copied))
		} else {
			c.shares = true
		}
	}
}

func (c *copier) detachItems(elem *plan, v, src reflect.Value, depth int) {
	for i := 0; elem != nil && i < v.Len(); i++ {
		c.detach(elem, v.Index(i), src.Index(i), depth+1)
	}
}

func (c *copier) detachMap(p *plan, v reflect.Value, depth int) {
	if labels, ok := reflect.TypeAssert[*map[string]string](v.Addr()); ok {
		*labels = maps.Clone(*labels)
		return
	}
	copied := reflect.MakeMapWithSize(p.typ, v.Len())
	key, original, value := reflect.New(p.typ.Key()).Elem(), reflect.New(p.typ.Elem()).Elem(), reflect.New(p.typ.Elem()).Elem()
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		original.SetIterValue(entry)
		value.Set(original)
		c.detach(p.elem, value, original, depth+1)
		copied.SetMapIndex(key, value)
	}
	v.Set(copied)
}

func untyped(v any, depth int) (copied any, ok bool) {
	switch v := v.(type) {
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, value := range v {
			if object[key], ok = nested(value, depth); !ok {
				return nil, false
			}
		}
		return object, v != nil
	case []any:
		array := make([]any, len(v))
		for i, item := range v {
			if array[i], ok = nested(item, depth); !ok {
				return nil, false
			}
		}
		return array, v != nil
	case float64:
		return v, v != math.Trunc(v) // a whole one would come back as an int64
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
