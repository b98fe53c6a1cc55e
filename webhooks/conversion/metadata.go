package conversion

import (
	"reflect"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// metadata is what a function's type shows of an object's metadata.
type metadata struct {
	editable
	has     witnesses
	whole   bool           // the type shows every label and annotation
	untyped map[string]any // the metadata itself, if it is a map
}

// witnesses says which of some fields of the metadata are set. A function that loses one has
// built new metadata. Nobody copies the UID or managedFields by hand, so a function that
// keeps those has edited the metadata that it was given.
type witnesses struct {
	uid, managedFields, name, generateName, namespace bool
}

// anyLostFrom reports whether a field that was set before is no longer.
func (w witnesses) anyLostFrom(before witnesses) bool {
	return before.uid && !w.uid ||
		before.managedFields && !w.managedFields && !w.uid || // beside a UID, a function may clear managedFields
		before.name && !w.name ||
		before.generateName && !w.generateName ||
		before.namespace && !w.namespace
}

// objectMetaOf returns the ObjectMeta that value embeds, or nil.
func objectMetaOf(value any) (meta *metav1.ObjectMeta) {
	if accessor, ok := value.(metav1.ObjectMetaAccessor); ok {
		meta, _ = accessor.GetObjectMeta().(*metav1.ObjectMeta)
	}
	return meta
}

// addWitness gives empty managedFields to an ObjectMeta with no UID, as on CREATE. JSON does not show those.
func addWitness(value any) {
	if m := objectMetaOf(value); m != nil && m.UID == "" && m.ManagedFields == nil {
		m.ManagedFields = []metav1.ManagedFieldsEntry{}
	}
}

func metadataOf(value any) (m metadata, err error) {
	if meta := objectMetaOf(value); meta != nil {
		has := witnesses{
			uid: meta.UID != "", managedFields: meta.ManagedFields != nil,
			name: meta.Name != "", generateName: meta.GenerateName != "", namespace: meta.Namespace != "",
		}
		return metadata{editable: editable{meta.Labels, meta.Annotations}, has: has, whole: true}, nil
	}
	isSet := func(name string) bool {
		found := patch.Lookup(value, "metadata", name)
		return found != nil && !reflect.ValueOf(found).IsZero()
	}
	m.has = witnesses{
		uid: isSet("uid"), managedFields: isSet("managedFields"),
		name: isSet("name"), generateName: isSet("generateName"), namespace: isSet("namespace"),
	}
	m.untyped, _ = patch.Lookup(value, "metadata").(map[string]any)
	m.Labels, err = stringMap(value, "labels")
	if err != nil {
		return m, err
	}
	m.Annotations, err = stringMap(value, "annotations")
	return m, err
}

// stringMap returns a value's labels or annotations, in whatever Go type it keeps them.
func stringMap(value any, name string) (map[string]string, error) {
	found := patch.Lookup(value, "metadata", name)
	if plain, ok := found.(map[string]string); ok || found == nil {
		return plain, nil
	}
	data, err := codec.Marshal(found)
	if err != nil {
		return nil, errors.Wrapf(err, "read the %s of %T", name, value)
	}
	var texts map[string]string
	if err := codec.Unmarshal(data, &texts); err != nil {
		return nil, errors.Errorf("%s.%s", name, codec.NewMisfitError(err))
	}
	return texts, nil
}

// restore puts back the keys of before that the function did not mean to delete,
// and reports whether there may have been any.
func (m *metadata) restore(before *metadata) (restored bool) {
	rebuilt := m.has.anyLostFrom(before.has)
	isSameMap := m.untyped != nil && reflect.ValueOf(m.untyped).Pointer() == reflect.ValueOf(before.untyped).Pointer()
	editedInPlace := before.has.uid || before.has.managedFields || isSameMap
	merged := func(before, after map[string]string) map[string]string {
		// With no witness to tell, a map that has become nil was overwritten.
		mayBeOverwritten := !editedInPlace && after == nil && before != nil
		if !rebuilt && !mayBeOverwritten {
			return after
		}
		restored = true
		return withEdits(before, nil, after)
	}
	m.Labels = merged(before.Labels, m.Labels)
	m.Annotations = merged(before.Annotations, m.Annotations)
	return restored
}
