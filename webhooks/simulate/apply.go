package simulate

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"reflect"

	"github.com/pkg/errors"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// A liveObject is one that the cluster has, and that a manifest is applied to.
type liveObject struct {
	standin.Object
	// lastApplied is the manifest that was applied last. It is empty if there was none.
	lastApplied []byte
	// isAmbiguous says that it comes from the last of several manifests that differ.
	isAmbiguous bool
}

// isStored tells an object that came from a cluster from a manifest.
func isStored(o standin.Object) bool { return o.Metadata.UID != "" }

func fromCluster(stored standin.Object) *liveObject {
	lastApplied := annotationsOf(stored.JSON)[corev1.LastAppliedConfigAnnotation]
	return &liveObject{Object: stored, lastApplied: []byte(lastApplied)}
}

func annotationsOf(object []byte) map[string]string {
	var head metav1.PartialObjectMetadata
	_ = codec.Unmarshal(object, &head) // reading the whole object refuses metadata that does not fit
	return head.Annotations
}

// updatedBy returns the object that request is to be applied to, or nil if there is none.
func (c *Cluster) updatedBy(ctx context.Context, request Request) *liveObject {
	if !request.Apply || request.OldObject != nil || len(c.options.Objects) == 0 {
		return nil
	}
	manifest, err := standin.Read(request.Object)
	if err != nil {
		return nil // the creation reports it
	}
	id := c.identify(manifest, cmp.Or(request.Namespace, c.options.Namespace))
	s := c.stock.slots[id]
	live, _ := c.liveObjectIn(ctx, s, request.User) // what was refused does not exist
	if live != nil {
		live.isAmbiguous = s.existingIsAmbiguous
	}
	return live
}

// liveObjectIn returns the existing object of s. An earlier manifest gets its defaults and the
// mutators' edits. The result is nil if there is none, or with the error for which it would be refused.
func (c *Cluster) liveObjectIn(ctx context.Context, s *slot, creator authenticationv1.UserInfo) (*liveObject, error) {
	switch {
	case s == nil || s.existing == nil:
		return nil, nil
	case s.isStored():
		return fromCluster(*s.existing), nil
	}
	r, err := c.begin(ctx, Request{Object: s.existing.JSON, User: creator, DryRun: true, Apply: true}, nil)
	if err != nil {
		return nil, err
	}
	if existing := r.namespaceState.existing; existing != nil { // it was created before any manifest changed that
		r.namespaceState = namespaceState{given: existing}
	}
	err = r.admit()
	if err := cmp.Or(err, r.refusal); err != nil {
		return nil, err
	}
	created := &liveObject{Object: *s.existing, lastApplied: s.existing.JSON}
	created.JSON = r.object.json()
	return created, nil
}

var errAmbiguous = errors.New("cannot tell what the manifest updates, as it has several earlier ones that differ: " + oneCluster)

// asApplied returns the objects of the request that kubectl apply makes for manifest. live may be nil.
func (c *Cluster) asApplied(ctx context.Context, manifest any, live *liveObject) (object, old any, unappliable error) {
	source, err := standin.Read(manifest)
	switch {
	case err != nil:
		return manifest, nil, nil //nolint:nilerr // the creation reports it
	case live == nil:
		return withoutNulls(source).JSON, nil, nil
	case live.isAmbiguous:
		return source.JSON, live.JSON, errAmbiguous
	}
	return c.apply(ctx, source, live)
}

// withoutNulls returns the object that kubectl apply creates from manifest. The API server
// would take a null for a zero value, so that "cpu:" with nothing after it set a limit of 0.
func withoutNulls(manifest standin.Object) standin.Object {
	if !bytes.Contains(manifest.JSON, []byte("null")) {
		return manifest
	}
	u, err := decodeUntyped(manifest.JSON)
	if err != nil {
		return manifest // the creation reports it
	}
	// kubectl has rewritten the annotations by then, with "" for null.
	if annotations := u.GetAnnotations(); len(annotations) > 0 {
		u.SetAnnotations(annotations)
	}
	deleteNulls(u.Object)
	manifest.JSON = encode(u)
	return manifest
}

// deleteNulls deletes the members that are null, at any depth. The items of a list stay.
func deleteNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if member == nil {
				delete(value, name)
			}
			deleteNulls(member)
		}
	case []any:
		for _, item := range value {
			deleteNulls(item)
		}
	}
}

// The merging library's own errors may quote a Secret.
var errCannotMerge = errors.New("cannot apply the manifest to the object that the cluster has: " +
	"a list item lacks its key, or the last manifest has a field that is unknown or of the wrong type")

// apply returns live after and before kubectl applies manifest to it. With an error, it returns the two as they are.
func (c *Cluster) apply(
	ctx context.Context, manifest standin.Object, live *liveObject,
) (after, before []byte, err error) {
	// Only the manifest is held to this program's fields: the cluster may know more.
	if _, err := c.read(withoutNulls(manifest), c.options.AllowUnknownFields); err != nil {
		return manifest.JSON, live.JSON, refused(err)
	}
	served, err := c.serve(ctx, live.Object, manifest.Kind.Version)
	if err != nil {
		return manifest.JSON, live.JSON, errors.Wrap(err, "read the object that the cluster has")
	}
	// kubectl adds an annotation to every manifest. So it never removes the map as a whole, and has "" for null.
	annotations := map[string]string{}
	maps.Copy(annotations, annotationsOf(manifest.JSON))
	rewritten := encode(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	wanted, _ := jsonpatch.MergePatch(manifest.JSON, rewritten) // both are objects
	goType := builtin.GoType(manifest.Kind)
	if err := checkListLengths(goType, live.lastApplied, wanted, served.json()); err != nil {
		return manifest.JSON, live.JSON, err
	}
	merged, err := threeWayMerge(goType, live.lastApplied, wanted, served.json())
	if err != nil {
		return manifest.JSON, live.JSON, errCannotMerge
	}
	return merged, served.json(), nil
}

// threeWayMerge gives live the fields of manifest, and takes away those that only lastApplied
// has. The Go type, which a custom resource lacks, says how lists merge.
func threeWayMerge(goType reflect.Type, lastApplied, manifest, live []byte) (merged []byte, err error) {
	defer func() {
		if recover() != nil { // as the library does for some list keys of the wrong type
			err = errors.New("the merge panicked")
		}
	}()
	if goType == nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied, manifest, live)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(live, patch)
	}
	lists := strategicpatch.PatchMetaFromStruct{T: goType}
	patch, err := strategicpatch.CreateThreeWayMergePatch(lastApplied, manifest, live, lists, true)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(live, patch, lists)
}
