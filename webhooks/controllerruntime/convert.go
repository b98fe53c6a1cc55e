package controllerruntime

import (
	"cmp"
	"context"
	stderrors "errors"
	"maps"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

// Convert links every Hub and Convertible of the scheme. Serve h at /convert.
//
// It links all that it can, and returns an error for each kind whose conversion is
// only partly written: one with no Hub or several, or with a version that is
// neither. A kind of which the scheme has one version needs no conversion.
func Convert(h *conversion.Handler, scheme *runtime.Scheme) (err error) {
	if h == nil || scheme == nil {
		return errors.New("link the conversions: an argument is nil; pass a Handler and a scheme")
	}
	kinds := map[schema.GroupKind][]subject{}
	for kind, goType := range scheme.AllKnownTypes() {
		if kind.Version != runtime.APIVersionInternal {
			kinds[kind.GroupKind()] = append(kinds[kind.GroupKind()], subject{kind, goType})
		}
	}
	byName := func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }
	for _, kind := range slices.SortedFunc(maps.Keys(kinds), byName) {
		unlinked := linkVersions(h, kinds[kind])
		err = stderrors.Join(err, errors.Wrapf(unlinked, "link the versions of %s", kind))
	}
	return err
}

func linkVersions(h *conversion.Handler, versions []subject) (err error) {
	var hubs, spokes, others []subject
	slices.SortFunc(versions, func(a, b subject) int { return cmp.Compare(a.kind.Version, b.kind.Version) })
	for _, v := range versions {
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
	case len(versions) == 1 || len(others) == len(versions):
		return nil
	case len(hubs) != 1:
		return errors.Errorf("the scheme has %d hubs for it: "+
			"give one version a Hub method, and add that version to the scheme", len(hubs))
	}
	for _, spoke := range spokes {
		err = stderrors.Join(err, link(h, hubs[0], spoke))
	}
	for _, other := range others {
		const lacksMethods = "%s cannot be converted: give it ConvertTo and ConvertFrom methods"
		err = stderrors.Join(err, errors.Errorf(lacksMethods, other.kind.Version))
	}
	return err
}

func link(h *conversion.Handler, hub, spoke subject) error {
	return mistakeIn(func() {
		conversion.AddTypes(h, conversion.Link{
			Hub: hub.kind, HubType: hub.goType,
			SpokeVersion: spoke.kind.Version, SpokeType: spoke.goType,
			ToHub: convertToHub, FromHub: convertFromHub,
		})
	})
}

func convertToHub(_ context.Context, spoke, hub any) error {
	return spoke.(ctrlconversion.Convertible).ConvertTo(hub.(ctrlconversion.Hub))
}

func convertFromHub(_ context.Context, hub, spoke any) error {
	return spoke.(ctrlconversion.Convertible).ConvertFrom(hub.(ctrlconversion.Hub))
}
