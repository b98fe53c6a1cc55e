package wire

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// An updateReader decodes the two objects of an update. Most updates leave the
// spec or the status as it is, and copying that is faster than decoding it again.
type updateReader struct{ parts []part }

// A part is a top-level field of an object, and the JSON that it was decoded from.
type part struct {
	raw   []byte
	field reflect.Value
}

// In a review of up to this many bytes, copying saves no time.
const smallUpdate = 4 << 10

// read is t.Read wherever there is nothing to gain, as with a nil u.
func (u *updateReader) read(dec *jsontext.Decoder, t *codec.Type) (any, error) {
	if u == nil || t.PlainFields == nil || dec.PeekKind() != '{' {
		return t.Read(dec)
	}
	object := reflect.New(t.Go)
	seen := make(map[string]bool, 8)
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != '}' {
		var name []byte
		name, err = dec.ReadValue()
		if err != nil {
			break
		}
		key := string(codec.Unquote(name))
		if seen[key] {
			return nil, errors.New("a member comes twice") // so the objects are decoded alone, which merges them
		}
		if index := t.PlainFields[key]; index != nil {
			seen[key] = true
			err = u.readField(dec, t, object.Elem().FieldByIndex(index))
		} else {
			_, err = dec.ReadValue()
		}
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return object.Interface(), err
}

func (u *updateReader) readField(dec *jsontext.Decoder, t *codec.Type, field reflect.Value) error {
	rest := codec.Unread(dec)
	comesAgain := func(p part) bool { return p.field.Type() == field.Type() && bytes.HasPrefix(rest, p.raw) }
	if i := slices.IndexFunc(u.parts, comesAgain); i >= 0 {
		if copied, ok := clone.Of(u.parts[i].field.Addr().Interface()); ok {
			field.Set(reflect.ValueOf(copied).Elem())
			_, err := dec.ReadValue()
			return err
		}
	}
	err := t.ReadInto(dec, field.Addr().Interface())
	if raw := rest[:len(rest)-len(dec.UnreadBuffer())]; err == nil && raw[0] == '{' {
		u.parts = append(u.parts, part{raw, field})
	}
	return err
}
