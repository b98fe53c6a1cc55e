apiVersion: v1
kind: Pod
metadata:
  generateName: shop-
  namespace: shop
  labels:
    sidecar.example.com/inject: "true"
spec:
  initContainers:
    - name: proxy
      image: proxy:2
      restartPolicy: Always
      volumeMounts: [{name: proxy, mountPath: /run/proxy}]
    - name: migrate
      image: shop:1.4
      fieldOfANewerCluster: kept
  containers:
    - name: app
      image: shop:1.4
      resources:
        limits:
          cpu: "0.5"
      volumeMounts: [{name: proxy, mountPath: /run/proxy}]
  volumes: [{name: proxy, emptyDir: {}}]
