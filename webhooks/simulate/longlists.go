package simulate

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxMergedItems bounds a list that kubectl merges item by item, which takes quadratic time.
const maxMergedItems = 1000

// checkListLengths takes a nil goType for a custom resource, whose lists are replaced as a whole.
func checkListLengths(goType reflect.Type, objects ...[]byte) error {
	for _, object := range objects {
		if goType == nil || bytes.Count(object, []byte(",")) < maxMergedItems {
			continue
		}
		u, err := decodeUntyped(object)
		if err != nil {
			continue // the merge reports it
		}
		if path := longListIn(u.Object, strategicpatch.PatchMetaFromStruct{T: goType}, nil); path != nil {
			return errors.Errorf("cannot apply the manifest to the object that the cluster has: "+
				"%.256s has over %d items, which take too long to merge", path, maxMergedItems)
		}
	}
	return nil
}

// longListIn returns nil if there is none. It passes over a field that the Go type lacks.
func longListIn(value any, schema strategicpatch.LookupPatchMeta, at *field.Path) *field.Path {
	members, _ := value.(map[string]any)
	for name, member := range members {
		var found *field.Path
		if items, isList := member.([]any); isList {
			ofItems, merging, err := schema.LookupPatchMetadataForSlice(name)
			if err == nil && slices.Contains(merging.GetPatchStrategies(), "merge") {
				found = longListAmong(items, ofItems, at.Child(name))
			}
		} else if ofMember, _, err := schema.LookupPatchMetadataForStruct(name); err == nil {
			found = longListIn(member, ofMember, at.Child(name))
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func longListAmong(items []any, schema strategicpatch.LookupPatchMeta, at *field.Path) *field.Path {
	if len(items) > maxMergedItems {
		return at
	}
	for i, item := range items {
		if found := longListIn(item, schema, at.Index(i)); found != nil {
			return found
		}
	}
	return nil
}
