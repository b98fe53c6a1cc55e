package wire

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// An Object is an object inside a review.
type Object struct {
	Raw Raw
	// Decoded is set if the object was decoded in the envelope's pass.
	Decoded Decoded
}

// Decoded is a pointer to an object of some Type, or zero.
type Decoded struct {
	Type  *codec.Type
	Value any
}

// Read takes the next value of dec, and decodes it into t unless that is nil. An
// error with a type is not final: the object may only not fit, so the review has
// to be read again without one.
func (o *Object) Read(dec *jsontext.Decoder, t *codec.Type) error { return o.read(dec, t, nil) }

func (o *Object) read(dec *jsontext.Decoder, t *codec.Type, update *updateReader) (err error) {
	o.Decoded = Decoded{}
	if t == nil || t.MayKeepInput {
		return o.Raw.UnmarshalJSONFrom(dec)
	}
	defer func() {
		// It will panic again when it is decoded alone, which reports that.
		if recover() != nil {
			err = errors.New("the type panicked")
		}
	}()
	rest := codec.Unread(dec)
	o.Decoded.Type = t
	o.Decoded.Value, err = update.read(dec, t)
	o.Raw = rest[:len(rest)-len(dec.UnreadBuffer())]
	return err
}
