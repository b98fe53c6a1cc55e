// Package standin has what webhooktest and simulate share, as both stand in for the API server.
package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Read returns a copy of a user's object, both as JSON and as decode reads that JSON.
// A k8s.io/api type is given the apiVersion and the kind that it lacks.
func Read(object any, decode func([]byte) (map[string]any, error)) (raw []byte, u *unstructured.Unstructured, err error) {
	u = &unstructured.Unstructured{}
	if raw, err = encode(object); err == nil {
		u.Object, err = decode(raw)
	}
	if err != nil || u.Object == nil {
		return nil, nil, errors.Wrapf(cmp.Or(err, errors.New("it is nil")), "read the %T as a JSON object", object)
	}
	if u.GetKind() == "" || u.GetAPIVersion() == "" {
		kind, ok := codec.KindOf(reflect.Indirect(reflect.ValueOf(object)).Type())
		if !ok {
			return nil, nil, errors.Errorf("%T has no apiVersion and kind: set its TypeMeta", object)
		}
		u.SetGroupVersionKind(kind)
		raw, err = encode(u)
	}
	return raw, u, err
}

func encode(object any) ([]byte, error) {
	switch o := object.(type) {
	case string:
		return []byte(o), nil
	case []byte:
		return bytes.Clone(o), nil
	case unstructured.Unstructured: // only its pointer encodes itself
		return codec.Marshal(o.Object)
	case *unstructured.Unstructured: // in one pass, and not three
		return codec.Marshal(cmp.Or(o, &unstructured.Unstructured{}).Object)
	}
	return json.Marshal(object)
}
