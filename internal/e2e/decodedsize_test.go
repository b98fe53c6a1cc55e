package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// wantReadable sends an update of an object that etcd has stored to handlers of T and of Unstructured.
func wantReadable[T any](t *testing.T, resource schema.GroupVersionResource, stored *unstructured.Unstructured) {
	t.Helper()
	if size := len(must(json.Marshal(stored))); size < 1_400_000 {
		t.Errorf("the object has only %d bytes", size)
	}
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On(path, resource, admissionv1.Update)
	webhooks.Validate(wh, route, func(context.Context, *webhooks.Request[T]) error { return nil })
	webhooks.Validate(wh, route, func(context.Context, *webhooks.Request[unstructured.Unstructured]) error { return nil })
	got := webhooktest.Send(t, wh, path, webhooktest.Update(stored, stored).Resource(resource.Resource)).WantAllowed()
	wantEqual(t, got.Warnings, nil)
}

func numbered(item string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func unstructuredOf(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(text)); err != nil {
		panic(err)
	}
	return object
}

func TestTheLargestCRDIsWithinTheLimitOnDecodedSize(t *testing.T) {
	const field = `"name#":{"type":"object","required":["key"],"properties":{"key":{"type":"string"},"values":{"type":"array","items":{"type":"string"}}}}`
	crd := unstructuredOf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"giants.size.example.com"},
		"spec":{"group":"size.example.com","scope":"Cluster","names":{"plural":"giants","kind":"Giant"},"versions":[{"name":"v1","served":false,"storage":true,
		"schema":{"openAPIV3Schema":{"type":"object","properties":{` + numbered(field, 10_300) + `}}}}]}}`)
	crds := apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	stored := must(anyAPI.Resource(crds).Create(ctx, crd, metav1.CreateOptions{}))
	check(t, anyAPI.Resource(crds).Delete(ctx, stored.GetName(), metav1.DeleteOptions{}))
	wantReadable[apiextensionsv1.CustomResourceDefinition](t, crds, stored)
}

func TestAStatusOfThousandsOfEntriesIsWithinTheLimitOnDecodedSize(t *testing.T) {
	type application struct {
		Spec struct {
			Jobs []batchv1.JobTemplateSpec `json:"jobs"`
		} `json:"spec"`
		Status struct {
			Resources []corev1.ObjectReference `json:"resources"`
		} `json:"status"`
	}
	applications := schema.GroupVersionResource{Group: "size.example.com", Version: "v1", Resource: "applications"}
	installCRD(t, applications, "Application")
	object := unstructuredOf(`{"apiVersion":"size.example.com/v1","kind":"Application","metadata":{"name":"a"},
		"status":{"resources":[` + numbered(`{"apiVersion":"v1","kind":"Secret","name":"s#"}`, 27_500) + `]}}`)
	stored := must(anyAPI.Resource(applications).Namespace(newNamespace()).Create(ctx, object, metav1.CreateOptions{}))
	wantReadable[application](t, applications, stored)
}
