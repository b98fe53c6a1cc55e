package builtin

import (
	"reflect"

	"github.com/pkg/errors"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Convert returns a copy of object as another kind. It knows the two resources that
// clusters serve in two forms by default, and refuses any other.
func Convert(object runtime.Object, to schema.GroupVersionKind) (converted runtime.Object, err error) {
	switch o := object.DeepCopyObject().(type) {
	case *autoscalingv1.HorizontalPodAutoscaler:
		converted, err = newAutoscalerFrom(o)
	case *autoscalingv2.HorizontalPodAutoscaler:
		converted, err = oldAutoscalerFrom(o)
	case *corev1.Event:
		converted = newEventFrom(o)
	case *eventsv1.Event:
		converted = oldEventFrom(o)
	}
	if err != nil {
		return nil, err
	}
	if converted == nil || reflect.TypeOf(converted).Elem() != GoType(to) {
		return nil, errors.New("only a cluster can do that for this kind; write it in that version")
	}
	converted.GetObjectKind().SetGroupVersionKind(to)
	return converted, nil
}

func newEventFrom(old *corev1.Event) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta:               old.ObjectMeta,
		EventTime:                old.EventTime,
		Series:                   (*eventsv1.EventSeries)(old.Series),
		ReportingController:      old.ReportingController,
		ReportingInstance:        old.ReportingInstance,
		Action:                   old.Action,
		Reason:                   old.Reason,
		Regarding:                old.InvolvedObject,
		Related:                  old.Related,
		Note:                     old.Message,
		Type:                     old.Type,
		DeprecatedSource:         old.Source,
		DeprecatedFirstTimestamp: old.FirstTimestamp,
		DeprecatedLastTimestamp:  old.LastTimestamp,
		DeprecatedCount:          old.Count,
	}
}

func oldEventFrom(event *eventsv1.Event) *corev1.Event {
	return &corev1.Event{
		ObjectMeta:          event.ObjectMeta,
		EventTime:           event.EventTime,
		Series:              (*corev1.EventSeries)(event.Series),
		ReportingController: event.ReportingController,
		ReportingInstance:   event.ReportingInstance,
		Action:              event.Action,
		Reason:              event.Reason,
		InvolvedObject:      event.Regarding,
		Related:             event.Related,
		Message:             event.Note,
		Type:                event.Type,
		Source:              event.DeprecatedSource,
		FirstTimestamp:      event.DeprecatedFirstTimestamp,
		LastTimestamp:       event.DeprecatedLastTimestamp,
		Count:               event.DeprecatedCount,
	}
}
