package codec

import "reflect"

// Omits reports whether the field's tag has the encoder leave v out.
func (f *Field) Omits(v reflect.Value) bool {
	return f.OmitEmpty && isEmpty(v) || f.OmitZero && IsZero(v)
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	default:
		return v.Kind() != reflect.Struct && v.IsZero()
	}
}

// IsZero is the test of omitzero, in which a type's own method counts.
func IsZero(v reflect.Value) bool {
	type zeroer interface{ IsZero() bool }
	isReference := v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface
	if isReference && v.IsNil() || !v.CanInterface() {
		return v.IsZero()
	}
	receiver := v
	if !isReference && v.CanAddr() {
		receiver = v.Addr()
	} else if !isReference {
		receiver = reflect.New(v.Type())
		receiver.Elem().Set(v)
	}
	if z, ok := reflect.TypeAssert[zeroer](receiver); ok {
		return z.IsZero()
	}
	return v.IsZero()
}
