package builtin

import (
	"cmp"
	"maps"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

func defaultPod(pod *corev1.Pod) {
	poddefaults.Apply(&pod.Spec)
	status := &pod.Status
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	if len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	}
}

func defaultReplicationController(controller *corev1.ReplicationController) {
	template := controller.Spec.Template
	if template == nil {
		return
	}
	if len(controller.Spec.Selector) == 0 {
		controller.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(controller.Labels) == 0 {
		controller.Labels = maps.Clone(template.Labels)
	}
}

func defaultDeploymentStrategy(strategy *appsv1.DeploymentStrategy) {
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		strategy.RollingUpdate = cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	}
	update := strategy.RollingUpdate
	if update == nil {
		return
	}
	limit := intstr.FromInt32(0) // the API server's own type has no way to leave them out
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		limit = intstr.FromString("25%")
	}
	update.MaxUnavailable = cmp.Or(update.MaxUnavailable, new(limit))
	update.MaxSurge = cmp.Or(update.MaxSurge, new(limit))
}

func defaultDaemonSet(set *appsv1.DaemonSet) {
	if _, ok := set.Annotations[appsv1.DeprecatedTemplateGeneration]; !ok {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, appsv1.DeprecatedTemplateGeneration, "0")
	}
	strategy := &set.Spec.UpdateStrategy
	var unavailable int32
	if strategy.Type == "" || strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		strategy.RollingUpdate = cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		unavailable = 1
	}
	if update := strategy.RollingUpdate; update != nil {
		update.MaxUnavailable = cmp.Or(update.MaxUnavailable, new(intstr.FromInt32(unavailable)))
		update.MaxSurge = cmp.Or(update.MaxSurge, new(intstr.FromInt32(0)))
	}
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		strategy.RollingUpdate = cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if update := strategy.RollingUpdate; update != nil && strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType {
		update.Partition = cmp.Or(update.Partition, new(int32(0)))
	}
	for i := range spec.VolumeClaimTemplates {
		spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	}
}

// defaultJob is not for the template in a CronJob, which gets none of these.
func defaultJob(job *batchv1.Job) {
	if len(job.Labels) == 0 {
		// The API server shares the map too, so the Job gets the labels that generateSelector adds.
		job.Labels = job.Spec.Template.Labels
	}
	spec := &job.Spec
	if spec.Completions == nil && spec.Parallelism == nil {
		spec.Completions = new(int32(1))
	}
	spec.Parallelism = cmp.Or(spec.Parallelism, new(int32(1)))
	spec.CompletionMode = cmp.Or(spec.CompletionMode, new(batchv1.NonIndexedCompletion))
	spec.Suspend = cmp.Or(spec.Suspend, new(false))
	spec.ManualSelector = cmp.Or(spec.ManualSelector, new(false))

	retries := int32(6)
	if spec.BackoffLimitPerIndex != nil {
		retries = math.MaxInt32
	}
	spec.BackoffLimit = cmp.Or(spec.BackoffLimit, &retries)

	replacement := batchv1.TerminatingOrFailed
	if spec.PodFailurePolicy != nil {
		replacement = batchv1.Failed
	}
	spec.PodReplacementPolicy = cmp.Or(spec.PodReplacementPolicy, &replacement)
}

const defaultCPUTarget int32 = 80

func defaultOldAutoscaler(autoscaler *autoscalingv1.HorizontalPodAutoscaler) {
	if _, hasOthers := autoscaler.Annotations[metricsAnnotation]; !hasOthers {
		spec := &autoscaler.Spec
		spec.TargetCPUUtilizationPercentage = cmp.Or(spec.TargetCPUUtilizationPercentage, new(defaultCPUTarget))
	}
	current := autoscaler.Status.CurrentCPUUtilizationPercentage
	if _, has := autoscaler.Annotations[currentMetricsAnnotation]; !has && current != nil {
		annotateWithJSON(&autoscaler.ObjectMeta, currentMetricsAnnotation, []autoscalingv1.MetricStatus{{
			Type:     autoscalingv1.ResourceMetricSourceType,
			Resource: &autoscalingv1.ResourceMetricStatus{Name: corev1.ResourceCPU, CurrentAverageUtilization: current},
		}})
	}
}

func defaultAutoscaler(spec *autoscalingv2.HorizontalPodAutoscalerSpec) {
	if len(spec.Metrics) == 0 {
		spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(defaultCPUTarget)}
	}
	behavior := spec.Behavior
	if behavior == nil {
		return
	}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	allPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}

	behavior.ScaleUp = cmp.Or(behavior.ScaleUp, &autoscalingv2.HPAScalingRules{})
	behavior.ScaleUp.StabilizationWindowSeconds = cmp.Or(behavior.ScaleUp.StabilizationWindowSeconds, new(int32(0)))
	if behavior.ScaleUp.Policies == nil {
		behavior.ScaleUp.Policies = []autoscalingv2.HPAScalingPolicy{fourPods, allPods}
	}
	behavior.ScaleDown = cmp.Or(behavior.ScaleDown, &autoscalingv2.HPAScalingRules{})
	if behavior.ScaleDown.Policies == nil {
		behavior.ScaleDown.Policies = []autoscalingv2.HPAScalingPolicy{allPods}
	}
}

func cpuMetric(percent int32) autoscalingv2.MetricSpec {
	target := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent}
	return autoscalingv2.MetricSpec{
		Type:     autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{Name: corev1.ResourceCPU, Target: target},
	}
}
