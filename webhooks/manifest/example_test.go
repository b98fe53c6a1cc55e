package manifest_test

import (
	"context"
	"log"
	"os"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func ExampleBuild() {
	wh := webhooks.NewWebHook(nil)
	route := webhooks.On("/pods", corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Validate(wh, route, func(context.Context, *webhooks.Request[corev1.Pod]) error { return nil })
	wh.SetPolicy("/pods", webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")})

	config := manifest.Config{Name: "guard", Service: admissionregistrationv1.ServiceReference{Namespace: "system", Name: "guard"}}
	set, err := manifest.Build(wh, config)
	if err != nil {
		log.Fatal(err)
	}
	service, err := config.NewService(map[string]string{"app": "guard"}, 9443)
	if err != nil {
		log.Fatal(err)
	}
	if err := manifest.WriteYAML(os.Stdout, append(set.Objects(), service)...); err != nil {
		log.Fatal(err)
	}
	// Output:
	// apiVersion: admissionregistration.k8s.io/v1
	// kind: ValidatingWebhookConfiguration
	// metadata:
	//   name: guard
	// webhooks:
	// - admissionReviewVersions:
	//   - v1
	//   clientConfig:
	//     service:
	//       name: guard
	//       namespace: system
	//       path: /pods
	//       port: 443
	//   failurePolicy: Fail
	//   matchPolicy: Equivalent
	//   name: pods.guard.hookmux
	//   namespaceSelector:
	//     matchExpressions:
	//     - key: kubernetes.io/metadata.name
	//       operator: NotIn
	//       values:
	//       - system
	//   rules:
	//   - apiGroups:
	//     - ""
	//     apiVersions:
	//     - v1
	//     operations:
	//     - CREATE
	//     resources:
	//     - pods
	//     scope: '*'
	//   sideEffects: None
	//   timeoutSeconds: 10
	// ---
	// apiVersion: v1
	// kind: Service
	// metadata:
	//   name: guard
	//   namespace: system
	// spec:
	//   ports:
	//   - name: https
	//     port: 443
	//     protocol: TCP
	//     targetPort: 9443
	//   selector:
	//     app: guard
}
