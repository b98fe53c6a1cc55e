# Stored format 1. Every release must read this file as it is: never edit it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    hookmux.hookmux.github.io/applied: '{"version":1,"annotations":["hookmux.hookmux.github.io/routes-at-start"],"selectors":[{"webhooks":["m1.guard.hookmux"],"namespace":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["system"]}]}]}'
    hookmux.hookmux.github.io/routes-at-start: 69ee2987cfdd57c9
  name: guard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: guard
      namespace: system
      path: /m1
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: m1.guard.hookmux
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - system
  objectSelector: {}
  reinvocationPolicy: Never
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - secrets
    scope: '*'
  sideEffects: None
  timeoutSeconds: 10
