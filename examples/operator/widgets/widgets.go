// Package widgets holds the two versions of a custom resource, and its handlers.
package widgets

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
)

// Hub is the version that the handlers see, whichever one the client used.
var Hub = schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Widget"}

// V1 is the first version.
type V1 struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size      int64  `json:"size,omitempty"`
		ConfigMap string `json:"configMap,omitempty"`
	} `json:"spec"`
}

// V2 is the hub.
type V2 struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas int64                        `json:"replicas,omitempty"`
		Config   *corev1.LocalObjectReference `json:"config,omitempty"`
	} `json:"spec"`
}

// Register adds defaulting, validation and conversion.
func Register(wh *webhooks.WebHook, converter *conversion.Handler, reader client.Reader) {
	resource := Hub.GroupVersion().WithResource("widgets")
	webhooks.Mutate(wh, webhooks.On("/default", resource, admissionv1.Create, admissionv1.Update), setDefaults)
	webhooks.Validate(wh, webhooks.On("/validate", resource, admissionv1.Create, admissionv1.Update), configMustExist(reader))
	conversion.Add(converter, Hub, "v1", toHub, fromHub)
}

func setDefaults(_ context.Context, r *webhooks.Request[V2]) error {
	r.New.Spec.Replicas = max(r.New.Spec.Replicas, 1)
	return nil
}

func configMustExist(reader client.Reader) func(context.Context, *webhooks.Request[V2]) error {
	return func(ctx context.Context, r *webhooks.Request[V2]) error {
		config := r.New.Spec.Config
		if config == nil || r.OnlyRemovesFinalizers() {
			return nil
		}
		err := reader.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: config.Name}, &corev1.ConfigMap{})
		if apierrors.IsNotFound(err) {
			return field.NotFound(field.NewPath("spec", "config", "name"), config.Name)
		}
		return webhooks.Failure(err) // an outage is no verdict
	}
}

func toHub(_ context.Context, in *V1, out *V2) error {
	out.Spec.Replicas = in.Spec.Size
	if in.Spec.ConfigMap != "" {
		out.Spec.Config = &corev1.LocalObjectReference{Name: in.Spec.ConfigMap}
	}
	return nil
}

func fromHub(_ context.Context, in *V2, out *V1) error {
	out.Spec.Size = in.Spec.Replicas
	if in.Spec.Config != nil {
		out.Spec.ConfigMap = in.Spec.Config.Name
	}
	return nil
}
