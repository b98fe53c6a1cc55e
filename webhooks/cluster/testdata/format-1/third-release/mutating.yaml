# Stored format 1, as the third release wrote it to kube-apiserver. Every release must read this file as it is: never edit it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    hookmux.hookmux.github.io/applied: '{"version":1,"annotations":["hookmux.hookmux.github.io/handlers","hookmux.hookmux.github.io/routes-at-start"],"named":["named.example.com"]}'
    hookmux.hookmux.github.io/handlers: '{"version":1}'
    hookmux.hookmux.github.io/routes-at-start: 8d24011d18b727d0
  creationTimestamp: "2027-01-04T21:53:34Z"
  generation: 1
  name: guard
  resourceVersion: "205"
  uid: 166ffed0-cac1-40e9-9687-f3b6a004628b
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnekNDQVNtZ0F3SUJBZ0lVRkh4STZlUGJFTmd4S09vR1lNRHFDSDlmN0Q4d0NnWUlLb1pJemowRUF3SXcKSGpFY01Cb0dBMVVFQXhNVGFHOXZhMjExZUNCRFFTQlFXRE15TWtwWU5qQWVGdzB5TnpBeE1EUXlNRFV6TXpSYQpGdzB6TnpBeE1ERXlNVFV6TXpSYU1CNHhIREFhQmdOVkJBTVRFMmh2YjJ0dGRYZ2dRMEVnVUZnek1qSktXRFl3CldUQVRCZ2NxaGtqT1BRSUJCZ2dxaGtqT1BRTUJCd05DQUFSL0pZZjNONE5HNGdma1RKOTI4UzA5NUdTdHlzZ0EKU3JkS0JuNTRIc1I0YUJCTjNOdDFLTjQvbFZUU0JweDFOb0t1U3Z2SUtIUndpNkk3ckVTYWtVbkpvMFV3UXpBTwpCZ05WSFE4QkFmOEVCQU1DQWdRd0VnWURWUjBUQVFIL0JBZ3dCZ0VCL3dJQkFEQWRCZ05WSFE0RUZnUVVLK2o4ClQyaXRvNTVPaDNhcmJkUmplSTBmRHJvd0NnWUlLb1pJemowRUF3SURTQUF3UlFJZ0FwWDNVMEM5Qk02OWFKdkEKb3Mrai9ydGFiU3BhclhPOGZaUU9zRERmcVN3Q0lRQ3hvb1Q4QVJxQnhWcG5lVGEzREhUS3FKemI2WmNIU3FJcApjc2N0VFRxUmZBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
    service:
      name: guard
      namespace: system
      path: /a
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: a.guard.hookmux
  namespaceSelector: {}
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
    - configmaps
    scope: '*'
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnekNDQVNtZ0F3SUJBZ0lVRkh4STZlUGJFTmd4S09vR1lNRHFDSDlmN0Q4d0NnWUlLb1pJemowRUF3SXcKSGpFY01Cb0dBMVVFQXhNVGFHOXZhMjExZUNCRFFTQlFXRE15TWtwWU5qQWVGdzB5TnpBeE1EUXlNRFV6TXpSYQpGdzB6TnpBeE1ERXlNVFV6TXpSYU1CNHhIREFhQmdOVkJBTVRFMmh2YjJ0dGRYZ2dRMEVnVUZnek1qSktXRFl3CldUQVRCZ2NxaGtqT1BRSUJCZ2dxaGtqT1BRTUJCd05DQUFSL0pZZjNONE5HNGdma1RKOTI4UzA5NUdTdHlzZ0EKU3JkS0JuNTRIc1I0YUJCTjNOdDFLTjQvbFZUU0JweDFOb0t1U3Z2SUtIUndpNkk3ckVTYWtVbkpvMFV3UXpBTwpCZ05WSFE4QkFmOEVCQU1DQWdRd0VnWURWUjBUQVFIL0JBZ3dCZ0VCL3dJQkFEQWRCZ05WSFE0RUZnUVVLK2o4ClQyaXRvNTVPaDNhcmJkUmplSTBmRHJvd0NnWUlLb1pJemowRUF3SURTQUF3UlFJZ0FwWDNVMEM5Qk02OWFKdkEKb3Mrai9ydGFiU3BhclhPOGZaUU9zRERmcVN3Q0lRQ3hvb1Q4QVJxQnhWcG5lVGEzREhUS3FKemI2WmNIU3FJcApjc2N0VFRxUmZBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
    service:
      name: guard
      namespace: system
      path: /named
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: named.example.com
  namespaceSelector: {}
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
    - configmaps
    scope: '*'
  sideEffects: None
  timeoutSeconds: 10
