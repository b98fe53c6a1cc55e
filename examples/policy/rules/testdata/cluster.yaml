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
metadata: {name: except-edge, namespace: policy}
data: {rules: host-network, namespaces: edge, until: 720h, reason: the ingress controller}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front, namespace: store}
spec: {rules: [{host: store.example.com}]}
