package simulate_test

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

func Example() {
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy("/pods", webhooks.Policy{NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"kube-system"}},
	}}})
	webhooks.Validate(wh, webhooks.On("/pods", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create),
		func(context.Context, *webhooks.Request[corev1.Pod]) error { return errors.New("no pods") })

	cluster, err := simulate.New(wh, simulate.Options{})
	if err != nil {
		panic(err)
	}
	for _, namespace := range []string{"shop", "kube-system"} {
		result, err := cluster.Send(context.Background(), simulate.Request{Object: &corev1.Pod{}, Namespace: namespace})
		if err != nil {
			panic(err)
		}
		fmt.Printf("%s: %s %q\n", namespace, result.Outcome, result.Paths[0].SkippedBy)
	}
	// Output:
	// shop: denied ""
	// kube-system: unmatched "namespaceSelector"
}
