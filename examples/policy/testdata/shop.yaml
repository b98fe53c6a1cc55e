apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {owner: payments}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, owner: payments}
    spec:
      containers:
      - {name: web, image: "nginx:1.27"}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {owner: payments}
        spec:
          restartPolicy: Never
          containers:
          - name: report
            image: example.com/report@sha256:3fa1c0de5b7e94a2d86f0b1c47e9a3d25c8b6f10e7d4a9b2c35f8e61a0d7b4c9
