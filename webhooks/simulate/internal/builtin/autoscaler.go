package builtin

import (
	"cmp"
	"encoding/json"

	"github.com/pkg/errors"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A HorizontalPodAutoscaler in v1 keeps in these annotations what only v2 has fields for. They are not converted.
// The last two belong to the status, which no write of the object can set, and so are only dropped.
const (
	metricsAnnotation  = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorAnnotation = "autoscaling.alpha.kubernetes.io/behavior"

	currentMetricsAnnotation = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsAnnotation     = "autoscaling.alpha.kubernetes.io/conditions"
)

func onlyAClusterConverts(annotation string) error {
	return errors.Errorf("only a cluster converts the annotation %s: "+
		"write both the manifest and the rule in autoscaling/v2", annotation)
}

func newAutoscalerFrom(old *autoscalingv1.HorizontalPodAutoscaler) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	for _, key := range []string{metricsAnnotation, behaviorAnnotation} {
		if _, has := old.Annotations[key]; has {
			return nil, onlyAClusterConverts(key)
		}
	}
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(old.Spec.ScaleTargetRef),
		MinReplicas:    old.Spec.MinReplicas,
		MaxReplicas:    old.Spec.MaxReplicas,
	}
	if percent := old.Spec.TargetCPUUtilizationPercentage; percent != nil {
		spec.Metrics = append(spec.Metrics, cpuMetric(*percent))
	}
	delete(old.Annotations, currentMetricsAnnotation)
	delete(old.Annotations, conditionsAnnotation)
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: old.ObjectMeta,
		Spec:       spec,
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: old.Status.ObservedGeneration,
			LastScaleTime:      old.Status.LastScaleTime,
			CurrentReplicas:    old.Status.CurrentReplicas,
			DesiredReplicas:    old.Status.DesiredReplicas,
		},
	}, nil
}

func oldAutoscalerFrom(autoscaler *autoscalingv2.HorizontalPodAutoscaler) (*autoscalingv1.HorizontalPodAutoscaler, error) {
	if autoscaler.Spec.Behavior != nil {
		return nil, errors.Wrap(onlyAClusterConverts(behaviorAnnotation), "spec.behavior")
	}
	old := &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: autoscaler.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(autoscaler.Spec.ScaleTargetRef),
			MinReplicas:    autoscaler.Spec.MinReplicas,
			MaxReplicas:    autoscaler.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: autoscaler.Status.ObservedGeneration,
			LastScaleTime:      autoscaler.Status.LastScaleTime,
			CurrentReplicas:    autoscaler.Status.CurrentReplicas,
			DesiredReplicas:    autoscaler.Status.DesiredReplicas,
		},
	}
	for _, metric := range autoscaler.Spec.Metrics {
		r := metric.Resource
		if r == nil || r.Name != corev1.ResourceCPU || r.Target.AverageUtilization == nil {
			return nil, errors.Wrap(onlyAClusterConverts(metricsAnnotation), "spec.metrics")
		}
		first := cmp.Or(old.Spec.TargetCPUUtilizationPercentage, r.Target.AverageUtilization)
		old.Spec.TargetCPUUtilizationPercentage = first
	}
	return old, nil
}

func annotateWithJSON(metadata *metav1.ObjectMeta, key string, value any) {
	text, _ := json.Marshal(value) // an API type
	metav1.SetMetaDataAnnotation(metadata, key, string(text))
}
