package conversion

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
)

// A head is the three members of an object that the library carries over.
type head struct {
	apiVersion, kind string
	metadata         metadata
}

func (h head) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(h.apiVersion, h.kind)
}

// readHead reads no more of the object that data starts with than it has to. The
// API server sorts an object's keys, so the head nearly always comes first.
func readHead(data []byte) (h head) {
	s := codec.NewScanner(data)
	defer s.Close()
	if token, err := s.ReadToken(); err != nil || token.Kind() != '{' {
		return h
	}
	for hasMetadata := false; h.apiVersion == "" || h.kind == "" || !hasMetadata; {
		name, err := s.ReadValue()
		if err != nil {
			break
		}
		switch name := codec.Unquote(name); {
		case string(name) == "apiVersion":
			h.apiVersion, err = readText(s)
		case string(name) == "kind":
			h.kind, err = readText(s)
		case string(name) == "metadata" && s.PeekKind() == '{':
			h.metadata, err = readMetadata(s, data)
			hasMetadata = true
		default:
			_, err = s.ReadValue()
		}
		if err != nil {
			break
		}
	}
	return h
}

// readText returns "" for a value that is not a string.
func readText(s *codec.Scanner) (string, error) {
	value, err := s.ReadValue()
	if err != nil || value.Kind() != '"' {
		return "", err
	}
	return string(codec.Unquote(value)), nil
}
