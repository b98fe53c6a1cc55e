package builtin

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// withGeneration lists the kinds whose metadata.generation counts the changes to the spec.
var withGeneration = []string{
	"CronJob", "CustomResourceDefinition", "DaemonSet", "Deployment", "DeviceClass", "EndpointSlice", "FlowSchema",
	"Ingress", "IngressClass", "Job", "NetworkPolicy", "Pod", "PodDisruptionBudget", "PodTemplate", "PriorityClass",
	"PriorityLevelConfiguration", "ReplicaSet", "ReplicationController", "ResourceSlice", "StatefulSet",
}

func hasGeneration(object runtime.Object) bool {
	return slices.Contains(withGeneration, object.GetObjectKind().GroupVersionKind().Kind)
}

// fieldOf returns an invalid value if object has no field of that name.
func fieldOf(object runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

// PrepareUpdate does what the API server does between the mutators and the validators of an UPDATE.
func PrepareUpdate(object, old runtime.Object) {
	if reflect.TypeOf(object) != reflect.TypeOf(old) {
		return
	}
	if status := fieldOf(object, "Status"); status.IsValid() {
		status.Set(fieldOf(old, "Status"))
	}
	switch o := object.(type) {
	case *corev1.Service:
		oldSpec := &old.(*corev1.Service).Spec
		keepWhatWasHandedOut(&o.Spec, oldSpec)
		dropWhatOnlyTheOldTypeNeeds(o, oldSpec)
	case *corev1.Namespace:
		o.Spec.Finalizers = old.(*corev1.Namespace).Spec.Finalizers
	}
	if hasGeneration(object) && isNewGeneration(object, old) {
		object.(metav1.Object).SetGeneration(old.(metav1.Object).GetGeneration() + 1)
	}
}

func isNewGeneration(object, old runtime.Object) bool {
	// A Deployment hands its annotations on to its ReplicaSets, so those count too.
	if d, ok := object.(*appsv1.Deployment); ok && !maps.Equal(d.Annotations, old.(metav1.Object).GetAnnotations()) {
		return true
	}
	spec := fieldOf(object, "Spec")
	return spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), fieldOf(old, "Spec").Interface())
}

// PrepareCreate does what the API server does between the mutators and the validators
// of a CREATE. The object has its name and its uid by then.
func PrepareCreate(object runtime.Object, creator authenticationv1.UserInfo) {
	_, keepsStatus := object.(*corev1.Node)
	if status := fieldOf(object, "Status"); status.IsValid() && !keepsStatus {
		status.SetZero()
	}
	if hasGeneration(object) {
		object.(metav1.Object).SetGeneration(1)
	}
	switch o := object.(type) {
	case *corev1.Pod:
		preparePod(o)
	case *batchv1.Job:
		generateSelector(o)
	case *appsv1.DaemonSet:
		if o.Annotations[appsv1.DeprecatedTemplateGeneration] == "0" {
			o.Annotations[appsv1.DeprecatedTemplateGeneration] = "1"
		}
	case *autoscalingv1.HorizontalPodAutoscaler:
		delete(o.Annotations, currentMetricsAnnotation)
		delete(o.Annotations, conditionsAnnotation)
	case *corev1.Namespace:
		prepareNamespace(o)
	case *corev1.Service:
		prepareService(&o.Spec)
	case *corev1.PersistentVolume:
		o.Status.Phase = corev1.VolumePending
		o.Status.LastPhaseTransitionTime = new(metav1.Now())
	case *corev1.PersistentVolumeClaim:
		matchDataSources(&o.Spec)
	case *certificatesv1.CertificateSigningRequest:
		nameRequester(&o.Spec, creator)
	case *apiextensionsv1.CustomResourceDefinition:
		apiextensionsv1.SetDefaults_CustomResourceDefinition(o) // for status.storedVersions
	}
}

func generateSelector(job *batchv1.Job) {
	if manual := job.Spec.ManualSelector; manual != nil && *manual {
		return
	}
	template := &job.Spec.Template.ObjectMeta
	for key, value := range map[string]string{
		batchv1.JobNameLabel:       job.Name,
		"job-name":                 job.Name,
		batchv1.ControllerUidLabel: string(job.UID),
		"controller-uid":           string(job.UID),
	} {
		metav1.SetMetaDataLabel(template, key, cmp.Or(template.Labels[key], value))
	}
	job.Spec.Selector = cmp.Or(job.Spec.Selector, &metav1.LabelSelector{})
	if job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel] == "" {
		metav1.AddLabelToSelector(job.Spec.Selector, batchv1.ControllerUidLabel, string(job.UID))
	}
}

func prepareNamespace(namespace *corev1.Namespace) {
	labelWithName(namespace)
	namespace.Status.Phase = corev1.NamespaceActive
	if !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		namespace.Spec.Finalizers = append(namespace.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

// matchDataSources fills in either of the two fields from the other.
func matchDataSources(spec *corev1.PersistentVolumeClaimSpec) {
	source, ref := spec.DataSource, spec.DataSourceRef
	switch {
	case source != nil && ref == nil && isClaimOrSnapshot(source):
		spec.DataSourceRef = &corev1.TypedObjectReference{
			APIGroup: source.APIGroup,
			Kind:     source.Kind,
			Name:     source.Name,
		}
	case source != nil && ref == nil:
		spec.DataSource = nil
	case source == nil && ref != nil && (ref.Namespace == nil || *ref.Namespace == ""):
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	}
}

func isClaimOrSnapshot(source *corev1.TypedLocalObjectReference) bool {
	group := *cmp.Or(source.APIGroup, new(""))
	isClaim := group == "" && source.Kind == "PersistentVolumeClaim"
	return isClaim || group == "snapshot.storage.k8s.io" && source.Kind == "VolumeSnapshot"
}

func nameRequester(spec *certificatesv1.CertificateSigningRequestSpec, user authenticationv1.UserInfo) {
	spec.Username = user.Username
	spec.UID = user.UID
	spec.Groups = user.Groups
	spec.Extra = map[string]certificatesv1.ExtraValue{}
	for key, values := range user.Extra {
		spec.Extra[key] = certificatesv1.ExtraValue(values)
	}
}
