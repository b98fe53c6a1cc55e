package v1

import (
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v2 "github.com/hookmux/hookmux/examples/operator/api/v2"
)

// ConvertTo fills the hub in from w.
func (w *Widget) ConvertTo(hub conversion.Hub) error {
	out := hub.(*v2.Widget)
	out.ObjectMeta, out.Spec.Replicas = w.ObjectMeta, w.Spec.Size
	if w.Spec.ConfigMap != "" {
		out.Spec.Config = &v2.ConfigReference{Name: w.Spec.ConfigMap}
	}
	return nil
}

// ConvertFrom fills w in from the hub.
func (w *Widget) ConvertFrom(hub conversion.Hub) error {
	in := hub.(*v2.Widget)
	w.ObjectMeta, w.Spec.Size = in.ObjectMeta, in.Spec.Replicas
	if in.Spec.Config != nil {
		w.Spec.ConfigMap = in.Spec.Config.Name
	}
	return nil
}
