package conversion

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// hops takes in, a copy of arrived, to version to, in one call of the user's functions or two.
func (o *object) hops(ctx context.Context, arrived, in any, from, hub, to *version) (any, error) {
	switch {
	case from == hub:
		return o.hop(ctx, to.fromHub, arrived, in, to, false)
	case to == hub:
		return o.hop(ctx, from.toHub, arrived, in, to, false)
	case from.toSpoke != nil:
		return o.hop(ctx, from.toSpoke, arrived, in, to, false)
	}
	atHub, err := o.hop(ctx, from.toHub, arrived, in, hub, true)
	if err != nil {
		return nil, err
	}
	return o.hop(ctx, to.fromHub, arrived, atHub, to, false)
}

// hop runs one of the user's functions on in, keeps its edits to labels and annotations,
// and returns its result in version v. passedOn says that another function gets that.
func (o *object) hop(ctx context.Context, fn function, arrived, in any, v *version, passedOn bool) (any, error) {
	out, err := o.newValue(v, arrived)
	if err != nil {
		return nil, err
	}
	if typeMeta, ok := out.(schema.ObjectKind); ok && passedOn && o.goForm {
		// controller-runtime's hub has no apiVersion or kind, and a function may store the hub in an annotation.
		typeMeta.SetGroupVersionKind(schema.GroupVersionKind{})
	}
	addWitness(in)
	addWitness(out)
	before, err := metadataOf(out)
	if err != nil {
		return nil, err
	}
	before.Labels = maps.Clone(before.Labels)
	before.Annotations = maps.Clone(before.Annotations)
	if err := o.call(ctx, fn, in, out); err != nil {
		return nil, err
	}
	after, err := metadataOf(out)
	if err != nil {
		return nil, err
	}
	restored := after.restore(&before)
	if err := o.keepEdits(&before, after.editable); err != nil {
		return nil, err
	}
	if !restored || !passedOn {
		return out, nil
	}
	// The next function has to see the labels and annotations that out has lost.
	whole := patch.NewDocument(o.onlyMetadata(v))
	if err := whole.Convert(patch.Edit{Before: &struct{}{}, After: out}, carried...); err != nil {
		return nil, err
	}
	return v.objectType.Decode(whole.Bytes())
}

// call runs fn, during which the review may lose its turn.
func (o *object) call(ctx context.Context, fn function, in, out any) error {
	if err := o.body.Unpin(); err != nil {
		return err
	}
	if err := fn(ctx, in, out); err != nil {
		return err
	}
	return o.body.Pin()
}

// newValue returns a value of v that has only its apiVersion, kind and metadata.
func (o *object) newValue(v *version, arrived any) (any, error) {
	value := v.objectType.New()
	typeMeta, hasTypeMeta := value.(schema.ObjectKind)
	src, dst := objectMetaOf(arrived), objectMetaOf(value)
	canCopy := hasTypeMeta && src != nil && dst != nil && o.edited == nil
	if canCopy {
		typeMeta.SetGroupVersionKind(v.kind)
		// managedFields are shared: they are most of the metadata, and not for editing.
		rest := *src
		rest.ManagedFields = nil
		rest.DeepCopyInto(dst)
		dst.ManagedFields = slices.Clip(src.ManagedFields)
		return value, nil
	}
	value, err := v.objectType.Decode(o.onlyMetadata(v))
	return value, errors.Wrapf(err, "its metadata does not fit %s", v.objectType.Go)
}

func (o *object) onlyMetadata(v *version) []byte {
	apiVersion := codec.AppendString(nil, v.kind.GroupVersion().String())
	kind := codec.AppendString(nil, v.kind.Kind)
	return fmt.Appendf(nil, `{"apiVersion":%s,"kind":%s,"metadata":%s}`, apiVersion, kind, o.metadata())
}

func (o *object) metadata() []byte {
	for name, value := range codec.Members(o.doc.Bytes()) {
		if string(name) == "metadata" && value.Kind() == '{' {
			return value
		}
	}
	return []byte("{}")
}
