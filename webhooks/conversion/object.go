package conversion

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/internal/patch"
)

// An object is one item of a review, on its way to the desired version.
type object struct {
	item
	overwritten bool // the last function's result lacks metadata that the object keeps
	event       Event
}

// blame returns err with the name of the object, which has this index in its review.
func (o *item) blame(err error, index int, desired string) error {
	return errors.Wrapf(err, "convert %s to %.128s", o.describe(index), desired)
}

func (o *item) describe(index int) string {
	var meta struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	if codec.Unmarshal(o.head.metadata.appendTo(nil), &meta) != nil || meta.Name == "" {
		return fmt.Sprintf("object %d (%.128s)", index, cmp.Or(o.head.kind, "no kind"))
	}
	return fmt.Sprintf("%.128s %.320q from %.128s", o.head.kind, path.Join(meta.Namespace, meta.Name), o.head.apiVersion)
}

// convert appends o in the desired version to out.
func (o *object) convert(ctx context.Context, out []byte, all kinds, desired schema.GroupVersion) (_ []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = logging.NewPanic(value)
		}
	}()
	if o.head.kind == "" || o.head.apiVersion == "" {
		return nil, errors.New("it is not an object with an apiVersion and a kind")
	}
	source := o.head.groupVersionKind()
	k, known := all[source.GroupKind()]
	from, hasFrom := k.versions[source.Version]
	to, hasTo := k.versions[desired.Version]
	o.event = Event{Kind: keepIf(known, source.GroupKind()), From: keepIf(hasFrom, source.Version), To: keepIf(hasTo, desired.Version)}
	switch {
	case source.GroupVersion() == desired:
		return append(out, o.Raw...), nil
	case !known || desired.Group != source.Group:
		return nil, errors.New("no conversion is registered for its kind in that group")
	case !hasFrom || !hasTo:
		return nil, errors.Errorf("the version %.64q is unknown: link it with conversion.Add", keepIf(!hasFrom, source.Version)+keepIf(hasFrom, desired.Version))
	}

	result, err := o.travel(ctx, from, k.hub, to)
	if err != nil {
		return nil, err
	}
	return o.appendAs(out, to, result)
}

// travel returns o's value in version to. Either end may be the hub itself.
func (o *object) travel(ctx context.Context, from, hub, to *version) (result any, err error) {
	value := o.Decoded.Value
	if value == nil {
		if value, err = from.objectType.Decode(o.Raw); err != nil {
			return nil, errors.Wrap(err, "it does not fit its Go type")
		}
	}
	if result, err = o.newValue(to, value); err != nil {
		return nil, err
	}
	switch hub {
	case from:
		return result, o.hop(ctx, to.fromHub, value, result)
	case to:
		return result, o.hop(ctx, from.toHub, value, result)
	}
	between, err := o.newValue(hub, value)
	if err == nil {
		err = o.hop(ctx, from.toHub, value, between)
	}
	if err == nil && o.overwritten {
		between, err = o.withMetadata(hub, between)
	}
	if err == nil && o.head.metadata.edited {
		result, err = o.newValue(to, nil)
	}
	if err != nil {
		return nil, err
	}
	return result, o.hop(ctx, to.fromHub, between, result)
}

func keepIf[T any](ok bool, v T) (kept T) {
	if ok {
		return v
	}
	return kept
}

// appendHead opens a JSON object with what the library carries over.
func (o *object) appendHead(out []byte, v *version) []byte {
	return o.head.metadata.appendTo(append(out, v.opening...))
}

// withMetadata returns value as a review would deliver it.
func (o *object) withMetadata(v *version, value any) (any, error) {
	whole, err := o.appendAs(nil, v, value)
	if err != nil {
		return nil, err
	}
	return v.objectType.Decode(whole)
}

// appendAs appends value with the library's apiVersion, kind and metadata.
func (o *object) appendAs(out []byte, v *version, value any) ([]byte, error) {
	out, err := patch.AppendMembers(o.appendHead(out, v), value, "apiVersion", "kind", "metadata")
	return append(out, '}'), errors.Wrap(err, "encode the result")
}
