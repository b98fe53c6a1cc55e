package conversion

import (
	"maps"
	"slices"

	"github.com/pkg/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// editable is the metadata that a function may change.
type editable struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// An editableChange leads from an object's metadata as it arrived to what the functions made of it.
type editableChange struct {
	arrived, now editable
}

// keepEdits does to the object what a function did to its view, which may have only some keys.
func (o *object) keepEdits(before *metadata, after editable) error {
	if maps.Equal(before.Labels, after.Labels) && maps.Equal(before.Annotations, after.Annotations) {
		return nil
	}
	if o.edited == nil {
		o.edited = &editableChange{}
		if before.whole {
			o.edited.arrived = before.editable
		} else if err := codec.Unmarshal(o.metadata(), &o.edited.arrived); err != nil {
			return errors.Wrap(codec.NewMisfitError(err), "read its metadata")
		}
		o.edited.now = o.edited.arrived
	}
	type root struct {
		Metadata editable `json:"metadata"`
	}
	was := o.edited.now
	o.edited.now = editable{
		Labels:      withEdits(was.Labels, before.Labels, after.Labels),
		Annotations: withEdits(was.Annotations, before.Annotations, after.Annotations),
	}
	return o.doc.Convert(patch.Edit{Before: &root{was}, After: &root{o.edited.now}})
}

// withEdits returns a copy of all in which after takes the place of before.
func withEdits(all, before, after map[string]string) map[string]string {
	edited := maps.Collect(maps.All(all))
	for key := range before {
		delete(edited, key)
	}
	maps.Copy(edited, after)
	return edited
}

// check refuses the labels and annotations that the API server would. Like the API
// server, it looks only at a map that changed. c may be nil.
func (c *editableChange) check() error {
	if c == nil {
		return nil
	}
	if err := checkMap("label", c.arrived.Labels, c.now.Labels, metavalidation.ValidateLabels); err != nil {
		return err
	}
	return checkMap("annotation", c.arrived.Annotations, c.now.Annotations, apivalidation.ValidateAnnotations)
}

type mapValidator func(map[string]string, *field.Path) field.ErrorList

// checkMap words the error itself, since the error from validate would quote the value.
func checkMap(what string, arrived, now map[string]string, validate mapValidator) error {
	if maps.Equal(arrived, now) {
		return nil
	}
	all := validate(now, nil)
	if len(all) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if own := validate(map[string]string{key: now[key]}, nil); len(own) > 0 {
			return errors.Errorf("the API server would refuse the %s %.320q: %s", what, key, own[0].Detail)
		}
	}
	return errors.Errorf("the API server would refuse the %ss: %s", what, all[0].Detail)
}
