package simulate

import (
	"context"
	"maps"

	"github.com/pkg/errors"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks/internal/standin"
)

// An Applied is what [Cluster.Send] would return for one manifest.
type Applied struct {
	Result *Result
	Err    error
}

// ApplyNamespaces sends the manifests of Namespaces in order, each as a dry run with [Request.Apply],
// so that a second manifest updates what the first has made. From then on, selectors and look-ups see
// those Namespaces, and the manifests among [Options.Objects], as the mutators have left them.
//
// If one manifest takes away or changes a label of an earlier one, an object may be applied on
// either side of it. Send then judges the object both ways, and returns the graver result. With over
// 32 different manifests of that sort for one Namespace, it returns an error.
//
// A Namespace that has a uid came from a cluster, so it counts as being there before any manifest.
// Call ApplyNamespaces once, before Send.
func (c *Cluster) ApplyNamespaces(ctx context.Context, user authenticationv1.UserInfo, manifests ...any) []Applied {
	a := namespaceApplier{cluster: c, set: maps.Clone(*c.namespaces.Load()), live: map[string]*liveObject{}}
	for _, s := range c.stock.byResource[namespaces] {
		existing, refusal := c.liveObjectIn(ctx, s, user)
		if existing != nil {
			a.store(existing)
		} else if refusal != nil {
			a.set[s.existing.Metadata.Name] = namespaceState{refusal: refusal}
		}
	}
	applied := make([]Applied, len(manifests))
	sources := make([]standin.Object, len(manifests))
	for i, manifest := range manifests {
		sources[i], applied[i].Err = readNamespace(manifest)
		if isStored(sources[i]) {
			a.store(fromCluster(sources[i]))
		}
	}
	for i, source := range sources {
		request := Request{Object: source.JSON, User: user, DryRun: true, Apply: true}
		switch {
		case applied[i].Err != nil:
		case isStored(source) || source.Metadata.Name == "":
			applied[i].Result, applied[i].Err = c.Send(ctx, request)
		default:
			applied[i].Result, applied[i].Err = a.apply(ctx, request, source)
			if unchanged, _ := c.settleIncoming(ctx, request); unchanged != nil {
				applied[i] = Applied{Result: unchanged}
			}
		}
	}
	c.namespaces.Store(&a.set)
	c.lookups.Forget(namespaces)
	return applied
}

func readNamespace(manifest any) (standin.Object, error) {
	source, err := standin.Read(manifest)
	if err == nil && source.Kind != corev1.SchemeGroupVersion.WithKind("Namespace") {
		return standin.Object{}, errors.Errorf("want a Namespace, got a %.128s", source.Kind.Kind)
	}
	return source, err
}

// A namespaceApplier has the Namespaces as they are between two manifests.
type namespaceApplier struct {
	cluster *Cluster
	set     namespaceSet
	live    map[string]*liveObject
}

func (a namespaceApplier) store(namespace *liveObject) {
	a.live[namespace.Metadata.Name] = namespace
	decoded := decodeNamespace(namespace.Object)
	a.set[namespace.Metadata.Name] = namespaceState{given: decoded, existing: decoded}
}

// apply lets a denied manifest take effect too, so that the objects in its namespace are judged
// as they will be once it is mended. A manifest that the API server would refuse takes none.
func (a namespaceApplier) apply(ctx context.Context, request Request, manifest standin.Object) (*Result, error) {
	name := manifest.Metadata.Name
	r, err := a.cluster.begin(ctx, request, a.live[name])
	if err != nil {
		return nil, err
	}
	result, err := r.finish()
	if r.refusal != nil {
		if a.live[name] == nil {
			a.set[name] = namespaceState{refusal: r.refusal}
		}
		return result, err
	}
	after := &liveObject{Object: manifest, lastApplied: manifest.JSON}
	after.JSON = r.object.json()
	a.live[name] = after
	a.set[name] = a.set[name].after(decodeNamespace(after.Object))
	return result, err
}
