package manifest_test

import (
	"context"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
)

func TestARawHandlerTakesTheVersionOfAKindHandlerForItsKind(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	wh := webhooks.NewWebHook(nil)
	for kind, object := range map[string]runtime.Object{"Secret": &corev1.Secret{}, "Service": &corev1.Service{}} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
		wh.AddKindHandler(webhooks.KindHandler{
			Path: "/v", Type: webhooks.Validating, Kind: corev1.SchemeGroupVersion.WithKind(kind),
			Operations: []admissionv1.Operation{create}, Object: object,
			Handle: func(context.Context, *webhooks.Request[runtime.Object]) error { return nil },
		})
	}
	wh.AddHandler("/v", schema.GroupKind{Kind: "Secret"}, update, allowRaw)
	config := inCluster()
	config.Mapper = mapper
	config.Service.Name, config.Service.Namespace, config.URL = "", "", "https://localhost"
	wantEqual(t, rulesOf(build(t, wh, config)), []string{"[CREATE UPDATE] [] [v1] [secrets]", "[CREATE] [] [v1] [services]"})
}
