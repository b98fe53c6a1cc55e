# Stored format 1, as the second release wrote it to kube-apiserver. Every release must read this file as it is: never edit it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    hookmux.hookmux.github.io/adopted: '{"version":1,"url":"https://127.0.0.1:9443/tunnel","ports":{"a.example.com":8443},"parked":[{"path":"/b","webhook":{"name":"b.example.com","clientConfig":{"service":{"namespace":"system","name":"guard","path":"/b","port":8443}},"failurePolicy":"Fail","matchPolicy":"Equivalent","namespaceSelector":{},"objectSelector":{},"sideEffects":"None","timeoutSeconds":10,"admissionReviewVersions":["v1"],"reinvocationPolicy":"Never"}}],"order":["b.example.com","a.example.com"],"install":"0c755bca36395b46"}'
  creationTimestamp: "2027-01-02T15:10:51Z"
  generation: 2
  labels:
    helm.sh/chart: guard-1
  name: guard
  resourceVersion: "213"
  uid: aab23c4a-1a09-4892-8e45-1e9c97cd77f0
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://127.0.0.1:9443/tunnel/a
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: a.example.com
  namespaceSelector: {}
  objectSelector: {}
  reinvocationPolicy: Never
  sideEffects: None
  timeoutSeconds: 10
