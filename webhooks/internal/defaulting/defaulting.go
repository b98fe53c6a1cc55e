// Package defaulting walks a Kubernetes object, and fills in its defaults.
package defaulting

import (
	"path"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Fields has the value that each empty field of a struct gets, by the field's Go name.
type Fields map[string]any

// A Filler knows the defaults of some types. It names a type by its group's package and its Go name,
// as in "core.PodSpec". Names cover every version of a group, and the types that only newer libraries have.
type Filler struct {
	Constants map[string]Fields
	// Dependent gives the struct v the defaults that are no constants.
	Dependent func(v reflect.Value, name string)

	plans sync.Map // of *plan, by reflect.Type
}

// Fill fills in the defaults of what pointer points to. It is safe for concurrent use.
func (f *Filler) Fill(pointer any) { f.fill(reflect.ValueOf(pointer)) }

// fill gives a struct its own defaults before those of its fields, since it may add fields.
func (f *Filler) fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			f.fill(v.Elem())
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				f.fill(v.Index(i))
			}
		}
	case reflect.Map:
		roundResources(v)
	case reflect.Struct:
		p := f.planOf(v.Type())
		for _, c := range p.constants {
			SetIfZero(v.Field(c.field), c.value)
		}
		f.Dependent(v, p.name)
		for _, field := range p.inner {
			f.fill(v.Field(field))
		}
	}
}

// A plan is what fill has to do for one struct type.
type plan struct {
	name      string
	constants []constant
	inner     []int // the fields that can hold defaults
}

type constant struct {
	field int
	value any
}

func (f *Filler) planOf(t reflect.Type) *plan {
	if p, ok := f.plans.Load(t); ok {
		return p.(*plan)
	}
	group := path.Base(path.Dir(t.PkgPath()))
	p := &plan{name: group + "." + t.Name()}
	for field := range t.Fields() {
		if value, ok := f.Constants[p.name][field.Name]; ok {
			p.constants = append(p.constants, constant{field.Index[0], value})
		}
		// The overhead of a RuntimeClass is the one list of resources that is not rounded.
		isExempt := field.Name == "ObjectMeta" || p.name == "node.Overhead"
		if field.IsExported() && canHoldDefaults(field.Type) && !isExempt {
			p.inner = append(p.inner, field.Index[0])
		}
	}
	f.plans.Store(t, p)
	return p
}

func canHoldDefaults(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Map
}

// SetIfZero converts value to the type of field, or to the type that field points to.
func SetIfZero(field reflect.Value, value any) {
	if !field.IsZero() {
		return
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	field.Set(reflect.ValueOf(value).Convert(field.Type()))
}

// roundResources rounds each quantity up to a thousandth, if v is a list of resources.
func roundResources(v reflect.Value) {
	list, _ := v.Interface().(corev1.ResourceList)
	for name, quantity := range list {
		quantity.RoundUp(resource.Milli)
		list[name] = quantity
	}
}
