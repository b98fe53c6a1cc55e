package clone

import (
	"hash/maphash"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A plan lists where a type holds references and strings, and is nil if it holds neither.
//
// It follows the type's memory, not its JSON as codec.Fields does. A copy has to
// see unexported, skipped and shadowed fields, and the inside of a type that encodes itself.
type plan struct {
	kind     reflect.Kind
	typ      reflect.Type
	elem     *plan
	quantity bool
	// A struct's fields: those that a copy has to look at, and then those that hold only strings.
	fields []fieldPlan
	deep   int // how many of the former there are
}

type fieldPlan struct {
	index  int
	id     uint64 // of its name; 0 for an embedded struct
	unread bool   // decoding leaves the field zero
	hidden bool   // reflection cannot set the field
	*plan
}

// isFlat reports whether an assignment makes a deep copy.
func (p *plan) isFlat() bool {
	if p == nil || p.kind == reflect.String {
		return true
	}
	return p.kind == reflect.Struct && p.deep == 0 && !p.quantity
}

func (p *plan) isReference() bool {
	return p.kind == reflect.Pointer || p.kind == reflect.Slice || p.kind == reflect.Map
}

var (
	plans     codec.TypeCache[*plan]
	fieldSeed = maphash.MakeSeed()
)

func planFor(t reflect.Type) *plan {
	return plans.Get(t, func(t reflect.Type) *plan { return newPlan(t, map[reflect.Type]*plan{}) })
}

func newPlan(t reflect.Type, started map[reflect.Type]*plan) *plan {
	if p, ok := started[t]; ok {
		return p
	}
	p := &plan{kind: t.Kind(), typ: t, quantity: t == reflect.TypeFor[resource.Quantity]()}
	started[t] = p
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Array:
		p.elem = newPlan(t.Elem(), started)
		return p
	case reflect.String, reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return p
	case reflect.Struct:
		// A time's only reference is to its zone, which never changes.
		if t != reflect.TypeFor[time.Time]() && (p.quantity || p.addFields(started)) {
			return p
		}
	}
	started[t] = nil
	return nil
}

// addFields plans the fields of a struct, and reports whether any needs a plan.
func (p *plan) addFields(started map[reflect.Type]*plan) (found bool) {
	decodesItself := codec.DecodesItself(p.typ)
	var flat []fieldPlan
	p.deep = 1 // a struct that is met again in its own fields holds a reference
	for f := range p.typ.Fields() {
		field := fieldPlan{index: f.Index[0], plan: newPlan(f.Type, started)}
		field.hidden = !f.IsExported() && !f.Anonymous
		field.unread = !decodesItself && (field.hidden || f.Tag.Get("json") == "-")
		if !f.Anonymous {
			field.id = maphash.String(fieldSeed, f.Name)
		}
		if field.unread || !field.isFlat() {
			p.fields = append(p.fields, field)
		} else if field.plan != nil && !field.hidden {
			flat = append(flat, field)
		}
	}
	p.deep = len(p.fields)
	p.fields = append(p.fields, flat...)
	return len(p.fields) > 0
}
