package simulate

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/crd"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// A kind is what discovery would say of one.
type kind struct {
	resource   string
	namespaced bool
	versions   []string // nil: not known
	goTypes    map[string]reflect.Type
	strategy   string // of a CRD's conversion
}

type kinds map[schema.GroupKind]*kind

func kindsOf(wh *webhooks.WebHook, o Options) (kinds, error) {
	all := builtInKinds()
	for _, object := range o.CRDs {
		spec, err := crd.Read(object)
		if err != nil {
			return nil, err
		}
		all.addCRD(spec)
	}
	for _, list := range o.Discovered {
		all.addDiscovered(list)
	}
	for _, typed := range mounts.Of(wh).TypedRoutes() {
		r := typed.Resource
		resource, subresource, _ := strings.Cut(r.Resource, "/")
		named := schema.GroupKind{Group: r.Group, Kind: typed.Go.Name()}
		if all[named] == nil && r.Group != webhooks.Any && resource != webhooks.Any && subresource != "scale" {
			all[named] = &kind{resource: resource, namespaced: true}
		}
	}
	return all, nil
}

// builtInKinds reads them off client-go, which has a method for each resource, such
// as AppsV1().Deployments(namespace).
func builtInKinds() kinds {
	v1 := []string{"v1"}
	all := kinds{
		{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: {resource: "customresourcedefinitions", versions: v1},
		{Group: "apiregistration.k8s.io", Kind: "APIService"}:             {resource: "apiservices", versions: v1},
		{Kind: "Binding"}: {resource: "bindings", namespaced: true, versions: v1, goTypes: map[string]reflect.Type{"v1": reflect.TypeFor[corev1.Binding]()}},
	}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for resource := range group.Type.Out(0).Methods() {
			if resource.Type.NumOut() != 1 || resource.Type.Out(0).Kind() != reflect.Interface {
				continue
			}
			create, ok := resource.Type.Out(0).MethodByName("Create")
			if !ok {
				continue
			}
			goType := create.Type.Out(0).Elem()
			id, _ := codec.KindOf(goType)
			k := all[id.GroupKind()]
			if k == nil {
				k = &kind{resource: strings.ToLower(resource.Name), namespaced: resource.Type.NumIn() == 1, goTypes: map[string]reflect.Type{}}
				all[id.GroupKind()] = k
			}
			k.versions, k.goTypes[id.Version] = append(k.versions, id.Version), goType
		}
	}
	return all
}

func (all kinds) addCRD(spec crd.Spec) {
	k := &kind{resource: spec.Names.Plural, namespaced: spec.Scope == "Namespaced", versions: []string{}, strategy: cmp.Or(spec.Conversion.Strategy, "None")}
	for _, v := range spec.Versions {
		if v.Served {
			k.versions = append(k.versions, v.Name)
		}
	}
	all[schema.GroupKind{Group: spec.Group, Kind: spec.Names.Kind}] = k
}

func (all kinds) addDiscovered(list *metav1.APIResourceList) {
	version, _ := schema.ParseGroupVersion(list.GroupVersion) // a server has said it
	for _, r := range list.APIResources {
		if id := version.WithKind(r.Kind).GroupKind(); !strings.Contains(r.Name, "/") {
			all[id] = cmp.Or(all[id], &kind{resource: r.Name, namespaced: r.Namespaced})
			all[id].versions = append(slices.Clip(all[id].versions), version.Version)
		}
	}
}

// mappings is for the kinds of AddHandler. One that is not known gets a rule that
// names its group, so that only its own objects need its CRD.
func (all kinds) mappings(of schema.GroupKind) ([]*meta.RESTMapping, error) {
	resource := "unknown-" + strings.ToLower(of.Kind)
	if k := all[of]; k != nil {
		resource = k.resource
	}
	return []*meta.RESTMapping{{Resource: schema.GroupVersionResource{Group: of.Group, Version: webhooks.Any, Resource: resource}}}, nil
}

func (k *kind) serves(version string) bool {
	return k.versions == nil || slices.Contains(k.versions, version)
}

// goType returns what the API server reads a version into, as far as that is known.
func (k *kind) goType(version string) reflect.Type {
	if k != nil && k.goTypes[version] != nil {
		return k.goTypes[version]
	}
	return reflect.TypeFor[metav1.PartialObjectMetadata]()
}

func (all kinds) withResource(resource schema.GroupResource) *kind {
	var found *kind
	for id, k := range all {
		// What is known for certain beats the name of a handler's type.
		if id.Group == resource.Group && k.resource == resource.Resource && (found == nil || k.versions != nil) {
			found = k
		}
	}
	return found
}
