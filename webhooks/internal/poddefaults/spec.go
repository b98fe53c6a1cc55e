package poddefaults

import (
	"cmp"
	"reflect"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks/internal/defaulting"
)

var filler = defaulting.Filler{
	Constants: Constants(),
	Dependent: func(v reflect.Value, _ string) { FillDependent(v) },
}

// ApplyAll fills in every default of a Pod's spec, as the API server does after each patch.
func ApplyAll(spec *corev1.PodSpec) {
	filler.Fill(spec)
	Apply(spec)
}

// Constants returns the constant defaults that Pods and templates share, and those of persistent volumes' sources.
func Constants() map[string]defaulting.Fields {
	fileMode := defaulting.Fields{"DefaultMode": 0o644}
	iscsi := defaulting.Fields{"ISCSIInterface": "default"}
	rbd := defaulting.Fields{"RBDPool": "rbd", "RadosUser": "admin", "Keyring": "/etc/ceph/keyring"}
	scaleIO := defaulting.Fields{"StorageMode": "ThinProvisioned", "FSType": "xfs"}
	container := defaulting.Fields{"TerminationMessagePath": "/dev/termination-log", "TerminationMessagePolicy": "File"}
	return map[string]defaulting.Fields{
		"core.PodSpec": {
			"DNSPolicy":                     "ClusterFirst",
			"RestartPolicy":                 "Always",
			"SchedulerName":                 "default-scheduler",
			"SecurityContext":               corev1.PodSecurityContext{},
			"TerminationGracePeriodSeconds": 30,
		},
		"core.Container":                container,
		"core.EphemeralContainerCommon": container,
		"core.ContainerPort":            {"Protocol": "TCP"},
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
	}
}

// FillDependent gives the struct v the defaults that Pods and templates share, and that are no constants.
func FillDependent(v reflect.Value) {
	switch o := v.Addr().Interface().(type) {
	case *corev1.PodSpec:
		defaultServiceAccount(o)
	case *corev1.Container:
		defaultPullPolicy(&o.ImagePullPolicy, o.Image)
	case *corev1.EphemeralContainerCommon:
		defaultPullPolicy(&o.ImagePullPolicy, o.Image)
	case *corev1.ImageVolumeSource:
		defaultPullPolicy(&o.PullPolicy, o.Reference)
	case *corev1.VolumeSource:
		if *o == (corev1.VolumeSource{}) {
			o.EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	}
}

// NameAccount gives a Pod with no ServiceAccount the one that admission does.
func NameAccount(spec *corev1.PodSpec) {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
	defaultServiceAccount(spec)
}

// defaultServiceAccount makes the field and its old spelling equal.
func defaultServiceAccount(spec *corev1.PodSpec) {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
}

const (
	registryPattern = `(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?`
	wordPattern     = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	digestPattern   = `sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}`
)

// latestImage matches a valid image that has the tag latest, or neither a tag nor a digest.
var latestImage = regexp.MustCompile(`^(?:` + registryPattern + `/)?` +
	wordPattern + `(?:/` + wordPattern + `)*` +
	`(?::latest(?:@(?:` + digestPattern + `))?)?$`)

func defaultPullPolicy(policy *corev1.PullPolicy, image string) {
	switch {
	case *policy != "":
	case latestImage.MatchString(image):
		*policy = corev1.PullAlways
	default:
		*policy = corev1.PullIfNotPresent
	}
}
