apiVersion: v1
kind: ConfigMap
metadata:
  name: except-by-duration
  namespace: guard
  creationTimestamp: "2000-01-01T00:00:00Z"
data:
  rules: pinned-images, host-*
  namespaces: shop team-*
  names: web
  until: 2h
  reason: ticket 7
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: except-by-date
  namespace: guard
  creationTimestamp: "2000-01-01T00:00:00Z"
data:
  rules: pinned-images
  namespaces: legacy
  until: "2000-01-02"
  reason: |
    The vendor's images
    have no digests.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: except-by-time
  namespace: guard
  creationTimestamp: "2000-01-01T00:00:00Z"
data:
  paths: '*'
  namespaces: '*'
  names: urgent
  until: "2000-01-01T12:30:00+02:00"
  reason: incident 12
