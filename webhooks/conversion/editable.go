package conversion

import (
	"reflect"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/patch"
)

// editable is the metadata that a function may change, and what shows whether it
// edited that or replaced it.
type editable struct {
	Name         string            `json:"name"`
	GenerateName string            `json:"generateName"`
	Namespace    string            `json:"namespace"`
	UID          types.UID         `json:"uid"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`

	marked  bool           // it is an ObjectMeta whose managedFields are not nil
	untyped map[string]any // the metadata itself, if it is a map
}

// mark lets an ObjectMeta with no UID, as on CREATE, be told from one that a
// function builds. Whole copies keep the mark, and JSON does not show it.
func mark(value any) {
	if m := objectMetaOf(value); m != nil && m.UID == "" && m.ManagedFields == nil {
		m.ManagedFields = []metav1.ManagedFieldsEntry{}
	}
}

func editableOf(value any) (editable, error) {
	if m := objectMetaOf(value); m != nil {
		return editable{m.Name, m.GenerateName, m.Namespace, m.UID, m.Labels, m.Annotations, m.ManagedFields != nil, nil}, nil
	}
	var e editable
	switch object := value.(type) {
	case *unstructured.Unstructured:
		e.untyped, _ = object.Object["metadata"].(map[string]any)
	case *map[string]any:
		e.untyped, _ = (*object)["metadata"].(map[string]any)
	}
	encoded, err := patch.Excerpt(value, "metadata", "name", "generateName", "namespace", "uid", "labels", "annotations")
	if err == nil {
		if err = codec.Unmarshal(encoded, &e); err != nil {
			err = codec.NewMisfitError(err)
		}
	}
	return e, errors.Wrapf(err, "read the metadata of %T", value)
}

// A fate is what a function did to the metadata of its result.
type fate int

const (
	edited   fate = iota // it is the same, or a whole copy
	replaced             // by a value that the function built
	unclear              // the type has nothing to tell by
)

func fateOf(before, after *editable) fate {
	lost := func(before, after string) bool { return before != "" && after == "" }
	switch {
	case lost(before.Name, after.Name), lost(before.GenerateName, after.GenerateName),
		lost(before.Namespace, after.Namespace), lost(string(before.UID), string(after.UID)),
		before.UID == "" && before.marked && !after.marked:
		return replaced
	case before.UID != "", before.marked,
		before.untyped != nil && reflect.ValueOf(before.untyped).UnsafePointer() == reflect.ValueOf(after.untyped).UnsafePointer():
		return edited
	default:
		return unclear
	}
}

// spares reports whether the keys that one of the maps lost were not meant to go.
func (f fate) spares(before, after map[string]string) bool {
	return f == replaced || f == unclear && before != nil && after == nil
}
