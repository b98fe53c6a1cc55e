package builtin

import (
	"reflect"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A Resource is what discovery says of a kind.
type Resource struct {
	Name       string
	Namespaced bool
	// Versions are those that client-go has, of which clusters no longer serve some.
	Versions []string
}

var (
	crdKind        = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	apiServiceKind = schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}
)

// Resources returns the resource of each built-in kind. The map is only to be read.
func Resources() map[schema.GroupKind]Resource { return resources() }

// resources reads client-go, which has a method for each resource, such as AppsV1().Deployments(namespace).
var resources = sync.OnceValue(func() map[schema.GroupKind]Resource {
	v1 := []string{"v1"}
	all := map[schema.GroupKind]Resource{
		crdKind.GroupKind():        {Name: "customresourcedefinitions", Versions: v1},
		apiServiceKind.GroupKind(): {Name: "apiservices", Versions: v1},
		{Kind: "Binding"}:          {Name: "bindings", Namespaced: true, Versions: v1},
	}
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for getter := range group.Type.Out(0).Methods() {
			kind, ok := kindCreatedBy(getter)
			if !ok {
				continue
			}
			all[kind.GroupKind()] = Resource{
				Name:       strings.ToLower(getter.Name),
				Namespaced: getter.Type.NumIn() == 1,
				Versions:   append(all[kind.GroupKind()].Versions, kind.Version),
			}
		}
	}
	return all
})

func kindCreatedBy(getter reflect.Method) (schema.GroupVersionKind, bool) {
	if getter.Type.NumOut() != 1 || getter.Type.Out(0).Kind() != reflect.Interface {
		return schema.GroupVersionKind{}, false
	}
	create, ok := getter.Type.Out(0).MethodByName("Create")
	if !ok {
		return schema.GroupVersionKind{}, false
	}
	return codec.KindOf(create.Type.Out(0).Elem())
}

// GoType returns the struct type of kind, or nil if the program's libraries have none.
func GoType(kind schema.GroupVersionKind) reflect.Type {
	switch kind {
	case crdKind:
		return reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	case apiServiceKind:
		return reflect.TypeFor[apiService]()
	}
	goType := scheme.Scheme.AllKnownTypes()[kind]
	if goType == nil {
		return nil
	}
	// A program may have added its own kinds to that scheme.
	if _, isBuiltIn := codec.KindOf(goType); !isBuiltIn {
		return nil
	}
	return goType
}

func newObject(goType reflect.Type) runtime.Object {
	return reflect.New(goType).Interface().(runtime.Object)
}
