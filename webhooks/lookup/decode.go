package lookup

import (
	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// needsOnlyMetadata reports whether the declaration's type has no place for the rest of an object.
func (d *declaration) needsOnlyMetadata() bool {
	fields := d.objectType.PlainFields
	for name := range fields {
		if name != "metadata" && name != "kind" && name != "apiVersion" {
			return false
		}
	}
	return fields != nil
}

// decode reads a stored object. One that does not fit is no error: whoever can
// store it could then make every review fail.
func (d *declaration) decode(object []byte) (entry, error) {
	var id struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}
	if err := codec.Unmarshal(object, &id); err != nil {
		return entry{}, errors.Wrap(codec.NewMisfitError(err), "read an object's name")
	}
	t := d.objectType
	if !t.Identity.Admits(d.resource.GroupVersion().WithKind(id.Kind)) {
		return entry{}, mistake{errors.Errorf("they are of the kind %.64s, and would pass as an empty %s: use their type",
			id.Kind, t.Go)}
	}

	e := entry{key: key{id.Metadata.Namespace, id.Metadata.Name}}
	limit := codec.MaxDecoded(d.wh.MaxDecodedBytes)
	var misfit error
	if t.Bound(object) > limit {
		_, misfit = t.Size(object, limit)
	}
	if misfit == nil {
		e.value, misfit = t.Decode(object)
	}
	if misfit != nil {
		fields := logrus.Fields{
			"resource":  d.resource.Resource,
			"namespace": e.namespace,
			"name":      e.name,
			"cause":     misfit.Error(),
		}
		diag.Logger(d.wh.Logger).WithFields(fields).Warn("a look-up reads an object without what does not fit its type")
		e.value = t.Salvage(object, limit)
	}
	return e, nil
}
