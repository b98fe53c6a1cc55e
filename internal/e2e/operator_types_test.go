package e2e

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// A Database is shaped like the kinds of real operators. A "marker" tag stands for a kubebuilder marker.
type (
	databaseV2 struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata,omitempty"`
		Spec              struct {
			databaseSpec `json:",inline"`
			Replicas     *int32                 `json:"replicas,omitempty"`
			Timeout      metav1.Duration        `json:"timeout,omitempty"`
			Template     corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
		Status databaseStatus `json:"status,omitempty"`
	}
	databaseV1 struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata,omitempty"`
		Spec              struct {
			databaseSpec   `json:",inline"`
			Size           int32                  `json:"size,omitempty"`
			TimeoutSeconds int64                  `json:"timeoutSeconds,omitempty"`
			Pod            corev1.PodTemplateSpec `json:"pod"`
		} `json:"spec"`
		Status databaseStatus `json:"status,omitempty"`
	}
	databaseSpec struct {
		Enabled  bool                           `json:"enabled"`
		AutoHeal bool                           `json:"autoHeal,omitempty" marker:"default=true"`
		Fixed    *databaseFixed                 `json:"fixed,omitempty" marker:"immutable"`
		Claims   []corev1.PersistentVolumeClaim `json:"claims,omitempty" marker:"immutable"`
		Backup   databaseBackup                 `json:"backup,omitempty"`
		Archive  databaseBackup                 `json:"archive,omitzero"`
		Peers    []string                       `json:"peers" marker:"nullable"`
		Port     intstr.IntOrString             `json:"port,omitempty"`
		Config   *runtime.RawExtension          `json:"config,omitempty"`
	}
	databaseFixed struct {
		Name      string                      `json:"name,omitempty"`
		Resources corev1.ResourceRequirements `json:"resources,omitempty"`
		Every     *metav1.Duration            `json:"every,omitempty"`
		CPU       *resource.Quantity          `json:"cpu,omitempty"`
	}
	databaseBackup struct {
		Compress bool              `json:"compress,omitempty"`
		Keep     int32             `json:"keep,omitempty"`
		Size     resource.Quantity `json:"size,omitempty"`
	}
	databaseStatus struct {
		Ready int32 `json:"ready"`
	}
)

func (s *databaseSpec) deepCopy() databaseSpec {
	out := *s
	out.Claims = (&corev1.PersistentVolumeClaimList{Items: s.Claims}).DeepCopy().Items
	out.Backup.Size = s.Backup.Size.DeepCopy()
	out.Archive.Size = s.Archive.Size.DeepCopy()
	out.Peers = slices.Clone(s.Peers)
	out.Config = s.Config.DeepCopy()
	if s.Fixed != nil {
		out.Fixed = &databaseFixed{Name: s.Fixed.Name, Resources: *s.Fixed.Resources.DeepCopy(), Every: s.Fixed.Every.DeepCopy()}
		if s.Fixed.CPU != nil {
			out.Fixed.CPU = new(s.Fixed.CPU.DeepCopy())
		}
	}
	return out
}

func (d *databaseV2) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	out.Spec.databaseSpec = d.Spec.deepCopy()
	out.Spec.Template = *d.Spec.Template.DeepCopy()
	if d.Spec.Replicas != nil {
		out.Spec.Replicas = new(*d.Spec.Replicas)
	}
	return &out
}

func (d *databaseV1) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	out.Spec.databaseSpec = d.Spec.deepCopy()
	out.Spec.Pod = *d.Spec.Pod.DeepCopy()
	return &out
}

func (*databaseV2) Hub() {}

func (d *databaseV1) ConvertTo(hub ctrlconversion.Hub) error {
	out := hub.(*databaseV2)
	out.ObjectMeta = d.ObjectMeta
	out.Status = d.Status
	out.Spec.databaseSpec = d.Spec.databaseSpec
	out.Spec.Template = d.Spec.Pod
	out.Spec.Timeout.Duration = time.Duration(d.Spec.TimeoutSeconds) * time.Second
	if d.Spec.Size != 0 {
		out.Spec.Replicas = &d.Spec.Size
	}
	return nil
}

func (d *databaseV1) ConvertFrom(hub ctrlconversion.Hub) error {
	in := hub.(*databaseV2)
	d.ObjectMeta = in.ObjectMeta
	d.Status = in.Status
	d.Spec.databaseSpec = in.Spec.databaseSpec
	d.Spec.Pod = in.Spec.Template
	d.Spec.TimeoutSeconds = int64(in.Spec.Timeout.Seconds())
	if in.Spec.Replicas != nil {
		d.Spec.Size = *in.Spec.Replicas
	}
	return nil
}

// databaseEdits are what real defaulters do. A manifest asks for one by an annotation.
var databaseEdits = map[string]func(*databaseV2){
	"nothing": func(*databaseV2) {},
	"label":   func(d *databaseV2) { metav1.SetMetaDataLabel(&d.Spec.Template.ObjectMeta, "database", d.Name) },
	"empty map": func(d *databaseV2) {
		if d.Labels == nil {
			d.Labels = map[string]string{}
		}
	},
	"bools off": func(d *databaseV2) { d.Spec.AutoHeal, d.Spec.Backup.Compress = false, false },
	"archive":   func(d *databaseV2) { d.Spec.Archive.Keep = 7 },
	"cleared":   func(d *databaseV2) { d.Spec.Archive, d.Spec.Peers, d.Spec.Config = databaseBackup{}, nil, nil },
	"sidecar": func(d *databaseV2) {
		pod := &d.Spec.Template.Spec
		if !slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == "exporter" }) {
			app := pod.Containers[0]
			pod.Containers = append(pod.Containers, corev1.Container{Name: "exporter", Image: app.Image, VolumeMounts: app.VolumeMounts})
		}
	},
	"init container": func(d *databaseV2) {
		pod := &d.Spec.Template.Spec
		pod.InitContainers = []corev1.Container{*pod.Containers[0].DeepCopy()}
	},
	"first variable": func(d *databaseV2) {
		for i := range d.Spec.Template.Spec.Containers {
			c := &d.Spec.Template.Spec.Containers[i]
			others := slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "DATABASE" })
			c.Env = append([]corev1.EnvVar{{Name: "DATABASE", Value: d.Name}}, others...)
		}
	},
	"rebuilt variables": func(d *databaseV2) {
		c := &d.Spec.Template.Spec.Containers[0]
		var rebuilt []corev1.EnvVar
		for _, v := range c.Env {
			rebuilt = append(rebuilt, corev1.EnvVar{Name: strings.ToUpper(v.Name), Value: strings.ToUpper(v.Value)})
		}
		slices.SortFunc(rebuilt, func(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) })
		c.Env = rebuilt
	},
	"claims": func(d *databaseV2) {
		for i := range d.Spec.Claims {
			d.Spec.Claims[i].Spec.VolumeMode = new(corev1.PersistentVolumeFilesystem)
		}
	},
}

type databaseWebhook struct{}

func (databaseWebhook) Default(_ context.Context, d *databaseV2) error {
	if d.Spec.Replicas == nil {
		d.Spec.Replicas = new(int32(1))
	}
	databaseEdits[d.Annotations["edit"]](d)
	return nil
}

func (databaseWebhook) ValidateCreate(_ context.Context, d *databaseV2) (admission.Warnings, error) {
	if *d.Spec.Replicas > 5 {
		return nil, field.Invalid(field.NewPath("spec", "replicas"), *d.Spec.Replicas, "too many")
	}
	return nil, nil
}

func (databaseWebhook) ValidateUpdate(_ context.Context, old, d *databaseV2) (admission.Warnings, error) {
	if !equality.Semantic.DeepEqual(old.Spec.Template, d.Spec.Template) {
		return nil, errors.New("the template has changed")
	}
	return nil, nil
}

func (databaseWebhook) ValidateDelete(context.Context, *databaseV2) (admission.Warnings, error) {
	return nil, nil
}

type jsonSchema = apiextensionsv1.JSONSchemaProps

// openAPIOf returns the schema that controller-gen would, but that each list item may
// also have the field "future", as under a CRD that is newer than the operator.
func openAPIOf(t reflect.Type) jsonSchema {
	switch t {
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[intstr.IntOrString]():
		return jsonSchema{XIntOrString: true}
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[metav1.Time]():
		return jsonSchema{Type: "string"}
	case reflect.TypeFor[runtime.RawExtension]():
		return jsonSchema{Type: "object", XPreserveUnknownFields: new(true)}
	case reflect.TypeFor[metav1.ObjectMeta]():
		return openAPIOf(reflect.TypeFor[struct {
			Name   string            `json:"name,omitempty"`
			Labels map[string]string `json:"labels,omitempty"`
		}]())
	}
	switch t.Kind() {
	case reflect.Pointer:
		return openAPIOf(t.Elem())
	case reflect.String:
		return jsonSchema{Type: "string"}
	case reflect.Bool:
		return jsonSchema{Type: "boolean"}
	case reflect.Map:
		return jsonSchema{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: new(openAPIOf(t.Elem()))}}
	case reflect.Slice:
		item := openAPIOf(t.Elem())
		if item.Properties != nil {
			item.Properties["future"] = jsonSchema{Type: "string"}
		}
		return jsonSchema{Type: "array", MaxItems: new(int64(16)), Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
	case reflect.Struct:
		object := jsonSchema{Type: "object", Properties: map[string]jsonSchema{}}
		addProperties(&object, t)
		return object
	default:
		return jsonSchema{Type: "integer"}
	}
}

func addProperties(object *jsonSchema, t reflect.Type) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			addProperties(object, f.Type)
			continue
		}
		property := openAPIOf(f.Type)
		switch f.Tag.Get("marker") {
		case "default=true":
			property.Default = &apiextensionsv1.JSON{Raw: []byte("true")}
		case "immutable":
			property.XValidations = apiextensionsv1.ValidationRules{{Rule: "self == oldSelf", Message: "is immutable"}}
		case "nullable":
			property.Nullable = true
		}
		object.Properties[name] = property
		if !strings.Contains(options, "omit") && !property.Nullable {
			object.Required = append(object.Required, name)
		}
	}
}
