package conversion

import (
	"encoding/json"
	"maps"
	"reflect"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
)

// objectMetaOf returns the ObjectMeta that value embeds, or nil.
func objectMetaOf(value any) (meta *metav1.ObjectMeta) {
	if accessor, ok := value.(metav1.ObjectMetaAccessor); ok {
		meta, _ = accessor.GetObjectMeta().(*metav1.ObjectMeta)
	}
	return meta
}

// newValue returns a value of t that has only its apiVersion, kind and metadata.
func (o *object) newValue(t *codec.Type, kind schema.GroupVersionKind, from any) (any, error) {
	value := reflect.New(t.Go).Interface()
	typeMeta, ok := value.(schema.ObjectKind)
	// Until a function has had it, from has the metadata decoded already.
	if src, dst := objectMetaOf(from), objectMetaOf(value); ok && o.hops == 0 && src != nil && dst != nil {
		typeMeta.SetGroupVersionKind(kind)
		src.DeepCopyInto(dst)
		return value, nil
	}
	return t.Decode(append(o.appendHead(make([]byte, 0, len(o.head.metadata)+256), kind), '}'))
}

// A function that leaves no identity has assigned a whole new value.
type identity struct {
	Name         string `json:"name,omitempty"`
	GenerateName string `json:"generateName,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
}

// editable is the metadata that a conversion may change, and the object's identity.
type editable struct {
	identity
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func editableOf(value any) (editable, error) {
	if meta, ok := value.(metav1.Object); ok {
		return editable{identity{meta.GetName(), meta.GetGenerateName(), meta.GetNamespace()}, maps.Clone(meta.GetLabels()), maps.Clone(meta.GetAnnotations())}, nil
	}
	var object struct {
		Metadata editable `json:"metadata"`
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		err = codec.Unmarshal(encoded, &object)
	}
	return object.Metadata, errors.Wrapf(err, "read the labels and annotations of %T", value)
}

// keepEdits does to the metadata what a function did to its view of it, which may
// lack labels or annotations altogether.
func (o *object) keepEdits(before, after editable) error {
	o.overwritten = before.identity != identity{} && after.identity == identity{}
	if maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations) {
		return nil
	}
	var current editable
	if err := codec.Unmarshal(o.metadata.Bytes(), &current); err != nil {
		return errors.Wrap(codec.NewMisfitError(err), "read its metadata")
	}
	redo := func(current, before, after map[string]string) map[string]string {
		edited := maps.Collect(maps.All(current))
		if !o.overwritten { // or it did not mean to delete them all
			for key := range before {
				delete(edited, key)
			}
		}
		maps.Copy(edited, after)
		return edited
	}
	_, err := o.metadata.Diff(&current, &editable{
		current.identity, redo(current.Labels, before.Labels, after.Labels), redo(current.Annotations, before.Annotations, after.Annotations),
	})
	return err
}
