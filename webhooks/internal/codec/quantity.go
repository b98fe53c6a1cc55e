package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"
)

func (t *Type) needsGuard(data []byte) bool { return t.hasQuantity && mayHoldCostlyNumber(data) }

// guardQuantity is an unmarshaler for every value. It refuses those that would have a
// costly quantity parsed, and leaves all others to the decoder.
func guardQuantity(dec *jsontext.Decoder, target any) error {
	goType := reflect.TypeOf(target).Elem()
	if !DecodesItself(goType) || !TypeOf(goType).hasQuantity {
		return errors.ErrUnsupported
	}
	s := NewScanner(Unread(dec))
	defer s.Close()
	value, err := s.ReadValue()
	if err != nil || !parsesCostlyQuantity(goType, value) {
		return errors.ErrUnsupported
	}
	if err := dec.SkipValue(); err != nil {
		return err
	}
	return costlyError(value.Kind())
}

// parsesCostlyQuantity is for a type that decodes itself. If value is an object, only
// the type knows which members are quantities. So it is tried with a harmless stand-in
// for each costly number, which lets a label such as commit=12e3456 pass.
func parsesCostlyQuantity(goType reflect.Type, value jsontext.Value) bool {
	if value.Kind() != '{' && value.Kind() != '[' {
		return isCostlyValue(value)
	}
	defused := defuse(value)
	if bytes.Equal(defused, value) {
		return false
	}
	return json.Unmarshal(defused, reflect.New(goType).Interface(), onePass) != nil
}

// standIn is a number, and base64, but no quantity: its exponent does not fit int64.
const standIn = "0e9999999999999999999999"

// defuse returns value with standIn in place of each costly number.
func defuse(value []byte) (defused []byte) {
	s := NewScanner(value)
	defer s.Close()
	var copied int64
	for {
		if kind := s.PeekKind(); kind != '"' && kind != '0' {
			if _, err := s.ReadToken(); err != nil {
				return append(defused, value[copied:]...)
			}
			continue
		}
		scalar, err := s.ReadValue()
		if err != nil {
			return defused
		}
		if !isCostlyValue(scalar) {
			continue
		}
		defused = append(defused, value[copied:s.InputOffset()-int64(len(scalar))]...)
		copied = s.InputOffset()
		if scalar.Kind() == '"' {
			defused = AppendString(defused, standIn)
		} else {
			defused = append(defused, standIn...)
		}
	}
}

// isCostlyValue reads a JSON string or number as [resource.Quantity.UnmarshalJSON] does.
func isCostlyValue(value []byte) bool {
	return isCostlyNumber(bytes.TrimSpace(bytes.Trim(value, `"`)))
}

// A costlyError has the kind of the value that was refused.
type costlyError jsontext.Kind

func (e costlyError) Error() string {
	return fmt.Sprintf("%s does not fit %s: the limit is %d digits, and %d in an exponent",
		describe(jsontext.Kind(e)), reflect.TypeFor[resource.Quantity](), maxDigits, maxExponentDigits)
}
