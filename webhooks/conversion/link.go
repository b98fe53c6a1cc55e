package conversion

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Add links spokeVersion to the hub version of its kind. Hub and Spoke are
// structs, maps or unstructured.Unstructured.
//
// Add panics on a mistake, such as a second hub for one kind, or functions that
// are the wrong way round by the versions in their types' package names.
//
// # The result
//
//   - A field of the source type that the function does not copy is dropped.
//   - A field that the source type lacks stays where it is. The conversion fails if the
//     result has no such place, or has a field of that name which cannot hold the value.
//   - A value that ends up equal at the same path keeps its spelling, if the new type reads
//     that as the same value. An empty map does not stay where the new version has a list.
//   - A value that moves is written as encoding/json would write it, without nulls.
//   - A field that the target type always writes, and the source type may omit, is written
//     even if it is zero, and stays on the way back. One that both always write is left
//     as it arrived. A nil slice, map or pointer is never written.
//   - An object that is in the desired version already passes through untouched.
//
// # Metadata
//
// Before each function runs, its last argument has its apiVersion, kind and
// metadata. Its edits to labels and annotations count; all other metadata stays
// as it arrived.
//
// Overwriting the metadata, as *out = V2{Spec: spec} does, deletes no label or annotation.
// That is recognised because the name, the namespace, the UID or managedFields has gone.
// To delete a label, use delete or clear on its map. Setting the map to nil also works,
// if the type embeds metav1.ObjectMeta or is untyped.
func Add[Hub, Spoke any](h *Handler, hub schema.GroupVersionKind, spokeVersion string,
	toHub func(context.Context, *Spoke, *Hub) error, fromHub func(context.Context, *Hub, *Spoke) error,
) {
	AddTypes(h, Link{
		Hub: hub, HubType: reflect.TypeFor[Hub](),
		SpokeVersion: spokeVersion, SpokeType: reflect.TypeFor[Spoke](),
		ToHub: takingAny(toHub), FromHub: takingAny(fromHub),
	})
}

func takingAny[From, To any](fn func(context.Context, *From, *To) error) function {
	if fn == nil {
		return nil
	}
	return func(ctx context.Context, in, out any) error { return fn(ctx, in.(*From), out.(*To)) }
}

// A Link joins one version of a kind, the spoke, to the kind's hub. All but
// ToSpoke and WriteGoForm is required.
type Link struct {
	// Hub is the kind, in its hub version.
	Hub schema.GroupVersionKind
	// SpokeVersion is the other version, such as "v1beta1".
	SpokeVersion string
	// HubType and SpokeType are the Go types of the two versions, not pointers to them.
	HubType, SpokeType reflect.Type
	// ToHub gets a pointer to a SpokeType, and fills in the HubType that out points to.
	// FromHub does the opposite.
	ToHub, FromHub func(ctx context.Context, in, out any) error
	// ToSpoke, if set, converts a SpokeType straight to the type of any other spoke,
	// which out points to. By default that takes two calls, by way of the hub.
	ToSpoke func(ctx context.Context, in, out any) error

	// WriteGoForm has a conversion to or from this spoke give what controller-runtime
	// would: the result as encoding/json writes it. So "5m" becomes "5m0s", nulls are written, and a zero
	// that Go omits is dropped. The fields that the source type lacks are kept either way.
	// A hub between two spokes has no apiVersion or kind.
	// By default a value that ends up equal keeps its spelling, as with [Add].
	WriteGoForm bool
}

// AddTypes is [Add] for Go types that are known only at run time, as from a runtime.Scheme.
func AddTypes(h *Handler, l Link) {
	if err := h.add(l); err != nil {
		panic(fmt.Sprintf("conversion: Add of %s %q: %v", l.Hub.GroupKind(), l.SpokeVersion, err))
	}
}

func (h *Handler) add(l Link) error {
	if err := l.check(); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	hub := h.versions.hubOf(l.Hub)
	if hub == nil {
		hub = &version{kind: l.Hub, objectType: codec.TypeOf(l.HubType)}
	}
	if hub.kind != l.Hub || hub.objectType.Go != l.HubType {
		return errors.Errorf("the kind's hub is %s, as %s; link every version to that",
			hub.kind.Version, hub.objectType.Go)
	}
	kind := l.Hub.GroupKind()
	spoke := &version{
		kind: kind.WithVersion(l.SpokeVersion), objectType: codec.TypeOf(l.SpokeType),
		toHub: l.ToHub, fromHub: l.FromHub, toSpoke: l.ToSpoke, goForm: l.WriteGoForm,
	}
	if h.versions[spoke.kind] != nil {
		return errors.New("the version is linked already; add it once")
	}
	all := versions{kind.WithVersion(""): hub, hub.kind: hub, spoke.kind: spoke}
	maps.Copy(all, h.versions)
	h.versions = all
	return nil
}

// check finds the mistakes that a link shows by itself.
func (l Link) check() error {
	hubIsNamed := l.Hub.Group != "" && l.Hub.Version != "" && l.Hub.Kind != ""
	switch {
	case l.ToHub == nil || l.FromHub == nil:
		return errors.New("a function is nil; pass both directions")
	case !hubIsNamed || l.SpokeVersion == "" || l.SpokeVersion == l.Hub.Version:
		return errors.New("give the hub's group, version and kind, and another version for the spoke")
	case l.HubType == nil || l.SpokeType == nil:
		return errors.New("a type is nil; set HubType and SpokeType")
	case l.HubType.Kind() == reflect.Pointer || l.SpokeType.Kind() == reflect.Pointer:
		return errors.New("a function takes a pointer to a pointer; use *T in a function, and T in a Link")
	case l.isSwapped():
		return errors.Errorf("the first function must convert to the hub, %s, but it takes a %s to a %s; "+
			"swap the two functions", l.Hub.Version, l.SpokeType, l.HubType)
	}
	return nil
}

// isSwapped reports whether a type's package is named as the other type's version.
func (l Link) isSwapped() bool {
	hubPackage, _ := codec.VersionOf(l.HubType)
	spokePackage, _ := codec.VersionOf(l.SpokeType)
	return hubPackage != spokePackage && (hubPackage == l.SpokeVersion || spokePackage == l.Hub.Version)
}

// versions has each hub under the version "" too. The map never changes: Add makes a copy.
type versions map[schema.GroupVersionKind]*version

func (all versions) hubOf(kind schema.GroupVersionKind) *version {
	return all[kind.GroupKind().WithVersion("")]
}

type version struct {
	kind           schema.GroupVersionKind
	objectType     *codec.Type
	toHub, fromHub function // nil for the hub
	toSpoke        function // may be nil
	goForm         bool
}

type function = func(ctx context.Context, in, out any) error
