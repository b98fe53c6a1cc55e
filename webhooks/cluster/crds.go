package cluster

import (
	"cmp"
	"context"
	stderrors "errors"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
)

// CRDs names the CustomResourceDefinitions that the webhook converts for. They
// are written only for a real change, since each one ends the open watches on
// their objects.
type CRDs struct {
	Client dynamic.Interface
	// Names are such as "widgets.example.com".
	Names []string
	// Path is where the conversion handler is served. Empty means "/convert".
	Path string
}

type crd = *unstructured.Unstructured

func (c *CRDs) validate() error {
	if c != nil && c.Client == nil {
		return errors.New("CRDs has no Client: set it")
	}
	return nil
}

func (c *CRDs) objects() (objects []object[crd]) {
	if c == nil {
		return nil
	}
	resource := schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	}
	for _, name := range c.Names {
		api := dynamicAPI{c.Client.Resource(resource)}
		objects = append(objects, object[crd]{api: api, resource: resource.GroupResource(), name: name})
	}
	return objects
}

// pointCRDs has each CRD call the webhook. It gives newCA to one that has no bundle.
func (c callers) pointCRDs(ctx context.Context, newCA []byte) (wrote bool, err error) {
	// A webhook that is down can hold these writes up, and the rules need their time too.
	ctx, cancel := context.WithTimeout(ctx, loop.PassTimeout/2)
	defer cancel()
	for _, o := range c.crds.objects() {
		wroteThis, failure := o.edit(ctx, func(live crd) error { return c.pointCRD(live, newCA) }, nil)
		wrote = wrote || wroteThis
		err = stderrors.Join(err, failure)
	}
	return wrote, err
}

func (c callers) pointCRD(live crd, newCA []byte) error {
	current, ok := clientConfigOf(live)
	want := current
	config := c.config
	callsService := config.URL == "" && config.HasAddress()
	if c.adopt != nil && callsService && current.Service != nil { // the CRD keeps the chart's port
		config.Service.Port = cmp.Or(config.Service.Port, current.Service.Port)
	}
	if config.HasAddress() {
		want = config.ClientConfig(cmp.Or(c.crds.Path, "/convert"))
	} else if !ok {
		return nil
	}
	want.CABundle = firstBundle(config.CABundle, current.CABundle, newCA)
	return setClientConfig(live, want)
}

func (c callers) wouldPointCRDs(ctx context.Context) bool {
	return slices.ContainsFunc(c.crds.objects(), func(o object[crd]) bool {
		live, err := o.get(ctx)
		if err != nil {
			return false
		}
		want := live.DeepCopy()
		return c.pointCRD(want, nil) == nil && !reflect.DeepEqual(live, want)
	})
}

// clientConfigOf reports false if the CRD converts without a webhook. Its client
// configuration has the same fields as an admission webhook's.
func clientConfigOf(c crd) (config v1.WebhookClientConfig, ok bool) {
	content, ok, _ := unstructured.NestedMap(c.Object, "spec", "conversion", "webhook", "clientConfig")
	return config, ok && runtime.DefaultUnstructuredConverter.FromUnstructured(content, &config) == nil
}

func setClientConfig(c crd, config v1.WebhookClientConfig) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&config)
	if err != nil {
		return errors.WithStack(err)
	}
	versions, _, _ := unstructured.NestedSlice(c.Object, "spec", "conversion", "webhook", "conversionReviewVersions")
	if len(versions) == 0 {
		versions = []any{"v1"}
	}
	return unstructured.SetNestedMap(c.Object, map[string]any{
		"strategy": "Webhook", "webhook": map[string]any{"clientConfig": content, "conversionReviewVersions": versions},
	}, "spec", "conversion")
}

// dynamicAPI drops the dynamic client's trailing parameters.
type dynamicAPI struct{ dynamic.ResourceInterface }

func (a dynamicAPI) Get(ctx context.Context, name string, o metav1.GetOptions) (crd, error) {
	return a.ResourceInterface.Get(ctx, name, o)
}

func (a dynamicAPI) Create(ctx context.Context, c crd, o metav1.CreateOptions) (crd, error) {
	return a.ResourceInterface.Create(ctx, c, o)
}

func (a dynamicAPI) Update(ctx context.Context, c crd, o metav1.UpdateOptions) (crd, error) {
	return a.ResourceInterface.Update(ctx, c, o)
}

func (a dynamicAPI) Delete(ctx context.Context, name string, o metav1.DeleteOptions) error {
	return a.ResourceInterface.Delete(ctx, name, o)
}
