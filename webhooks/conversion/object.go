package conversion

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/converted"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// An object is one item of a review, on its way to the desired version.
type object struct {
	item
	body   *wire.Body
	doc    patch.Document
	edited *editableChange // nil until a function changes a label or an annotation
	goForm bool            // see Link.WriteGoForm
	event  converted.Event
}

// blame returns err with the name of the object, which has this index in its review.
func (o *item) blame(err error, index int, desired string) error {
	return errors.Wrapf(err, "convert %s to %.128s", o.describe(index), desired)
}

func (o *item) describe(index int) string {
	var named struct {
		Metadata struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(o.data, &named) // an object that is cut short may still show its name
	if named.Metadata.Name == "" {
		return fmt.Sprintf("object %d (%.128s)", index, cmp.Or(o.Kind, "no kind"))
	}
	name := path.Join(named.Metadata.Namespace, named.Metadata.Name)
	return fmt.Sprintf("%.128s %.320q from %.128s", o.Kind, name, o.APIVersion)
}

// convert appends o in the desired version to out.
func (o *object) convert(
	ctx context.Context, out []byte, all versions, desired schema.GroupVersion,
) (_ []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = diag.NewPanic(value)
		}
	}()
	source := o.GroupVersionKind()
	if source.Kind == "" || source.Version == "" {
		return nil, errors.New("it is not an object with an apiVersion and a kind")
	}
	hub := all.hubOf(source)
	from := all[source]
	to := all[source.GroupKind().WithVersion(desired.Version)]
	o.event = converted.Event{
		Kind: keepIf(hub != nil, source.GroupKind()),
		From: keepIf(from != nil, source.Version),
		To:   keepIf(to != nil, desired.Version),
	}
	const unknownVersion = "the version %.64q is unknown: link it with conversion.Add"
	switch {
	case source.GroupVersion() == desired:
		return append(out, o.Raw...), nil
	case hub == nil || desired.Group != source.Group:
		return nil, errors.New("no conversion is registered for its kind in that group")
	case from == nil:
		return nil, errors.Errorf(unknownVersion, source.Version)
	case to == nil:
		return nil, errors.Errorf(unknownVersion, desired.Version)
	}

	o.doc = patch.NewDocument(o.Raw)
	o.goForm = from.goForm || to.goForm
	if err := o.travel(ctx, from, hub, to); err != nil {
		return nil, diag.Bounded(err)
	}
	return o.doc.AppendTo(out), nil
}

// carried are the members that do not come from a function's result.
var carried = []string{"apiVersion", "kind", "metadata"}

// travel takes o.doc to version to. Either end may be the hub itself.
func (o *object) travel(ctx context.Context, from, hub, to *version) (err error) {
	if err := o.body.Pin(); err != nil {
		return err
	}
	defer func() { _ = o.body.Unpin() }() // the next object's Pin reports it
	if o.tooLarge != nil {
		return errors.Wrap(o.tooLarge, "it does not fit its Go type")
	}
	arrived := o.Decoded.Value
	if arrived == nil {
		arrived, err = from.objectType.Decode(o.Raw)
		if err != nil {
			return errors.Wrap(err, "it does not fit its Go type")
		}
	}
	value, marks, err := clone.Marked(arrived, o.Raw) // a function may edit its input
	if err != nil {
		return err
	}
	value, err = o.hops(ctx, arrived, value, from, hub, to)
	if err != nil {
		return err
	}
	if err := o.edited.check(); err != nil {
		return err
	}
	edit := patch.Edit{Before: arrived, After: value, Marks: marks, GoForm: o.goForm}
	if err := o.doc.Convert(edit, carried...); err != nil {
		return err
	}
	newVersion := &metav1.TypeMeta{APIVersion: to.kind.GroupVersion().String()}
	return o.doc.Convert(patch.Edit{Before: &metav1.TypeMeta{}, After: newVersion})
}

// keepIf returns v if ok, and otherwise the zero value.
func keepIf[T any](ok bool, v T) (kept T) {
	if ok {
		return v
	}
	return kept
}
