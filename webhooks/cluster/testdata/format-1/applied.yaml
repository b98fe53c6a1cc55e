# Stored format 1. Every release must read this file as it is: never edit it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    hookmux.hookmux.github.io/applied: '{"version":1,"labels":["ours"],"annotations":["ours"],"selectors":[{"webhooks":["a.guard.hookmux"],"namespace":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["system"]}],"object":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["x"]}]}]}'
    ours: "1"
    theirs: "1"
  labels:
    ours: "1"
    theirs: "1"
  name: guard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: aW5qZWN0ZWQ=
    service:
      name: guard
      namespace: system
      path: /a
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: a.guard.hookmux
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - platform
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - system
  objectSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - x
  reinvocationPolicy: Never
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - configmaps
    scope: '*'
  sideEffects: None
  timeoutSeconds: 10
