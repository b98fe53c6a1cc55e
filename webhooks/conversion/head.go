package conversion

import (
	"bytes"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
)

// A head is the three members of an object that the library carries over.
type head struct {
	apiVersion, kind string
	metadata         []byte // an object, or nil
}

func (h head) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(h.apiVersion, h.kind)
}

// splitHead reads the object at the start of data, and passes the other members
// to other, with a comma in front. The head nearly always comes first, and the
// scan ends there: other then gets all that is left of data, but for its last byte.
func splitHead(data []byte, other func(members []byte)) (h head, ok bool) {
	s := codec.NewScanner(data)
	defer s.Close()
	if token, err := s.ReadToken(); err != nil || token.Kind() != '{' {
		return h, false
	}
	for found := 0; s.PeekKind() != '}'; {
		start := s.InputOffset()
		if found == 0b111 {
			other(data[start : len(data)-1])
			break
		}
		name, err := s.ReadValue()
		if err != nil {
			return h, false
		}
		value, err := s.ReadValue()
		if err != nil {
			return h, false
		}
		switch string(codec.Unquote(name)) {
		case "apiVersion":
			h.apiVersion, found = textOf(value), found|0b001
		case "kind":
			h.kind, found = textOf(value), found|0b010
		case "metadata":
			h.metadata, found = keepIf(value.Kind() == '{', value), found|0b100
		default:
			other([]byte{','})
			other(bytes.TrimLeft(data[start:s.InputOffset()], ", \t\r\n"))
		}
	}
	return h, true
}

func textOf(value []byte) string {
	if value[0] != '"' {
		return ""
	}
	return string(codec.Unquote(value))
}
