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
	has     [len(witnesses)]bool
	whole   bool           // it shows every label and annotation
	untyped map[string]any // the metadata itself, if it is a map
}

// A function that loses one of these has built new metadata. Nobody copies the
// first two by hand, so one that keeps them has edited what it was given.
var witnesses = [...]string{"uid", "managedFields", "name", "generateName", "namespace"}

// objectMetaOf returns the ObjectMeta that value embeds, or nil.
func objectMetaOf(value any) (meta *metav1.ObjectMeta) {
	if accessor, ok := value.(metav1.ObjectMetaAccessor); ok {
		meta, _ = accessor.GetObjectMeta().(*metav1.ObjectMeta)
	}
	return meta
}

// mark gives a witness to an ObjectMeta with no UID, as on CREATE. JSON does not show it.
func mark(value any) {
	if m := objectMetaOf(value); m != nil && m.UID == "" && m.ManagedFields == nil {
		m.ManagedFields = []metav1.ManagedFieldsEntry{}
	}
}

func metadataOf(value any) (m metadata, err error) {
	if meta := objectMetaOf(value); meta != nil {
		m.has = [...]bool{meta.UID != "", meta.ManagedFields != nil, meta.Name != "", meta.GenerateName != "", meta.Namespace != ""}
		m.editable, m.whole = editable{meta.Labels, meta.Annotations}, true
		return m, nil
	}
	for i, name := range witnesses {
		found := patch.Lookup(value, "metadata", name)
		m.has[i] = found != nil && !reflect.ValueOf(found).IsZero()
	}
	m.untyped, _ = patch.Lookup(value, "metadata").(map[string]any)
	if m.Labels, err = stringMap(value, "labels"); err == nil {
		m.Annotations, err = stringMap(value, "annotations")
	}
	return m, err
}

func stringMap(value any, name string) (texts map[string]string, _ error) {
	found := patch.Lookup(value, "metadata", name)
	if plain, ok := found.(map[string]string); ok || found == nil {
		return plain, nil
	}
	data, err := codec.Marshal(found)
	if err == nil {
		if err = codec.Unmarshal(data, &texts); err != nil {
			return nil, errors.Errorf("%s.%s", name, codec.NewMisfitError(err))
		}
	}
	return texts, errors.Wrapf(err, "read the %s of %T", name, value)
}

// restore puts back the keys of before that the function did not mean to delete,
// and reports whether it found that there may be any.
func (m *metadata) restore(before *metadata) (restored bool) {
	m.has[1] = m.has[1] || m.has[0] // beside a UID, a function may clear managedFields
	rebuilt := false
	for i := range witnesses {
		rebuilt = rebuilt || before.has[i] && !m.has[i]
	}
	editedInPlace := before.has[0] || before.has[1] ||
		m.untyped != nil && reflect.ValueOf(m.untyped).Pointer() == reflect.ValueOf(before.untyped).Pointer()
	merged := func(before, after map[string]string) map[string]string {
		if !rebuilt && (editedInPlace || after != nil || before == nil) {
			return after
		}
		restored = true
		return withEdits(before, nil, after)
	}
	m.Labels, m.Annotations = merged(before.Labels, m.Labels), merged(before.Annotations, m.Annotations)
	return restored
}
