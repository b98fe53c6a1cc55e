---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: webhook-service
      namespace: system
      path: /mutate-example-com-v1-gadget
  failurePolicy: Fail
  name: mgadget-v1.example.com
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - gadgets
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: webhook-service
      namespace: system
      path: /mutate-example-com-v2-widget
  failurePolicy: Fail
  name: mwidget-v2.example.com
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - v2
    operations:
    - CREATE
    - UPDATE
    resources:
    - widgets
  sideEffects: None
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: webhook-service
      namespace: system
      path: /validate-example-com-v1-gadget
  failurePolicy: Fail
  name: vgadget-v1.example.com
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - v1
    operations:
    - UPDATE
    - DELETE
    resources:
    - gadgets
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: webhook-service
      namespace: system
      path: /validate-example-com-v2-widget
  failurePolicy: Fail
  name: vwidget-v2.example.com
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - v2
    operations:
    - CREATE
    - UPDATE
    resources:
    - widgets
  sideEffects: None
