package wire

import (
	"bytes"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Decode reads a review of any kind into envelope. After a refusal, envelope
// has what came before the fault.
func Decode(body []byte, envelope any) *Refusal {
	err := codec.Unmarshal(body, envelope)
	if err == nil {
		return nil
	}
	var syntax *jsontext.SyntacticError
	switch {
	case !errors.As(err, &syntax):
		return Malformed("the body is not a review: %.256v", codec.NewMisfitError(err))
	case len(bytes.TrimSpace(body)) == 0:
		return Malformed("the body is empty: send a review as JSON")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Malformed("the body is not valid JSON: it ends early, after %d bytes", len(body))
	case syntax.Err.Error() == "exceeded max depth": // the library does not export it
		// The review itself takes two levels, so only a request that calls no webhook can repair the deepest stored objects.
		return overLimit(http.StatusBadRequest, "the review nests deeper than the limit of 10000 levels")
	case jsontext.Value(body[:syntax.ByteOffset]).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return Malformed("the body has trailing data after the review, at byte %d", syntax.ByteOffset)
	default:
		return Malformed("the body is not valid JSON, at byte %d: %.128v", syntax.ByteOffset, syntax.Err)
	}
}

// CheckType refuses an envelope that is not of kind in v1 or v1beta1 of group.
// Reviews written by hand may leave both fields out.
func CheckType(got metav1.TypeMeta, group, kind string) *Refusal {
	if got.Kind != "" && got.Kind != kind {
		return Malformed("the body is of kind %.64q, not %s", got.Kind, kind)
	}
	if got.APIVersion != "" && got.APIVersion != group+"/v1" && got.APIVersion != group+"/v1beta1" {
		return Malformed("the review's apiVersion is %.64q, not %s/v1 or v1beta1", got.APIVersion, group)
	}
	return nil
}

// Raw is a JSON value that points into the body that it was read from. Null
// leaves it as it was.
type Raw []byte

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (r *Raw) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	value, err := dec.ReadValue()
	if err == nil && value.Kind() != 'n' {
		*r = Raw(value)
	}
	return err
}
