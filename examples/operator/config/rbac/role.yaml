---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - widgets-mutating-webhook-configuration
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - update
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - widgets-validating-webhook-configuration
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - widgets.example.com
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - update
  - watch
- apiGroups:
  - example.com
  resources:
  - widgets
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: manager-role
  namespace: system
rules:
- apiGroups:
  - ""
  resourceNames:
  - widgets-webhook-service
  resources:
  - secrets
  verbs:
  - create
  - get
  - patch
  - update
  - watch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - widgets-webhook-service
  resources:
  - leases
  verbs:
  - create
  - get
  - update
