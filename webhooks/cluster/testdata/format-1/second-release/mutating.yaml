# Stored format 1, as the second release wrote it to kube-apiserver. Every release must read this file as it is: never edit it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    hookmux.hookmux.github.io/applied: '{"version":1,"annotations":["hookmux.hookmux.github.io/handlers","hookmux.hookmux.github.io/routes-at-start"],"selectors":[{"webhooks":["m.guard.hookmux"],"namespace":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["system"]}]}]}'
    hookmux.hookmux.github.io/handlers: '{"version":1,"paths":{"/m":[{"operation":"CREATE","resource":"secrets","handlers":2}]}}'
    hookmux.hookmux.github.io/routes-at-start: 848e0d26c04660a0
  creationTimestamp: "2027-01-02T15:10:48Z"
  generation: 1
  name: guard
  resourceVersion: "205"
  uid: b80ad4b9-f00a-4e2c-9c87-e6ffb4cfcb05
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnekNDQVNtZ0F3SUJBZ0lVRmVPVjgybTFrZTJ1cnFsT0hTMHdsdWZBSW1Vd0NnWUlLb1pJemowRUF3SXcKSGpFY01Cb0dBMVVFQXhNVGFHOXZhMjExZUNCRFFTQlhWRXhNVVZwWlVUQWVGdzB5TnpBeE1ESXhOREV3TkRoYQpGdzB6TmpFeU16QXhOVEV3TkRoYU1CNHhIREFhQmdOVkJBTVRFMmh2YjJ0dGRYZ2dRMEVnVjFSTVRGRmFXVkV3CldUQVRCZ2NxaGtqT1BRSUJCZ2dxaGtqT1BRTUJCd05DQUFUN0E2dDRaVExJYXRVZEZjMEU5YnU4VEZNT05Ock8KYTV6M3I3SE9sV0lsTTU0TGZDaDRRNm5NR0gzSEtMZ1hEaGQ5V21GZGlVUUFvRDJ1WHAxUmpOa2JvMFV3UXpBTwpCZ05WSFE4QkFmOEVCQU1DQWdRd0VnWURWUjBUQVFIL0JBZ3dCZ0VCL3dJQkFEQWRCZ05WSFE0RUZnUVVhTStlCkt5MlJYbFY4YTh0b29SMUc3T3VMc3dzd0NnWUlLb1pJemowRUF3SURTQUF3UlFJZ0NhNW9qM1hrYkRXeTRtWnMKUDY4ZjJTOWNPa0ZPYmIzMDBIeFBDQnNPalB3Q0lRQ3QzS0g0RXFtcUtvZmswMUhoRWg5TWJJQUI3Z1dGNmdGYQpYbzhpQjBoaWpRPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
    service:
      name: guard
      namespace: system
      path: /m
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: m.guard.hookmux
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
