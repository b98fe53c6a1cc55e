apiVersion: v1
kind: Pod
metadata:
  generateName: shop-
  namespace: shop
  labels:
    sidecar.example.com/inject: "true"
spec:
  initContainers:
    - name: migrate
      image: shop:1.4
      fieldOfANewerCluster: kept
  containers:
    - name: app
      image: shop:1.4
      resources:
        limits:
          cpu: "0.5"
