package controllerruntime

import (
	"cmp"
	"context"
	stderrors "errors"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

// Convert links every Hub and Convertible of the scheme. Serve h at /convert. A result
// is what controller-runtime's would be, with the fields that the Go types lack.
//
// It links all that it can, and returns an error for each kind whose conversion is
// only partly written: one with no Hub or several, or with a version that is
// neither. A kind of which the scheme has one version needs no conversion.
func Convert(h *conversion.Handler, scheme *runtime.Scheme) (err error) {
	if h == nil || scheme == nil {
		return errors.New("link the conversions: an argument is nil; pass a Handler and a scheme")
	}
	for _, kind := range versionedKindsOf(scheme) {
		err = stderrors.Join(err, kind.linkHub(h))
	}
	return err
}

// A versionedKind is a kind of which a scheme has several versions.
type versionedKind struct {
	schema.GroupKind
	versions []subject
}

// versionedKindsOf returns the kinds, and the versions of each, in the order of their names.
func versionedKindsOf(scheme *runtime.Scheme) (kinds []versionedKind) {
	byKind := map[schema.GroupKind][]subject{}
	for kind, goType := range scheme.AllKnownTypes() {
		if kind.Version != runtime.APIVersionInternal {
			byKind[kind.GroupKind()] = append(byKind[kind.GroupKind()], subject{kind, goType})
		}
	}
	for kind, versions := range byKind {
		if len(versions) > 1 {
			slices.SortFunc(versions, func(a, b subject) int { return cmp.Compare(a.kind.Version, b.kind.Version) })
			kinds = append(kinds, versionedKind{kind, versions})
		}
	}
	slices.SortFunc(kinds, func(a, b versionedKind) int { return cmp.Compare(a.String(), b.String()) })
	return kinds
}

// linkHub links the kind's Convertibles to its Hub. It does nothing if the kind has neither.
func (k versionedKind) linkHub(h *conversion.Handler) error {
	var hubs, spokes, others []subject
	for _, v := range k.versions {
		switch reflect.New(v.goType).Interface().(type) {
		case ctrlconversion.Hub:
			hubs = append(hubs, v)
		case ctrlconversion.Convertible:
			spokes = append(spokes, v)
		default:
			others = append(others, v)
		}
	}
	switch {
	case len(others) == len(k.versions):
		return nil
	case len(hubs) != 1:
		return errors.Errorf("link the versions of %s: the scheme has %d hubs for it: "+
			"give one version a Hub method, and add that version to the scheme", k.GroupKind, len(hubs))
	}
	err := k.link(h, hubs[0], spokes, conversion.Link{ToHub: convertToHub, FromHub: convertFromHub})
	for _, other := range others {
		const lacksMethods = "link the versions of %s: %s cannot be converted: " +
			"give it ConvertTo and ConvertFrom methods"
		err = stderrors.Join(err, errors.Errorf(lacksMethods, k.GroupKind, other.kind.Version))
	}
	return err
}

// link joins each spoke to the hub, with the functions of l.
func (k versionedKind) link(h *conversion.Handler, hub subject, spokes []subject, l conversion.Link) (err error) {
	l.Hub = hub.kind
	l.HubType = hub.goType
	l.WriteGoForm = true
	for _, spoke := range spokes {
		l.SpokeVersion = spoke.kind.Version
		l.SpokeType = spoke.goType
		err = stderrors.Join(err, mistakeIn(func() { conversion.AddTypes(h, l) }))
	}
	return errors.Wrapf(err, "link the versions of %s", k.GroupKind)
}

func convertToHub(_ context.Context, spoke, hub any) error {
	return spoke.(ctrlconversion.Convertible).ConvertTo(hub.(ctrlconversion.Hub))
}

func convertFromHub(_ context.Context, hub, spoke any) error {
	return spoke.(ctrlconversion.Convertible).ConvertFrom(hub.(ctrlconversion.Hub))
}
