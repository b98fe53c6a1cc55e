package simulate

import (
	"context"
	"reflect"

	"github.com/pkg/errors"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// asApplied returns the request that kubectl apply makes of a manifest: an update if the
// cluster has an object of that name, or else the creation that it was.
func (c *Cluster) asApplied(ctx context.Context, request Request) (Request, error) {
	manifest, err := standin.Read(request.Object)
	if err != nil {
		return request, nil //nolint:nilerr // the creation reports it
	}
	s := c.stock.slots[c.identify(manifest, request.Namespace)]
	if s == nil || s.existing == nil {
		return request, nil
	}
	existing, lastApplied := *s.existing, s.existing.JSON
	if s.isStored() {
		lastApplied = lastAppliedTo(existing)
	} else {
		existing.JSON = c.created(ctx, existing, request)
		if existing.JSON == nil {
			return request, nil
		}
	}
	request.Object, request.OldObject, err = c.apply(ctx, manifest, existing, lastApplied)
	return request, err
}

func annotationsOf(object []byte) map[string]string {
	var head metav1.PartialObjectMetadata
	_ = codec.Unmarshal(object, &head) // reading the whole object refuses metadata that does not fit
	return head.Annotations
}

func lastAppliedTo(stored standin.Object) []byte {
	return []byte(annotationsOf(stored.JSON)[corev1.LastAppliedConfigAnnotation])
}

// apply returns existing after and before manifest is applied to it. With an error, it returns the two as they are.
func (c *Cluster) apply(ctx context.Context, manifest, existing standin.Object, lastApplied []byte) (after, before []byte, err error) {
	// Only the manifest is held to this program's fields: the cluster may know more.
	if _, err := c.read(manifest, c.options.AllowUnknownFields); err != nil {
		return manifest.JSON, existing.JSON, refused(err)
	}
	live, err := c.serve(ctx, existing, manifest.Kind.Version, c.options.Namespace)
	if err != nil {
		return manifest.JSON, existing.JSON, errors.Wrap(err, "read the object that the cluster has")
	}
	wanted := manifest.JSON
	if len(annotationsOf(live.json())) > 0 {
		// kubectl adds an annotation to every manifest, so it never removes the map as a whole.
		wanted, _ = jsonpatch.MergePatch(wanted, []byte(`{"metadata":{"annotations":{}}}`)) // both are objects
	}
	merged, err := threeWayMerge(builtin.GoType(manifest.Kind), lastApplied, wanted, live.json())
	if err != nil {
		// The library's text may quote a Secret.
		return manifest.JSON, existing.JSON, errors.New("cannot apply the manifest to the object that the cluster has: " +
			"a list item lacks its key, or the last manifest has a field that is unknown or of the wrong type")
	}
	return merged, live.json(), nil
}

// created returns what an earlier manifest has become in the cluster, with its defaults and the
// mutators' edits. It returns nil for a manifest that the API server itself would have refused.
func (c *Cluster) created(ctx context.Context, manifest standin.Object, by Request) []byte {
	r, err := c.begin(ctx, Request{Object: manifest.JSON, Namespace: c.options.Namespace, User: by.User, DryRun: true})
	if err != nil || r.admit() != nil || r.refusal != nil {
		return nil
	}
	return r.object.json()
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
