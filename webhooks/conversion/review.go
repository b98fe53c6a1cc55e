package conversion

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/converted"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

const (
	group, reviewKind = "apiextensions.k8s.io", "ConversionReview"

	// Objects that start within this many bytes are decoded in the envelope's pass,
	// which saves a scan. The rest of a long list is in memory one at a time.
	decodeAhead = 1 << 20
)

// A review is a ConversionReview of either version; they have the same fields.
type review struct {
	metav1.TypeMeta `json:",inline"`
	Request         struct {
		UID               string     `json:"uid"`
		DesiredAPIVersion string     `json:"desiredAPIVersion"`
		Objects           objectList `json:"objects"`
	} `json:"request"`

	body      *wire.Body
	known     versions
	observers []func(converted.Event)
}

type objectList struct {
	items []item

	ahead   *review // the review as far as it has been read; nil to decode nothing ahead
	planned bool    // an object was decoded into a user's type
}

// An item is an object as it arrived.
type item struct {
	wire.Object
	metav1.TypeMeta
	data []byte // starts with the object, and may go on or be cut short
	// tooLarge says why the object must not be decoded.
	tooLarge error
}

// peekItem reads an object's apiVersion and kind, and stops there. The API server
// sorts keys, so they come early.
func peekItem(data []byte) (o item) {
	o.data = data
	for name, value := range codec.Members(data) {
		if string(name) == "apiVersion" && value.Kind() == '"' {
			o.APIVersion = string(codec.Unquote(value))
		} else if string(name) == "kind" && value.Kind() == '"' {
			o.Kind = string(codec.Unquote(value))
		}
		if o.APIVersion != "" && o.Kind != "" {
			break
		}
	}
	return o
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *objectList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	l.items = nil
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, new([]wire.Raw)) // null, or the error for anything else
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		l.items = append(l.items, peekItem(codec.Unread(dec)))
		next := &l.items[len(l.items)-1]
		objectType := l.typeAhead(next, dec.InputOffset())
		l.planned = l.planned || objectType != nil
		err = next.Read(dec, objectType)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// typeAhead returns the type in which to decode an item at once, or nil to leave it for later.
func (l *objectList) typeAhead(o *item, offset int64) *codec.Type {
	if l.ahead == nil || offset >= decodeAhead {
		return nil
	}
	t := l.ahead.typeOf(o)
	if t == nil || !l.ahead.body.TryReserve(t) {
		return nil
	}
	return t
}

// typeOf returns the type in which an item is converted, or nil if it is not. The
// API server sends the desired version ahead of the objects.
func (in *review) typeOf(o *item) *codec.Type {
	if v := in.known[o.GroupVersionKind()]; v != nil && o.APIVersion != in.Request.DesiredAPIVersion {
		return v.objectType
	}
	return nil
}

// makeRoom waits until there is memory for the largest object.
func (in *review) makeRoom(ctx context.Context) *wire.Refusal {
	items := in.Request.Objects.items
	needsCloserLook := func(o item) bool {
		t := in.typeOf(&o)
		return t != nil && !in.body.TryReserve(t)
	}
	if !slices.ContainsFunc(items, needsCloserLook) {
		return nil
	}
	largest := wire.Scan(in.body, in.measure, items)
	return in.body.AwaitRoom(ctx, largest)
}

// measure drops what was decoded ahead, and notes which items are too large.
func (in *review) measure(items []item) (largest int64) {
	for i := range items {
		o := &items[i]
		if t := in.typeOf(o); t != nil {
			size, err := t.Size(o.Raw, in.body.MaxDecoded)
			o.Decoded = wire.Decoded{}
			o.tooLarge = err
			largest = max(largest, size)
		}
	}
	return largest
}

// decode reads the body in one pass. With a refusal, in has whatever came before the fault.
func (in *review) decode(ahead bool) *wire.Refusal {
	*in = review{body: in.body, known: in.known, observers: in.observers}
	objects := &in.Request.Objects
	objects.ahead = keepIf(ahead, in)
	refusal := wire.Decode(in.body.Bytes, in)
	if refusal != nil && objects.planned {
		return in.decode(false) // an object may only not fit its type
	}
	isEmpty := in.Request.UID == "" && in.Request.DesiredAPIVersion == "" && objects.items == nil
	if refusal == nil && isEmpty {
		return wire.Malformed("the review has no request, or nothing in it")
	}
	return refusal
}

// beginAnswer is written by hand so that the objects are not scanned once more.
func (in *review) beginAnswer(out []byte) []byte {
	out = append(out, `{"kind":"`+reviewKind+`","apiVersion":`...)
	out = codec.AppendString(out, cmp.Or(in.APIVersion, group+"/v1"))
	out = append(out, `,"response":{"uid":`...)
	return codec.AppendString(out, in.Request.UID)
}

func (in *review) failure(err error) []byte {
	out := append(in.beginAnswer(nil), `,"result":{"status":"Failure","message":`...)
	out = codec.AppendString(out, err.Error())
	return append(out, `}}}`...)
}
