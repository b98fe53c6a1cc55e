package webhooks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// fatal stands in for a *testing.T.
type fatal struct{ *log.Logger }

func (fatal) Helper() {}

func show(wh *webhooks.WebHook, path string, review webhooktest.Review) {
	fmt.Println(webhooktest.Send(fatal{log.Default()}, wh, path, review))
}

func Example() {
	mux := http.NewServeMux() // the one that your controller serves
	wh := webhooks.NewWebHook(mux)
	wh.AddHandler("/validate", schema.GroupKind{Kind: "Secret"}, admissionv1.Delete,
		func(review admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) {
			if review.Request.Name == "root-ca" {
				return review, webhooks.Deny(errors.New("the root CA stays"))
			}
			return review, nil
		})

	t := fatal{log.Default()}
	rootCA := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "root-ca"}}
	fmt.Println(webhooktest.Send(t, mux, "/validate", webhooktest.Delete(rootCA)).WantDenied("stays"))
	// Output: denied (403 Forbidden): the root CA stays
}

func ExampleValidate() {
	wh := webhooks.NewWebHook(http.NewServeMux())
	route := webhooks.On("/validate", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Validate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		if r.New.Spec.HostNetwork {
			return field.Forbidden(field.NewPath("spec", "hostNetwork"), "not in this cluster")
		}
		return nil
	})

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{HostNetwork: true}}
	show(wh, "/validate", webhooktest.Create(pod))
	// Output: denied (422 Invalid): Pod "web" is invalid: spec.hostNetwork: Forbidden: not in this cluster
}

func ExampleMutate() {
	// The type needs only the fields that the handler uses. The rest is untouched.
	type widget struct {
		Spec struct {
			Size int `json:"size,omitempty"`
		} `json:"spec"`
	}
	wh := webhooks.NewWebHook(nil)
	widgets := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	webhooks.Mutate(wh, webhooks.On("/default", widgets, admissionv1.Create), func(_ context.Context, r *webhooks.Request[widget]) error {
		r.New.Spec.Size = max(r.New.Spec.Size, 3)
		return nil
	})

	show(wh, "/default", webhooktest.Create(`{"apiVersion":"example.com/v1","kind":"Widget","spec":{"colour":"red"}}`))
	// Output: patched: [{"op":"add","path":"/spec/size","value":3}]
}

func ExampleWebHook_AddHandler() {
	wh := webhooks.NewWebHook(nil)
	wh.AddHandler("/protect", schema.GroupKind{Kind: "Namespace"}, admissionv1.Delete,
		func(review admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) {
			if review.Request.Name == "shop" {
				return review, webhooks.Deny(errors.New("the shop stays"))
			}
			return review, nil
		})

	show(wh, "/protect", webhooktest.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
	// Output: denied (403 Forbidden): the shop stays
}

func ExampleWebHook_Use() {
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy("/validate", webhooks.Policy{Unmatched: webhooks.DenyUnmatched})
	wh.Use(func(ctx context.Context, call *webhooks.Call, next func(context.Context) webhooks.Result) error {
		fmt.Println(call.Operation, call.Resource.Resource, next(ctx).Outcome)
		return nil
	})

	show(wh, "/validate", webhooktest.Create(&corev1.Secret{}))
	// Output:
	// CREATE secrets denied
	// denied (403 Forbidden): no handler is registered for CREATE of secrets
}

func ExampleWarnOnly() {
	needsOwner := func(_ context.Context, r *webhooks.Request[metav1.PartialObjectMetadata]) error {
		if r.New.Labels["owner"] == "" {
			return errors.New("set the label owner")
		}
		return nil
	}
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On("/validate", corev1.SchemeGroupVersion.WithResource(webhooks.Any), admissionv1.Create)
	webhooks.Validate(wh, route, webhooks.WarnOnly("owner", needsOwner))

	show(wh, "/validate", webhooktest.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "prices"}}))
	// Output: allowed, with warnings ["ConfigMap shop/prices: owner: set the label owner"]
}
