package builtin

import (
	"path"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// Default fills in the defaults of object, as the API server does when it reads the
// object, and again after each patch.
func Default(object runtime.Object) { fill(reflect.ValueOf(object)) }

// fill gives a struct its own defaults before those of its fields, since it may add fields.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			fill(v.Elem())
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				fill(v.Index(i))
			}
		}
	case reflect.Map:
		roundResources(v)
	case reflect.Struct:
		p := planOf(v.Type())
		for _, c := range p.constants {
			setIfZero(v.Field(c.field), c.value)
		}
		fillDependent(v, p.name)
		for _, field := range p.inner {
			fill(v.Field(field))
		}
	}
}

// A plan is what fill has to do for one struct type.
type plan struct {
	name      string // as in constants
	constants []constant
	inner     []int // the fields that can hold defaults
}

type constant struct {
	field int
	value any
}

var plans sync.Map // of *plan, by reflect.Type

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	group := path.Base(path.Dir(t.PkgPath()))
	p := &plan{name: group + "." + t.Name()}
	for field := range t.Fields() {
		if value, ok := constants[p.name][field.Name]; ok {
			p.constants = append(p.constants, constant{field.Index[0], value})
		}
		// The overhead of a RuntimeClass is the one list of resources that is not rounded.
		isExempt := field.Name == "ObjectMeta" || p.name == "node.Overhead"
		if field.IsExported() && canHoldDefaults(field.Type) && !isExempt {
			p.inner = append(p.inner, field.Index[0])
		}
	}
	plans.Store(t, p)
	return p
}

func canHoldDefaults(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Map
}

// setIfZero converts value to the type of field, or to the type that field points to.
func setIfZero(field reflect.Value, value any) {
	if !field.IsZero() {
		return
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	field.Set(reflect.ValueOf(value).Convert(field.Type()))
}
