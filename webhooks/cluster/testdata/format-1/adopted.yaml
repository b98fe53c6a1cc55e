# Stored format 1. Every release must read this file as it is: never edit it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    hookmux.hookmux.github.io/adopted: '{"version":1,"url":"https://localhost:9443/tunnel","parked":[{"path":"/b","webhook":{"name":"b.example.com","clientConfig":{"service":{"namespace":"system","name":"guard","path":"/b","port":443}},"sideEffects":null,"admissionReviewVersions":null}}],"order":["b.example.com","a.example.com"],"install":"0c755bca36395b46"}'
  labels:
    helm.sh/chart: guard-1
  name: guard
webhooks:
- admissionReviewVersions: null
  clientConfig:
    url: https://localhost:9443/tunnel/a
  name: a.example.com
  sideEffects: null
