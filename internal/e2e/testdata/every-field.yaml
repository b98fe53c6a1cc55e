# A Pod template that sets every field of a spec and of a container that Kubernetes 1.34 takes together.
metadata:
  name: ignored
  namespace: ignored
  labels: {tier: web}
  annotations:
    container.apparmor.security.beta.kubernetes.io/plain: unconfined
    container.apparmor.security.beta.kubernetes.io/setup: localhost/own
  finalizers: [example.com/keep]
spec:
  volumes:
  - {name: scratch, emptyDir: {}}
  - {name: data, hostPath: {path: /}}
  - {name: disk, persistentVolumeClaim: {claimName: disk}}
  - {name: secret, secret: {secretName: a}}
  - name: projected
    projected:
      sources:
      - serviceAccountToken: {path: token}
      - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
  initContainers:
  - {name: setup, image: setup, resources: {limits: {cpu: 100m}}}
  - {name: sidecar, image: "sidecar:1", restartPolicy: Always}
  containers:
  - {name: plain, image: plain}
  - name: full
    image: "full:1"
    command: [run]
    args: [now]
    workingDir: /work
    ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}]
    envFrom: [{configMapRef: {name: a}}]
    env: [{name: A, value: b}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
    resources: {limits: {cpu: "1", memory: 1Gi}, claims: [{name: gpu}]}
    resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
    volumeMounts: [{name: data, mountPath: /data}]
    volumeDevices: [{name: disk, devicePath: /dev/disk}]
    livenessProbe: {httpGet: {port: 80}}
    readinessProbe: {tcpSocket: {port: 80}}
    startupProbe: {grpc: {port: 80}}
    lifecycle: {preStop: {exec: {command: [stop]}}}
    terminationMessagePath: /end
    terminationMessagePolicy: FallbackToLogsOnError
    imagePullPolicy: Never
    securityContext: {runAsUser: 1, capabilities: {drop: [ALL]}, appArmorProfile: {type: RuntimeDefault}}
    stdin: true
    stdinOnce: true
    tty: true
  terminationGracePeriodSeconds: 5
  dnsPolicy: ClusterFirstWithHostNet
  nodeSelector: {pool: a}
  serviceAccountName: own
  automountServiceAccountToken: true
  nodeName: node
  hostNetwork: true
  hostPID: true
  hostIPC: true
  hostUsers: true
  shareProcessNamespace: false
  securityContext: {fsGroup: 1, seccompProfile: {type: RuntimeDefault}}
  imagePullSecrets: [{name: registry}]
  hostname: own
  subdomain: own
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: zone, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [tier], mismatchLabelKeys: [app]}
  schedulerName: own
  tolerations:
  - {operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
  hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
  priorityClassName: own
  priority: 7
  preemptionPolicy: PreemptLowerPriority
  dnsConfig: {searches: [example.com]}
  readinessGates: [{conditionType: example.com/ready}]
  runtimeClassName: own
  overhead: {cpu: 10m}
  enableServiceLinks: false
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [tier]}
  setHostnameAsFQDN: true
  os: {name: linux}
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  resources: {limits: {cpu: "2", memory: 2Gi}, requests: {memory: 2Gi}}
