package builtin

import (
	"cmp"
	"encoding/json"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A HorizontalPodAutoscaler in v1 keeps in these annotations what only v2 has fields for.
// The last two belong to the status, which no write of the object can set, and are not converted.
const (
	metricsAnnotation  = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorAnnotation = "autoscaling.alpha.kubernetes.io/behavior"

	currentMetricsAnnotation = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsAnnotation     = "autoscaling.alpha.kubernetes.io/conditions"
)

func newAutoscalerFrom(old *autoscalingv1.HorizontalPodAutoscaler) *autoscalingv2.HorizontalPodAutoscaler {
	spec := autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(old.Spec.ScaleTargetRef),
		MinReplicas:    old.Spec.MinReplicas,
		MaxReplicas:    old.Spec.MaxReplicas,
	}
	// The API server too ignores an annotation that it cannot read.
	var metrics []autoscalingv1.MetricSpec
	if json.Unmarshal([]byte(old.Annotations[metricsAnnotation]), &metrics) == nil {
		for _, metric := range metrics {
			spec.Metrics = append(spec.Metrics, newMetricFrom(metric))
		}
	}
	if percent := old.Spec.TargetCPUUtilizationPercentage; percent != nil {
		spec.Metrics = append(spec.Metrics, cpuMetric(*percent))
	}
	if json.Unmarshal([]byte(old.Annotations[behaviorAnnotation]), &spec.Behavior) != nil {
		spec.Behavior = nil
	}
	onlyInV1 := []string{metricsAnnotation, behaviorAnnotation, currentMetricsAnnotation, conditionsAnnotation}
	for _, key := range onlyInV1 {
		delete(old.Annotations, key)
	}
	return &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: old.ObjectMeta,
		Spec:       spec,
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: old.Status.ObservedGeneration,
			LastScaleTime:      old.Status.LastScaleTime,
			CurrentReplicas:    old.Status.CurrentReplicas,
			DesiredReplicas:    old.Status.DesiredReplicas,
		},
	}
}

func oldAutoscalerFrom(autoscaler *autoscalingv2.HorizontalPodAutoscaler) *autoscalingv1.HorizontalPodAutoscaler {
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
	var others []autoscalingv1.MetricSpec
	for _, metric := range autoscaler.Spec.Metrics {
		if r := metric.Resource; r != nil && r.Name == corev1.ResourceCPU && r.Target.AverageUtilization != nil {
			first := cmp.Or(old.Spec.TargetCPUUtilizationPercentage, r.Target.AverageUtilization)
			old.Spec.TargetCPUUtilizationPercentage = first
		} else {
			others = append(others, oldMetricFrom(metric))
		}
	}
	if others != nil {
		annotateWithJSON(&old.ObjectMeta, metricsAnnotation, others)
	}
	if behavior := autoscaler.Spec.Behavior; behavior != nil {
		annotateWithJSON(&old.ObjectMeta, behaviorAnnotation, untaggedBehavior(behavior))
	}
	return old
}

func annotateWithJSON(metadata *metav1.ObjectMeta, key string, value any) {
	text, _ := json.Marshal(value) // an API type
	metav1.SetMetaDataAnnotation(metadata, key, string(text))
}

// untaggedBehavior encodes as the API server's own type does, which has no JSON tags.
func untaggedBehavior(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior) any {
	type policy struct {
		Type                 autoscalingv2.HPAScalingPolicyType
		Value, PeriodSeconds int32
	}
	type rules struct {
		StabilizationWindowSeconds *int32
		SelectPolicy               *autoscalingv2.ScalingPolicySelect
		Policies                   []policy
		Tolerance                  *resource.Quantity
	}
	untagged := func(in *autoscalingv2.HPAScalingRules) *rules {
		if in == nil {
			return nil
		}
		out := &rules{in.StabilizationWindowSeconds, in.SelectPolicy, nil, in.Tolerance}
		for _, p := range in.Policies {
			out.Policies = append(out.Policies, policy(p))
		}
		return out
	}
	return struct{ ScaleUp, ScaleDown *rules }{untagged(behavior.ScaleUp), untagged(behavior.ScaleDown)}
}

func newMetricFrom(old autoscalingv1.MetricSpec) autoscalingv2.MetricSpec {
	metric := autoscalingv2.MetricSpec{Type: autoscalingv2.MetricSourceType(old.Type)}
	if m := old.Resource; m != nil {
		target := targetOf(m.TargetAverageUtilization, m.TargetAverageValue, nil)
		metric.Resource = &autoscalingv2.ResourceMetricSource{Name: m.Name, Target: target}
	}
	if m := old.ContainerResource; m != nil {
		metric.ContainerResource = &autoscalingv2.ContainerResourceMetricSource{
			Name:      m.Name,
			Container: m.Container,
			Target:    targetOf(m.TargetAverageUtilization, m.TargetAverageValue, nil),
		}
	}
	if m := old.Pods; m != nil {
		metric.Pods = &autoscalingv2.PodsMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: m.MetricName, Selector: m.Selector},
			Target: targetOf(nil, &m.TargetAverageValue, nil),
		}
	}
	if m := old.Object; m != nil {
		metric.Object = &autoscalingv2.ObjectMetricSource{
			DescribedObject: autoscalingv2.CrossVersionObjectReference(m.Target),
			Metric:          autoscalingv2.MetricIdentifier{Name: m.MetricName, Selector: m.Selector},
			Target:          targetOf(nil, m.AverageValue, &m.TargetValue),
		}
	}
	if m := old.External; m != nil {
		metric.External = &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: m.MetricName, Selector: m.MetricSelector},
			Target: targetOf(nil, m.TargetAverageValue, m.TargetValue),
		}
	}
	return metric
}

func targetOf(utilization *int32, average, value *resource.Quantity) autoscalingv2.MetricTarget {
	target := autoscalingv2.MetricTarget{AverageUtilization: utilization, AverageValue: average, Value: value}
	switch {
	case utilization != nil:
		target.Type = autoscalingv2.UtilizationMetricType
	case average != nil:
		target.Type = autoscalingv2.AverageValueMetricType
	default:
		target.Type = autoscalingv2.ValueMetricType
	}
	return target
}

func oldMetricFrom(metric autoscalingv2.MetricSpec) autoscalingv1.MetricSpec {
	old := autoscalingv1.MetricSpec{Type: autoscalingv1.MetricSourceType(metric.Type)}
	if m := metric.Resource; m != nil {
		old.Resource = &autoscalingv1.ResourceMetricSource{
			Name:                     m.Name,
			TargetAverageUtilization: m.Target.AverageUtilization,
			TargetAverageValue:       m.Target.AverageValue,
		}
	}
	if m := metric.ContainerResource; m != nil {
		old.ContainerResource = &autoscalingv1.ContainerResourceMetricSource{
			Name:                     m.Name,
			Container:                m.Container,
			TargetAverageUtilization: m.Target.AverageUtilization,
			TargetAverageValue:       m.Target.AverageValue,
		}
	}
	if m := metric.Pods; m != nil {
		old.Pods = &autoscalingv1.PodsMetricSource{
			MetricName:         m.Metric.Name,
			Selector:           m.Metric.Selector,
			TargetAverageValue: *cmp.Or(m.Target.AverageValue, &resource.Quantity{}),
		}
	}
	if m := metric.Object; m != nil {
		old.Object = &autoscalingv1.ObjectMetricSource{
			Target:       autoscalingv1.CrossVersionObjectReference(m.DescribedObject),
			MetricName:   m.Metric.Name,
			Selector:     m.Metric.Selector,
			TargetValue:  *cmp.Or(m.Target.Value, &resource.Quantity{}),
			AverageValue: m.Target.AverageValue,
		}
	}
	if m := metric.External; m != nil {
		old.External = &autoscalingv1.ExternalMetricSource{
			MetricName:         m.Metric.Name,
			MetricSelector:     m.Metric.Selector,
			TargetValue:        m.Target.Value,
			TargetAverageValue: m.Target.AverageValue,
		}
	}
	return old
}
