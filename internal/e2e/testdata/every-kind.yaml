# A valid object of every built-in kind that webhooks are called for, with little more than it needs.
{apiVersion: v1, kind: ConfigMap}
---
{apiVersion: v1, kind: Secret, stringData: {a: b}}
---
{apiVersion: v1, kind: ServiceAccount}
---
{apiVersion: v1, kind: Namespace}
---
{apiVersion: v1, kind: Node, status: {capacity: {cpu: 1}}}
---
{apiVersion: v1, kind: Endpoints, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}
---
{apiVersion: v1, kind: Event, involvedObject: {namespace: default}, message: a}
---
{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: 1}, min: {memory: 1Mi}}]}}
---
{apiVersion: v1, kind: ResourceQuota, spec: {hard: {cpu: "0.0001"}}, status: {used: {cpu: 1}}}
---
{apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1}, hostPath: {path: /a}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}, dataSource: {kind: PersistentVolumeClaim, name: a}}
---
{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: v1
kind: Pod
metadata:
  labels: {a: b}
  annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}
  creationTimestamp: "2020-01-01T00:00:00Z"
  deletionTimestamp: "2020-01-01T00:00:00Z"
spec:
  priorityClassName: system-node-critical
  resources: {limits: {cpu: 1, memory: 1Gi}}
  containers: [{name: a, image: a}]
  schedulingGates: [{name: a}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [a]}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {}, mismatchLabelKeys: [a]}]
---
{apiVersion: v1, kind: PodTemplate, template: {spec: {containers: [{name: a, image: a}]}}}
---
{apiVersion: v1, kind: ReplicationController, spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  spec: &workload
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}
- {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
- {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
- {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
- {apiVersion: apps/v1, kind: ControllerRevision, data: {a: b}, revision: 1}
- apiVersion: batch/v1
  kind: Job
  spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
- {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  spec: &autoscaler {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {labels: {fits: v1}}, spec: *autoscaler}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: &role {kind: ClusterRole, name: view}
  subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a}]
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: *role}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  spec: &claim {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: *claim}}
- {apiVersion: resource.k8s.io/v1, kind: DeviceClass}
- {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, spec: {driver: a.b, allNodes: true, pool: {name: a, resourceSliceCount: 1}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec: {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: a}}
---
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
spec: {signerName: example.com/a, usages: [client auth], request: REQUEST}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, ports: [{port: 80}]}
---
apiVersion: events.k8s.io/v1
kind: Event
eventTime: "2020-01-01T00:00:00.000000Z"
regarding: {namespace: default}
reportingController: a
reportingInstance: a
action: a
reason: a
type: Normal
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: a}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: example.com}]}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a, parameters: {kind: A, name: a}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {egress: [{ports: [{port: 80}]}]}}
---
{apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 192.0.2.1}, spec: {parentRef: {resource: services, name: a}}}
---
{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: [192.0.2.0/24]}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver}
---
{apiVersion: storage.k8s.io/v1, kind: CSINode}
---
{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: a}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a}
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: a, parameters: {a: b}}
