package codec

import (
	stdjson "encoding/json"
	"errors"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func untypedFor[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, target *T) error { return unmarshalUntyped(dec, target) })
}

// unmarshalUntyped fills the two kinds of value that the JSON library reads
// differently from Kubernetes: empty interfaces and json.Number.
func unmarshalUntyped(dec *jsontext.Decoder, target any) error {
	if number, ok := target.(*stdjson.Number); ok {
		raw, err := dec.ReadValue()
		if err != nil {
			return err
		}
		return stdjson.Unmarshal(raw, number)
	}
	dst := reflect.ValueOf(target).Elem()
	if dst.Kind() != reflect.Interface || dst.NumMethod() > 0 {
		return errors.ErrUnsupported
	}
	v, err := readUntyped(dec)
	if v == nil {
		dst.SetZero()
	} else {
		dst.Set(reflect.ValueOf(v))
	}
	return err
}

func readUntyped(dec *jsontext.Decoder) (any, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return readObject(dec)
	case '[':
		return readArray(dec)
	case '"':
		return token.String(), nil
	case '0':
		text := token.String()
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(text, 64)
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func readObject(dec *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return object, err
		}
		name := token.String()
		object[name], err = readUntyped(dec)
		if err != nil {
			return nil, err
		}
	}
}

func readArray(dec *jsontext.Decoder) (any, error) {
	array := []any{}
	for dec.PeekKind() != ']' {
		item, err := readUntyped(dec)
		if err != nil {
			return nil, err
		}
		array = append(array, item)
	}
	_, err := dec.ReadToken()
	return array, err
}
