// Package custom treats a custom resource as the API server does, with the API server's
// own packages. It prunes, defaults and validates by the resource's CRD.
package custom

import (
	"sync"

	"github.com/pkg/errors"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Definition is a CRD. It is safe for concurrent use.
type Definition struct {
	Kind       schema.GroupKind
	Resource   string
	Namespaced bool
	// HasWebhook says that the strategy of conversion is Webhook.
	HasWebhook bool
	Versions   map[string]Version
}

// A Version is one that a CRD lists.
type Version struct {
	Served bool
	// Schema compiles the version's schema, the first time that it is called.
	Schema func() (*Schema, error)
}

// Read looks at no schema: those are large, and most of them are never needed.
func Read(crd *unstructured.Unstructured) (*Definition, error) {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(crd.Object, path...)
		return value
	}
	scope := apiextensionsv1.ResourceScope(text("spec", "scope"))
	d := &Definition{
		Kind:       schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")},
		Resource:   text("spec", "names", "plural"),
		Namespaced: scope == apiextensionsv1.NamespaceScoped,
		HasWebhook: text("spec", "conversion", "strategy") == string(apiextensionsv1.WebhookConverter),
		Versions:   map[string]Version{},
	}
	hasScope := d.Namespaced || scope == apiextensionsv1.ClusterScoped
	if d.Kind.Group == "" || d.Kind.Kind == "" || d.Resource == "" || !hasScope {
		const mend = "set spec.group, spec.names.kind, spec.names.plural and spec.scope"
		return nil, errors.Errorf("the CRD %.253q: %s", crd.GetName(), mend)
	}
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := found.([]any)
	for _, item := range versions {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		d.Versions[name] = Version{Served: fields["served"] == true, Schema: sync.OnceValues(func() (*Schema, error) {
			s, err := compileFields(fields)
			return s, errors.Wrapf(err, "the version %.64s of the CRD %.253q", name, crd.GetName())
		})}
	}
	return d, nil
}

func compileFields(fields map[string]any) (*Schema, error) {
	var version apiextensionsv1.CustomResourceDefinitionVersion
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &version); err != nil {
		return nil, err
	}
	return compile(version)
}
