package conversion

import (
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

// readHead reads no more of data than it has to. The API server sorts an object's
// keys, so the head nearly always comes first.
func readHead(data []byte) (h head) {
	s := codec.NewScanner(data)
	defer s.Close()
	if token, err := s.ReadToken(); err != nil || token.Kind() != '{' {
		return h
	}
	for h.apiVersion == "" || h.kind == "" || h.metadata == nil {
		name, err := s.ReadValue()
		if err != nil {
			break
		}
		value, err := s.ReadValue()
		if err != nil {
			break
		}
		switch string(codec.Unquote(name)) {
		case "apiVersion":
			h.apiVersion = textOf(value)
		case "kind":
			h.kind = textOf(value)
		case "metadata":
			h.metadata = keepIf(value.Kind() == '{', value)
		}
	}
	return h
}

func textOf(value []byte) string {
	if value[0] != '"' {
		return ""
	}
	return string(codec.Unquote(value))
}
