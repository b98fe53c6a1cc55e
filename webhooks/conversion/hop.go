package conversion

import (
	"context"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
	mark(from)
	mark(to)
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
	f := fateOf(&before, &after)
	spareLabels, spareAnnotations := f.spares(before.Labels, after.Labels), f.spares(before.Annotations, after.Annotations)
	o.overwritten = spareLabels || spareAnnotations
	o.keepEdits(&o.head.metadata.labels, labels, after.Labels, spareLabels)
	o.keepEdits(&o.head.metadata.annotations, annotations, after.Annotations, spareAnnotations)
	return nil
}

// keepEdits goes key by key, as a function's type may show it only some keys.
func (o *object) keepEdits(member *[]byte, before []entry, after map[string]string, spare bool) {
	unchanged, removed := 0, map[string]bool{}
	for _, e := range before {
		if value, kept := after[e.key]; kept && value == e.value {
			unchanged++
		} else if !kept && !spare {
			removed[e.key] = true
		}
	}
	if unchanged < len(after) || len(removed) > 0 {
		o.head.metadata.edit(member, after, removed)
	}
}
