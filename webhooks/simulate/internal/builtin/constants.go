package builtin

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

type fields = map[string]any

var (
	fileMode  = fields{"DefaultMode": 0o644}
	tcp       = fields{"Protocol": "TCP"}
	iscsi     = fields{"ISCSIInterface": "default"}
	rbd       = fields{"RBDPool": "rbd", "RadosUser": "admin", "Keyring": "/etc/ceph/keyring"}
	scaleIO   = fields{"StorageMode": "ThinProvisioned", "FSType": "xfs"}
	container = fields{"TerminationMessagePath": "/dev/termination-log", "TerminationMessagePolicy": "File"}
)

// constants has the value that each empty field gets, by the group's package and the
// Go type. Names cover every version of a group, and the types that only newer
// libraries have.
var constants = map[string]fields{
	"core.PodSpec": {
		"DNSPolicy":                     "ClusterFirst",
		"RestartPolicy":                 "Always",
		"SchedulerName":                 "default-scheduler",
		"SecurityContext":               corev1.PodSecurityContext{},
		"TerminationGracePeriodSeconds": 30,
	},
	"core.Container":                container,
	"core.EphemeralContainerCommon": container,
	"core.ContainerPort":            tcp,
	"core.FileKeySelector":          {"Optional": false},
	"core.ObjectFieldSelector":      {"APIVersion": "v1"},

	"core.Probe":         {"TimeoutSeconds": 1, "PeriodSeconds": 10, "SuccessThreshold": 1, "FailureThreshold": 3},
	"core.HTTPGetAction": {"Path": "/", "Scheme": "HTTP"},
	"core.GRPCAction":    {"Service": ""},

	"core.AzureDiskVolumeSource": {"CachingMode": "ReadWrite", "FSType": "ext4", "ReadOnly": false, "Kind": "Shared"},

	"core.ConfigMapVolumeSource":         fileMode,
	"core.DownwardAPIVolumeSource":       fileMode,
	"core.ProjectedVolumeSource":         fileMode,
	"core.SecretVolumeSource":            fileMode,
	"core.HostPathVolumeSource":          {"Type": ""},
	"core.ISCSIVolumeSource":             iscsi,
	"core.ISCSIPersistentVolumeSource":   iscsi,
	"core.RBDVolumeSource":               rbd,
	"core.RBDPersistentVolumeSource":     rbd,
	"core.ScaleIOVolumeSource":           scaleIO,
	"core.ScaleIOPersistentVolumeSource": scaleIO,
	"core.ServiceAccountTokenProjection": {"ExpirationSeconds": 3600},

	"core.EndpointPort":                tcp,
	"core.NamespaceStatus":             {"Phase": "Active"},
	"core.PersistentVolumeClaimSpec":   {"VolumeMode": "Filesystem"},
	"core.PersistentVolumeClaimStatus": {"Phase": "Pending"},
	"core.PersistentVolumeStatus":      {"Phase": "Pending"},
	"core.ReplicationControllerSpec":   {"Replicas": 1},
	"core.Secret":                      {"Type": "Opaque"},
	"core.ServicePort":                 tcp,
	"core.ServiceSpec":                 {"Type": "ClusterIP", "SessionAffinity": "None"},

	"apps.DaemonSetSpec":           {"RevisionHistoryLimit": 10},
	"apps.DaemonSetUpdateStrategy": {"Type": "RollingUpdate"},
	"apps.DeploymentSpec":          {"Replicas": 1, "RevisionHistoryLimit": 10, "ProgressDeadlineSeconds": 600},
	"apps.DeploymentStrategy":      {"Type": "RollingUpdate"},
	"apps.ReplicaSetSpec":          {"Replicas": 1},
	"apps.StatefulSetSpec": {
		"Replicas":                             1,
		"RevisionHistoryLimit":                 10,
		"PodManagementPolicy":                  "OrderedReady",
		"PersistentVolumeClaimRetentionPolicy": appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{},
	},
	"apps.StatefulSetPersistentVolumeClaimRetentionPolicy": {"WhenDeleted": "Retain", "WhenScaled": "Retain"},

	"batch.CronJobSpec": {
		"ConcurrencyPolicy":          "Allow",
		"Suspend":                    false,
		"SuccessfulJobsHistoryLimit": 3,
		"FailedJobsHistoryLimit":     1,
	},
	"batch.PodFailurePolicyOnPodConditionsPattern": {"Status": "True"},

	"authentication.TokenRequestSpec":               {"ExpirationSeconds": 3600},
	"autoscaling.HorizontalPodAutoscalerSpec":       {"MinReplicas": 1},
	"autoscaling.HPAScalingRules":                   {"SelectPolicy": "Max"},
	"discovery.EndpointPort":                        {"Name": "", "Protocol": "TCP"},
	"flowcontrol.FlowSchemaSpec":                    {"MatchingPrecedence": 1000},
	"flowcontrol.ExemptPriorityLevelConfiguration":  {"NominalConcurrencyShares": 0, "LendablePercent": 0},
	"flowcontrol.LimitedPriorityLevelConfiguration": {"NominalConcurrencyShares": 30, "LendablePercent": 0},
	"flowcontrol.QueuingConfiguration":              {"Queues": 64, "HandSize": 8, "QueueLengthLimit": 50},
	"networking.IngressClassParametersReference":    {"Scope": "Cluster"},
	"networking.NetworkPolicyPort":                  tcp,
	"rbac.RoleRef":                                  {"APIGroup": "rbac.authorization.k8s.io"},
	"resource.DeviceSubRequest":                     {"AllocationMode": "ExactCount"},
	"resource.ExactDeviceRequest":                   {"AllocationMode": "ExactCount"},
	"resource.DeviceToleration":                     {"Operator": "Equal"},
	"scheduling.PriorityClass":                      {"PreemptionPolicy": "PreemptLowerPriority"},
	"storage.StorageClass":                          {"ReclaimPolicy": "Delete", "VolumeBindingMode": "Immediate"},
	"storage.CSIDriverSpec": {
		"AttachRequired":    true,
		"FSGroupPolicy":     "ReadWriteOnceWithFSType",
		"PodInfoOnMount":    false,
		"RequiresRepublish": false,
		"SELinuxMount":      false,
		"StorageCapacity":   false,
	},
}
