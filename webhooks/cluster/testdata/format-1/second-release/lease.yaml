# Stored format 1, as the second release wrote it to kube-apiserver. Every release must read this file as it is: never edit it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2027-01-02T15:10:48Z"
  name: guard
  namespace: system
  resourceVersion: "207"
  uid: 70c9c7bd-6854-4d88-a722-4350f62101e0
spec:
  acquireTime: "2027-01-02T15:10:48.213829Z"
  holderIdentity: vm_WKDXKMZZFJJCD35BHRE63PITIR_routes-848e0d26c04660a0-0d7a6f6e06e93479
  leaseDurationSeconds: 10
  leaseTransitions: 0
  renewTime: "2027-01-02T15:10:50.249423Z"
