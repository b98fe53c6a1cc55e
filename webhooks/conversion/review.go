package conversion

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/wire"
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
}

type objectList struct {
	items []item

	kinds   kinds   // nil: decode nothing ahead
	desired *string // as far as it has been read; the API server sends it first
	planned bool    // an object was decoded into a user's type
}

// An item is an object as it arrived.
type item struct {
	wire.Object
	head head
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *objectList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if l.items = nil; dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, new([]wire.Raw)) // null, or the error for anything else
	}
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() != ']' {
		l.items = append(l.items, item{head: readHead(wire.Unread(dec))})
		next := &l.items[len(l.items)-1]
		var objectType *codec.Type
		if next.head.apiVersion != *l.desired && dec.InputOffset() < decodeAhead {
			source := next.head.groupVersionKind()
			if v := l.kinds[source.GroupKind()].versions[source.Version]; v != nil {
				objectType = v.objectType
			}
		}
		l.planned = l.planned || objectType != nil
		err = next.Read(dec, objectType)
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

// decode reads body in one pass. With a refusal, in has whatever came before the fault.
func (in *review) decode(body []byte, known kinds) *wire.Refusal {
	*in = review{}
	objects := &in.Request.Objects
	objects.kinds, objects.desired = known, &in.Request.DesiredAPIVersion
	refusal := wire.Decode(body, in)
	if refusal != nil && objects.planned {
		return in.decode(body, nil) // an object may only not fit its type
	}
	if r := &in.Request; refusal == nil && r.UID == "" && r.DesiredAPIVersion == "" && objects.items == nil {
		return wire.Malformed("the review has no request, or nothing in it")
	}
	return refusal
}

// beginAnswer is written by hand so that the objects are not scanned once more.
func (in *review) beginAnswer(out []byte) []byte {
	out = append(out, `{"kind":"`+reviewKind+`","apiVersion":`...)
	out = append(codec.AppendString(out, cmp.Or(in.APIVersion, group+"/v1")), `,"response":{"uid":`...)
	return codec.AppendString(out, in.Request.UID)
}

func (in *review) failure(err error) []byte {
	return append(codec.AppendString(append(in.beginAnswer(nil), `,"result":{"status":"Failure","message":`...), err.Error()), `}}}`...)
}
