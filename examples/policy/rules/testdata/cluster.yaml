# What the cluster has before manifests.yaml is applied.
apiVersion: v1
kind: Namespace
metadata: {name: policy}
---
apiVersion: v1
kind: Namespace
metadata: {name: store, labels: {owner: payments}}
---
apiVersion: v1
kind: Namespace
metadata: {name: edge, labels: {owner: network}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: exceptions, namespace: policy}
data: {hostNetwork: edge}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front, namespace: store}
spec: {rules: [{host: store.example.com}]}
