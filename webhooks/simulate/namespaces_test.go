package simulate_test

import (
	"context"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

func TestALookUpOfTheRequestsNamespace(t *testing.T) {
	wh := newWebHook()
	namespaces := lookup.For[corev1.Namespace](wh, corev1.SchemeGroupVersion.WithResource("namespaces"), "")
	var seen map[string]string
	webhooks.Validate(wh, webhooks.On("/v", pods, admissionv1.Create), func(ctx context.Context, r *podRequest) error {
		namespace, err := namespaces.Get(ctx, "", r.Namespace)
		if err == nil {
			seen = namespace.Labels
		}
		return err
	})
	request, strict := simulate.Request{Object: pod("shop")}, simulate.Options{StrictNamespaces: true}
	wantEqual(t, send(t, wh, simulate.Options{}, request).Outcome, webhooks.OutcomeAllowed)
	wantEqual(t, seen, map[string]string{corev1.LabelMetadataName: "shop"})
	wantEqual(t, send(t, wh, strict, request).Outcome, webhooks.OutcomeFailed)

	cluster, err := simulate.New(wh, strict)
	if err != nil {
		t.Fatal(err)
	}
	const shop = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop","labels":{"a":"b"}}}`
	applied := cluster.ApplyNamespaces(t.Context(), authenticationv1.UserInfo{}, shop, shop, pod("shop"))
	wantEqual(t, applied[0].Result.Operation, admissionv1.Create)
	wantEqual(t, applied[1].Result.Operation, admissionv1.Update)
	wantEqual(t, applied[2].Err.Error(), "want a Namespace, got a Pod")
	if _, err := cluster.Send(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, seen, map[string]string{corev1.LabelMetadataName: "shop", "a": "b"})
}
