// Package conversion serves the conversion webhook of custom resources.
//
// Each kind has one hub version. [Add] links another version to it with two plain
// functions, and the [Handler] then converts between any two versions of the kind.
package conversion

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/bridge"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A Handler answers ConversionReviews, v1 and v1beta1, for any number of kinds.
// The zero value is ready. Set its fields before it serves; [Add] is safe at any time.
type Handler struct {
	// Logger never gets an object. Nil means [logrus.StandardLogger].
	Logger logrus.FieldLogger
	// MaxBodyBytes limits the size of a review. Zero means 32 MiB.
	MaxBodyBytes int64
	// MaxBytesInFlight limits the total size of the reviews over 256 KiB that run
	// at once; further ones wait their turn. Zero means 16 MiB.
	MaxBytesInFlight int64

	mu        sync.RWMutex
	versions  versions
	observers []func(Event)

	intake     wire.Intake
	failureLog diag.Throttle
}

// Add links spokeVersion to the hub version of its kind. Hub and Spoke are
// structs, maps or unstructured.Unstructured. A field that neither has stays where
// it is, and the conversion fails if the result has no such place. A value that
// ends up equal at the same path keeps its spelling.
//
// Before each function runs, its last argument has its apiVersion, kind and
// metadata. Its edits to labels and annotations count; all other metadata stays
// as it arrived.
//
// Add panics on a mistake, such as a second hub for one kind, or functions that
// are the wrong way round by the versions in their types' package names.
func Add[Hub, Spoke any](h *Handler, hub schema.GroupVersionKind, spokeVersion string,
	toHub func(context.Context, *Spoke, *Hub) error, fromHub func(context.Context, *Hub, *Spoke) error,
) {
	mistake := func(format string, args ...any) string {
		return fmt.Sprintf("conversion: Add of %s %q: ", hub.GroupKind(), spokeVersion) + fmt.Sprintf(format, args...)
	}
	if toHub == nil || fromHub == nil {
		panic(mistake("a function is nil; pass both directions"))
	}
	up, down := bridge.ConversionOf(toHub), bridge.ConversionOf(fromHub)
	hubType, spokeType := codec.TypeOf(up.To), codec.TypeOf(up.From)
	hubShows, _ := codec.VersionOf(hubType.Go)
	spokeShows, _ := codec.VersionOf(spokeType.Go)
	switch {
	case hub.Group == "" || hub.Version == "" || hub.Kind == "" || spokeVersion == "" || spokeVersion == hub.Version:
		panic(mistake("give the hub's group, version and kind, and another version for the spoke"))
	case hubType.Go.Kind() == reflect.Pointer || spokeType.Go.Kind() == reflect.Pointer:
		panic(mistake("a function takes a pointer to a pointer; use *T"))
	case hubShows != spokeShows && (hubShows == spokeVersion || spokeShows == hub.Version):
		panic(mistake("the first function must convert to the hub, %s, but it takes a %s to a %s; swap the two functions", hub.Version, spokeType.Go, hubType.Go))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	center := cmp.Or(h.versions.hubOf(hub), &version{kind: hub, objectType: hubType})
	spoke := &version{hub.GroupKind().WithVersion(spokeVersion), spokeType, up.Call, down.Call}
	if had := center.objectType.Go; center.kind != hub || had != hubType.Go {
		panic(mistake("the kind's hub is %s, as %s; link every version to that", center.kind.Version, had))
	}
	if h.versions[spoke.kind] != nil {
		panic(mistake("the version is linked already; add it once"))
	}
	all := versions{hub.GroupKind().WithVersion(""): center, hub: center, spoke.kind: spoke}
	maps.Copy(all, h.versions)
	h.versions = all
}

// versions has each hub under the version "" too. It never changes: Add makes a copy.
type versions map[schema.GroupVersionKind]*version

func (all versions) hubOf(kind schema.GroupVersionKind) *version {
	return all[kind.GroupKind().WithVersion("")]
}

type version struct {
	kind           schema.GroupVersionKind
	objectType     *codec.Type
	toHub, fromHub function // nil for the hub
}

type function func(ctx context.Context, from, to any) error

// An Event is one object's conversion, or a review that failed before any.
type Event struct {
	// Kind, From and To hold only what [Add] was given, and are empty otherwise.
	Kind     schema.GroupKind
	From, To string
	// Err is nil for a success.
	Err error
}

// Observe has observe told of every conversion, while the review waits.
func (h *Handler) Observe(observe func(Event)) {
	if observe == nil {
		panic("conversion: Observe: the observer is nil; pass a function")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.observers = append(h.observers, observe)
}

func (h *Handler) newReview(body *wire.Body) *review {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return &review{body: body, known: h.versions, observers: h.observers}
}
