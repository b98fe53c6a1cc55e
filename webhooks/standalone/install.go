package standalone

import (
	"cmp"
	"net"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/pkg/errors"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// A Workload is the program that calls [Run]. Image is required.
type Workload struct {
	// Image has to name a user other than root, by number, as with "USER 65532".
	Image string
	Args  []string
	// Replicas is 2 if zero.
	Replicas int32
	// Rules are what the handlers themselves may do in every namespace, and
	// NamespacedRules in the webhook's own.
	Rules, NamespacedRules []rbacv1.PolicyRule
	// CertSecret is the Secret to mount at Options.CertDir. Empty means Options.Name.
	CertSecret string
}

// Install returns all that runs wh in a namespace that exists, for
// [manifest.WriteYAML] and "kubectl apply". Deleting the same objects removes the
// webhook for good.
//
// The configurations, the Secret and the Lease are empty, and Run fills them in.
// With o.CertDir, the pods mount w.CertSecret there, and something else provides
// it. With o.Adopt the configurations are left out, and with o.ServeOnly they are
// complete.
//
// Each right names a single object, except get on Services and the rights of look-ups. The
// pods have a read-only root, and a grace period of o.DrainDelay plus 40 seconds. They name
// no user, since OpenShift refuses one outside the namespace's range.
//
// Deleting the namespace leaves the cluster-wide objects. They have no owner reference,
// because Argo CD would never prune them if they had.
//
// Register every handler first: a policy on a path that has none is refused.
func Install(wh *webhooks.WebHook, o Options, w Workload) ([]runtime.Object, error) {
	if err := o.complete(wh); err != nil {
		return nil, err
	}
	if o.URL != "" || w.Image == "" || w.Replicas < 0 {
		return nil, errors.New("build the install: " +
			"set Workload.Image, and neither Options.URL nor a negative Workload.Replicas")
	}
	if w.CertSecret != "" && o.CertDir == "" {
		return nil, errors.New("build the install: Workload.CertSecret has nowhere to be mounted: set Options.CertDir")
	}
	port, err := portOf(o.Addr)
	opsPort, opsErr := portOf(o.OpsAddr)
	if err := cmp.Or(err, opsErr, o.checkRoutes(wh, false)); err != nil {
		return nil, err
	}
	service, err := o.config().NewService(o.labels(), port)
	if err != nil {
		return nil, err
	}

	// "kubectl delete" goes in order: the configurations first, so that nothing
	// calls a webhook that is gone, and the roles before what they could recreate.
	objects, err := o.configurations(wh)
	if err != nil {
		return nil, err
	}
	objects = append(objects, o.rbac(wh, w)...)
	if o.CertDir == "" {
		objects = append(objects, &corev1.Secret{ObjectMeta: o.meta()})
	}
	if !o.ServeOnly {
		objects = append(objects, &coordinationv1.Lease{ObjectMeta: o.meta()})
	}
	objects = append(objects, service, o.deployment(w, port, opsPort), &policyv1.PodDisruptionBudget{
		ObjectMeta: o.meta(),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   o.selector(),
			MaxUnavailable:             new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	})
	for _, object := range objects {
		kind, _ := codec.KindOf(reflect.TypeOf(object).Elem())
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	return objects, nil
}

func (o *Options) configurations(wh *webhooks.WebHook) ([]runtime.Object, error) {
	config := o.config()
	switch {
	case o.Adopt != nil:
		return nil, nil
	case o.ServeOnly:
		set, err := manifest.Build(wh, config)
		if err != nil {
			return nil, err
		}
		// An empty configuration is printed too, so that applying it removes the entries of the version before.
		return []runtime.Object{&set.Validating, &set.Mutating}, nil
	}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name, Labels: o.labels()} }
	return []runtime.Object{
		&admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: named(config.Name)},
		&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: named(config.MutatingName)},
	}, nil
}

func portOf(addr string) (int32, error) {
	_, text, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.Errorf(`build the install: the address %q has no fixed port: use one such as ":9443"`, addr)
	}
	return int32(port), nil
}

func (o *Options) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": o.Name, "app.kubernetes.io/component": "webhook"}
}

func (o *Options) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: o.labels()}
}

func (o *Options) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: o.Name, Namespace: o.Namespace, Labels: o.labels()}
}

func (o *Options) deployment(w Workload, port, opsPort int32) *appsv1.Deployment {
	probe := func(path string, period int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("ops")}},
			PeriodSeconds: period, TimeoutSeconds: 5,
		}
	}
	container := corev1.Container{
		Name:           "webhook",
		Image:          w.Image,
		Args:           slices.Clone(w.Args),
		Ports:          []corev1.ContainerPort{{Name: "https", ContainerPort: port}, {Name: "ops", ContainerPort: opsPort}},
		ReadinessProbe: probe("/readyz", 1),
		LivenessProbe:  probe("/healthz", 20),
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	const finishAndRelease = 40 * time.Second // for running handlers to finish, and then to give up the Lease
	grace := max(o.DrainDelay, 0) + finishAndRelease
	pod := corev1.PodSpec{
		ServiceAccountName:            o.Name,
		TerminationGracePeriodSeconds: new(int64((grace + time.Second - 1) / time.Second)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	o.spread(&pod)
	if o.CertDir != "" {
		secret := &corev1.SecretVolumeSource{SecretName: cmp.Or(w.CertSecret, o.Name)}
		pod.Volumes = []corev1.Volume{{Name: "certs", VolumeSource: corev1.VolumeSource{Secret: secret}}}
		container.VolumeMounts = []corev1.VolumeMount{{Name: "certs", MountPath: o.CertDir, ReadOnly: true}}
	}
	pod.Containers = []corev1.Container{container}
	return &appsv1.Deployment{ObjectMeta: o.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: new(cmp.Or(w.Replicas, 2)),
		Selector: o.selector(),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxUnavailable: new(intstr.FromInt32(0)),
			MaxSurge:       new(intstr.FromInt32(1)),
		}},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: o.labels()}, Spec: pod},
	}}
}

// spread has the replicas prefer different zones and different nodes. The nodes are not a second
// constraint, since the scheduler would ignore both constraints where nodes have no zone.
func (o *Options) spread(pod *corev1.PodSpec) {
	pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew:           1,
		TopologyKey:       corev1.LabelTopologyZone,
		WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector:     o.selector(),
		MatchLabelKeys:    []string{appsv1.DefaultDeploymentUniqueLabelKey}, // the version before is about to leave
	}}
	otherNode := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: o.selector()}
	pod.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: otherNode},
		},
	}}
}
