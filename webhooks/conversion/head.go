package conversion

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
)

// A head is what is known of an object before it is decoded.
type head struct {
	apiVersion, kind string
	data             []byte // starts with the object, and may go on or be cut short
}

func readHead(data []byte) head {
	text := func(name string) string {
		if value := member(data, name); len(value) > 0 && value[0] == '"' {
			return string(codec.Unquote(value))
		}
		return ""
	}
	return head{text("apiVersion"), text("kind"), data}
}

func (h head) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(h.apiVersion, h.kind)
}

// member returns a member of the object that data starts with, or nil. The API
// server sorts an object's keys, so the ones that matter here come early.
func member(data []byte, name string) []byte {
	s := codec.NewScanner(data)
	defer s.Close()
	for opening, err := s.ReadToken(); err == nil && opening.Kind() == '{'; {
		var key, value []byte
		if key, err = s.ReadValue(); err == nil {
			if value, err = s.ReadValue(); err == nil && string(codec.Unquote(key)) == name {
				return value
			}
		}
	}
	return nil
}
