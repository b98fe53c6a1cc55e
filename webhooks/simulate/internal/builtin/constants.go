package builtin

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/hookmux/hookmux/webhooks/internal/defaulting"
)

// constants are the constant defaults of all but a Pod's spec.
var constants = map[string]defaulting.Fields{
	"core.EndpointPort":                {"Protocol": "TCP"},
	"core.NamespaceStatus":             {"Phase": "Active"},
	"core.PersistentVolumeClaimSpec":   {"VolumeMode": "Filesystem"},
	"core.PersistentVolumeClaimStatus": {"Phase": "Pending"},
	"core.PersistentVolumeStatus":      {"Phase": "Pending"},
	"core.ReplicationControllerSpec":   {"Replicas": 1},
	"core.Secret":                      {"Type": "Opaque"},
	"core.ServicePort":                 {"Protocol": "TCP"},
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
	"networking.NetworkPolicyPort":                  {"Protocol": "TCP"},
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
