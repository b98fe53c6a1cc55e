apiVersion: apps/v1
kind: Deployment
metadata: {name: plain, namespace: store, labels: {verdict: allowed}}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain, owner: payments}}
    spec:
      containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: unconfined, namespace: store, labels: {verdict: patched, owner: payments}}
spec:
  containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: confined, namespace: store, labels: {verdict: allowed, owner: payments}}
spec:
  securityContext: {seccompProfile: {type: RuntimeDefault}}
  containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tagged, namespace: store, labels: {verdict: denied.pinned-images}}
spec:
  selector: {matchLabels: {app: tagged}}
  template:
    metadata: {labels: {app: tagged, owner: payments}}
    spec:
      initContainers: [{name: setup, image: "setup:1"}]
      containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stranger, namespace: store, labels: {verdict: denied.owner}}
spec:
  selector: {matchLabels: {app: stranger}}
  template:
    metadata: {labels: {app: stranger, owner: network}}
    spec:
      containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: on-host, namespace: store, labels: {verdict: denied.host-network}}
spec:
  selector: {matchLabels: {app: on-host}}
  template:
    metadata: {labels: {app: on-host, owner: payments}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: excepted, namespace: edge, labels: {verdict: allowed}}
spec:
  selector: {matchLabels: {app: excepted}}
  template:
    metadata: {labels: {app: excepted, owner: network}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: "app@sha256:1"}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: own-host, namespace: edge, labels: {verdict: allowed}}
spec: {rules: [{host: edge.example.com}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: taken-host, namespace: edge, labels: {verdict: denied.unique-host}}
spec: {rules: [{host: store.example.com}]}
