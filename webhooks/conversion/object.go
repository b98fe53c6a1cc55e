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
	raw         []byte
	head        head
	metadata    patch.Document // head.metadata, with the functions' edits
	hops        int
	overwritten bool // the last function replaced its value, metadata and all
	event       Event
}

func (o *object) describe(index int) string {
	var meta struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	if codec.Unmarshal(o.head.metadata, &meta) != nil || meta.Name == "" {
		return fmt.Sprintf("object %d (%.128s)", index, cmp.Or(o.head.kind, "no kind"))
	}
	return fmt.Sprintf("%.128s %.320q from %.128s", o.head.kind, path.Join(meta.Namespace, meta.Name), o.head.apiVersion)
}

// convert appends o in the desired version to out.
func (h *Handler) convert(ctx context.Context, out []byte, o *object, desired schema.GroupVersion) (_ []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = logging.NewPanic(value)
		}
	}()
	if o.head = readHead(o.raw); o.head.kind == "" || o.head.apiVersion == "" {
		return nil, errors.New("it is not an object with an apiVersion and a kind")
	}
	source := o.head.groupVersionKind()
	h.mu.RLock()
	k, known := h.kinds[source.GroupKind()]
	h.mu.RUnlock()
	from, hasFrom := k.versions[source.Version]
	to, hasTo := k.versions[desired.Version]
	o.event = Event{Kind: keepIf(known, source.GroupKind()), From: keepIf(hasFrom, source.Version), To: keepIf(hasTo, desired.Version)}
	switch {
	case source.GroupVersion() == desired:
		return append(out, o.raw...), nil
	case !known || desired.Group != source.Group:
		return nil, errors.New("no conversion is registered for its kind in that group")
	case !hasFrom || !hasTo:
		return nil, errors.Errorf("the version %.64q is unknown: link it with conversion.Add", keepIf(!hasFrom, source.Version)+keepIf(hasFrom, desired.Version))
	}

	if len(o.head.metadata) == 0 {
		o.head.metadata = []byte("{}")
	}
	o.metadata = patch.NewDocument(o.head.metadata)
	value, err := from.objectType.Decode(o.raw)
	if err != nil {
		return nil, errors.Wrap(err, "it does not fit its Go type")
	}
	if from.toHub != nil {
		hub := source.GroupKind().WithVersion(k.hubVersion)
		hubType := k.versions[k.hubVersion].objectType
		if value, err = o.hop(ctx, from.toHub, value, hubType, hub); err == nil && o.overwritten && to.fromHub != nil {
			value, err = o.withMetadata(value, hubType, hub)
		}
	}
	if err == nil && to.fromHub != nil {
		value, err = o.hop(ctx, to.fromHub, value, to.objectType, desired.WithKind(source.Kind))
	}
	if err != nil {
		return nil, err
	}
	return o.appendAs(out, value, desired.WithKind(source.Kind))
}

func keepIf[T any](ok bool, v T) (kept T) {
	if ok {
		return v
	}
	return kept
}

// appendHead opens a JSON object with what the library carries over.
func (o *object) appendHead(out []byte, kind schema.GroupVersionKind) []byte {
	out = codec.AppendString(append(out, `{"apiVersion":`...), kind.GroupVersion().String())
	out = codec.AppendString(append(out, `,"kind":`...), kind.Kind)
	return append(append(out, `,"metadata":`...), o.metadata.Bytes()...)
}

// hop runs one of the user's functions.
func (o *object) hop(ctx context.Context, fn func(context.Context, any, any) error, from any, toType *codec.Type, kind schema.GroupVersionKind) (any, error) {
	to, err := o.newValue(toType, kind, from)
	o.hops++
	if err != nil {
		return nil, errors.Wrapf(err, "its metadata does not fit %s", toType.Go)
	}
	before, err := editableOf(to)
	if err == nil {
		err = fn(ctx, from, to)
	}
	if err != nil {
		return nil, err
	}
	after, err := editableOf(to)
	if err != nil {
		return nil, err
	}
	return to, o.keepEdits(before, after)
}

// withMetadata returns value as a review would deliver it.
func (o *object) withMetadata(value any, t *codec.Type, kind schema.GroupVersionKind) (any, error) {
	whole, err := o.appendAs(nil, value, kind)
	if err != nil {
		return nil, err
	}
	return t.Decode(whole)
}

// appendAs appends value with the library's apiVersion, kind and metadata.
func (o *object) appendAs(out []byte, value any, kind schema.GroupVersionKind) ([]byte, error) {
	out, err := patch.AppendMembers(o.appendHead(out, kind), value, "apiVersion", "kind", "metadata")
	return append(out, '}'), errors.Wrap(err, "encode the result")
}
