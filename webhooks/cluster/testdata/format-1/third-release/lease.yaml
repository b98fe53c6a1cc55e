# Stored format 1, as the third release wrote it to kube-apiserver. Every release must read this file as it is: never edit it.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  creationTimestamp: "2027-01-04T21:53:34Z"
  name: guard
  namespace: system
  resourceVersion: "204"
  uid: b3d26ee7-0b04-4b58-a7a5-2e6cf4b697a0
spec:
  acquireTime: "2027-01-04T21:53:34.786911Z"
  holderIdentity: vm_5T6H2EO6UHVEAIQHMW3YPCC4QC_routes-8d24011d18b727d0-0d7a6f6e06e93479
  leaseDurationSeconds: 10
  leaseTransitions: 0
  renewTime: "2027-01-04T21:53:34.800838Z"
