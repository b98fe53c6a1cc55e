package simulate

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/custom"
)

// A kind is what discovery would say of one.
type kind struct {
	resource   string
	namespaced bool
	source     source
	crd        *custom.Definition // for fromCRD
}

// A source is where the knowledge of a kind comes from.
type source int

const (
	fromPlural source = iota // a guess
	fromRoute                // the name of a handler's type, which says nothing of the scope
	fromMapper
	fromLibraries
	fromCRD
)

func (k kind) isCertain() bool { return k.source >= fromMapper }

type kinds struct {
	known  map[schema.GroupKind]kind
	mapper meta.RESTMapper // may be nil
	// named holds the resources that a kind is known to have.
	named map[schema.GroupResource]kind
}

func kindsOf(wh *webhooks.WebHook, o Options) (*kinds, error) {
	all := &kinds{known: map[schema.GroupKind]kind{}, mapper: o.Mapper, named: map[schema.GroupResource]kind{}}
	for _, typed := range mounts.Of(wh).TypedRoutes() {
		all.addRoute(typed.Resource, typed.Go.Name())
	}
	for _, path := range wh.Paths() {
		for _, route := range path.Routes {
			if _, known := all.known[route.Kind]; !known && route.Kind.Kind != "" {
				all.add(route.Kind, all.find(route.Kind))
			}
		}
	}
	for id, r := range builtin.Resources() {
		all.add(id, kind{resource: r.Name, namespaced: r.Namespaced, source: fromLibraries})
	}
	for _, object := range o.CRDs {
		crd, err := custom.Read(object)
		if err != nil {
			return nil, err
		}
		all.add(crd.Kind, kind{resource: crd.Resource, namespaced: crd.Namespaced, source: fromCRD, crd: crd})
	}
	return all, nil
}

func (all *kinds) add(id schema.GroupKind, k kind) {
	all.known[id] = k
	// A handler's type may be a view with any name, so only its plural shows whose the resource is.
	if k.isCertain() || k.resource == standin.Plural(id.Kind) {
		all.named[schema.GroupResource{Group: id.Group, Resource: k.resource}] = k
	}
}

func (all *kinds) addRoute(r schema.GroupVersionResource, typeName string) {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	if r.Group != webhooks.Any && resource != webhooks.Any && subresource != "scale" {
		id := schema.GroupKind{Group: r.Group, Kind: typeName}
		all.add(id, kind{resource: resource, namespaced: true, source: fromRoute})
	}
}

func (all *kinds) find(id schema.GroupKind) kind {
	k, known := all.known[id]
	if !k.isCertain() && all.mapper != nil {
		if mapping, err := all.mapper.RESTMapping(id); err == nil {
			namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
			return kind{resource: mapping.Resource.Resource, namespaced: namespaced, source: fromMapper}
		}
	}
	if known {
		return k
	}
	return kind{resource: standin.Plural(id.Kind), namespaced: true}
}

// mappings tells manifest.Build the resource of a kind that AddHandler names.
func (all *kinds) mappings(id schema.GroupKind) ([]*meta.RESTMapping, error) {
	resource := schema.GroupVersionResource{Group: id.Group, Version: webhooks.Any, Resource: all.find(id).resource}
	return []*meta.RESTMapping{{Resource: resource}}, nil
}

// checkServable returns an error for a kind that no cluster could have.
func (all *kinds) checkServable(id schema.GroupVersionKind) error {
	if source := all.find(id.GroupKind()).source; source == fromCRD || source == fromMapper {
		return nil
	}
	return builtin.CheckServable(id)
}
