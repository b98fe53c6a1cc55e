package conversion

import (
	"context"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/patch"
)

// objectMetaOf returns the ObjectMeta that value embeds, or nil.
func objectMetaOf(value any) (meta *metav1.ObjectMeta) {
	if accessor, ok := value.(metav1.ObjectMetaAccessor); ok {
		meta, _ = accessor.GetObjectMeta().(*metav1.ObjectMeta)
	}
	return meta
}

// newValue returns a value of v that has only its apiVersion, kind and metadata.
// It copies the metadata from like if it can; no function must have had that yet.
func (o *object) newValue(v *version, like any) (any, error) {
	value := reflect.New(v.objectType.Go).Interface()
	typeMeta, ok := value.(schema.ObjectKind)
	if src, dst := objectMetaOf(like), objectMetaOf(value); ok && src != nil && dst != nil {
		typeMeta.SetGroupVersionKind(v.kind)
		// managedFields are shared: they are most of the metadata, and not for editing.
		rest := *src
		rest.ManagedFields = nil
		rest.DeepCopyInto(dst)
		dst.ManagedFields = slices.Clip(src.ManagedFields)
		return value, nil
	}
	value, err := v.objectType.Decode(append(o.appendHead(make([]byte, 0, 1024), v), '}'))
	return value, errors.Wrapf(err, "its metadata does not fit %s", v.objectType.Go)
}

// editable is the metadata that a conversion may change, and the object's identity.
type editable struct {
	Name         string            `json:"name"`
	GenerateName string            `json:"generateName"`
	Namespace    string            `json:"namespace"`
	UID          types.UID         `json:"uid"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
}

func editableOf(value any) (editable, error) {
	if m := objectMetaOf(value); m != nil {
		return editable{m.Name, m.GenerateName, m.Namespace, m.UID, m.Labels, m.Annotations}, nil
	}
	var e editable
	encoded, err := patch.Excerpt(value, "metadata", "name", "generateName", "namespace", "uid", "labels", "annotations")
	if err == nil {
		if err = codec.Unmarshal(encoded, &e); err != nil {
			err = codec.NewMisfitError(err)
		}
	}
	return e, errors.Wrapf(err, "read the metadata of %T", value)
}

// wasOverwritten reports whether a function assigned a new value to *to or to its
// metadata, and so did not mean to delete the labels and annotations that are gone.
func wasOverwritten(to any, before, after *editable) bool {
	lost := func(before, after string) bool { return before != "" && after == "" }
	switch {
	case lost(before.Name, after.Name), lost(before.GenerateName, after.GenerateName),
		lost(before.Namespace, after.Namespace), lost(string(before.UID), string(after.UID)):
		return true
	case before.UID != "", after.Labels != nil, after.Annotations != nil, before.Labels == nil && before.Annotations == nil:
		return false
	}
	// Both maps are nil now, and there is no UID to tell why.
	if typed, ok := to.(schema.ObjectKind); ok {
		return typed.GroupVersionKind().Kind == ""
	}
	return before.Name == "" && before.GenerateName == ""
}

type entry struct{ key, value string }

// snapshot records m as it is, at a fraction of the cost of another map.
func snapshot(m map[string]string) []entry {
	entries := make([]entry, 0, 8)
	for key, value := range m {
		entries = append(entries, entry{key, value})
	}
	return entries
}

// hop runs one of the user's functions, and does to the metadata what that did to
// its view of it.
func (o *object) hop(ctx context.Context, fn function, from, to any) error {
	before, err := editableOf(to)
	if err != nil {
		return err
	}
	labels, annotations := snapshot(before.Labels), snapshot(before.Annotations)
	if err := fn(ctx, from, to); err != nil {
		return err
	}
	after, err := editableOf(to)
	if err != nil {
		return err
	}
	o.overwritten = wasOverwritten(to, &before, &after)
	o.keepEdits(&o.head.metadata.labels, labels, after.Labels)
	o.keepEdits(&o.head.metadata.annotations, annotations, after.Annotations)
	return nil
}

// keepEdits goes key by key, as a function's type may show it only some keys.
func (o *object) keepEdits(member *[]byte, before []entry, after map[string]string) {
	unchanged, removed := 0, map[string]bool{}
	for _, e := range before {
		if value, kept := after[e.key]; kept && value == e.value {
			unchanged++
		} else if !kept && !o.overwritten {
			removed[e.key] = true
		}
	}
	if unchanged < len(after) || len(removed) > 0 {
		o.head.metadata.edit(member, after, removed)
	}
}
