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
	existing, exists := c.stock.existing[c.identify(manifest, request.Namespace)]
	if !exists {
		return request, nil
	}
	var head metav1.PartialObjectMetadata
	_ = codec.Unmarshal(existing.JSON, &head) // metadata that does not fit is refused below
	lastApplied := []byte(head.Annotations[corev1.LastAppliedConfigAnnotation])
	if head.UID == "" {
		lastApplied = existing.JSON
		existing.JSON = c.created(ctx, existing, request)
		if existing.JSON == nil {
			return request, nil
		}
	}

	live, err := c.serve(ctx, existing, manifest.Kind.Version, c.options.Namespace)
	if err != nil {
		return request, errors.Wrap(err, "read the object that the cluster has")
	}
	merged, err := threeWayMerge(builtin.GoType(manifest.Kind), lastApplied, manifest.JSON, live.json())
	if err != nil {
		// The library's text may quote a Secret.
		return request, errors.New("cannot apply the manifest to the object that the cluster has: " +
			"a field is unknown, or a list item lacks its key")
	}
	request.Object = merged
	request.OldObject = live.json()
	return request, nil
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
func threeWayMerge(goType reflect.Type, lastApplied, manifest, live []byte) ([]byte, error) {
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
