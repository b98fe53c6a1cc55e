package webhooktest_test

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func Example() {
	var t fakeT // in a test, the *testing.T

	wh := webhooks.NewWebHook(nil)
	route := webhooks.On("/mutate", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		metav1.SetMetaDataAnnotation(&r.New.ObjectMeta, "created-by", r.UserInfo.Username)
		return nil
	})

	result := webhooktest.WantIdempotent(t, wh, "/mutate", webhooktest.Create(&corev1.Pod{}).As("alice"))
	fmt.Println(webhooktest.Admitted[corev1.Pod](result).Annotations)
	// Output: map[created-by:alice]
}
