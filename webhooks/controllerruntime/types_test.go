package controllerruntime_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// The names of these types say nothing of their kind, which only the scheme knows.
var hubKind = schema.GroupVersionKind{Group: "batch.example.com", Version: "v1", Kind: "Job"}

const (
	mutatePath   = "/mutate-batch-example-com-v1-job"
	validatePath = "/validate-batch-example-com-v1-job"
)

type hub struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec `json:"spec"`
}

type spec struct {
	Paused     bool                  `json:"paused,omitempty"`
	Retries    int64                 `json:"retries,omitempty"`
	Memory     *resource.Quantity    `json:"memory,omitempty"`
	Steps      []step                `json:"steps,omitempty"`
	Containers []corev1.Container    `json:"containers,omitempty"`
	Limits     limits                `json:"limits,omitzero"`
	Window     *window               `json:"window,omitempty"`
	Tags       tags                  `json:"tags,omitzero"`
	Config     *runtime.RawExtension `json:"config,omitempty"`
}

type tags struct {
	Labels map[string]string `json:"labels,omitempty"`
}

// A window's Go form has members that a manifest may lack.
type window struct {
	Enabled bool            `json:"enabled"`
	Days    []string        `json:"days"`
	Length  metav1.Duration `json:"length,omitempty"`
	Limits  limits          `json:"limits,omitempty"`
}

type step struct {
	Name string `json:"name"`
}

type limits struct {
	Strict bool            `json:"strict,omitempty"`
	Max    int             `json:"max,omitempty"`
	Every  metav1.Duration `json:"every,omitzero"`
}

type spoke struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Attempts int64              `json:"attempts,omitempty"`
		Memory   *resource.Quantity `json:"memory,omitempty"`
		Window   *window            `json:"window,omitempty"`
	} `json:"spec"`
}

// forgetful is a spoke that copies too little metadata.
type forgetful struct{ spoke }

type inconvertible spoke

func copyOf[T any](in *T) *T {
	out := new(T)
	check(json.Unmarshal(must(json.Marshal(in)), out))
	return out
}

// DeepCopyObject is as exact as a generated one, since controller-runtime compares the copy with the object.
func (h *hub) DeepCopyObject() runtime.Object {
	out := *h
	h.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Steps = slices.Clone(h.Spec.Steps)
	out.Spec.Containers = (&corev1.PodSpec{Containers: h.Spec.Containers}).DeepCopy().Containers
	out.Spec.Tags.Labels = maps.Clone(h.Spec.Tags.Labels)
	if h.Spec.Memory != nil {
		out.Spec.Memory = new(h.Spec.Memory.DeepCopy())
	}
	if h.Spec.Window != nil {
		out.Spec.Window = new(*h.Spec.Window)
		out.Spec.Window.Days = slices.Clone(h.Spec.Window.Days)
	}
	return &out
}

func (s *spoke) DeepCopyObject() runtime.Object         { return copyOf(s) }
func (f *forgetful) DeepCopyObject() runtime.Object     { return copyOf(f) }
func (i *inconvertible) DeepCopyObject() runtime.Object { return copyOf(i) }

func (*hub) Hub() {}

func (s *spoke) ConvertTo(to conversion.Hub) error {
	out := to.(*hub)
	out.Spec.Window = s.Spec.Window
	switch out.ObjectMeta, out.Spec.Retries, out.Spec.Memory = s.ObjectMeta, s.Spec.Attempts-1, s.Spec.Memory; s.Name {
	case "unlucky":
		return errors.New("unlucky")
	case "annotated":
		metav1.SetMetaDataAnnotation(&out.ObjectMeta, "from", "spoke")
		delete(out.Labels, "a")
	}
	return nil
}

func (s *spoke) ConvertFrom(from conversion.Hub) error {
	in := from.(*hub)
	s.Spec.Window = in.Spec.Window
	s.ObjectMeta, s.Spec.Attempts, s.Spec.Memory = in.ObjectMeta, in.Spec.Retries+1, in.Spec.Memory
	if s.Name == "stashing" { // as Cluster API does, for the way back
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, "hub", string(must(json.Marshal(in))))
	}
	return nil
}

func (f *forgetful) ConvertFrom(from conversion.Hub) error {
	err := f.spoke.ConvertFrom(from)
	f.ObjectMeta = metav1.ObjectMeta{Name: f.Name}
	return err
}

// schemeOf gives the objects the versions v1, v2 and so on.
func schemeOf(versions ...runtime.Object) *runtime.Scheme {
	scheme := runtime.NewScheme()
	check(corev1.AddToScheme(scheme))
	for i, object := range versions {
		scheme.AddKnownTypeWithName(hubKind.GroupKind().WithVersion("v"+string(rune('1'+i))), object)
	}
	return scheme
}

func newScheme() *runtime.Scheme { return schemeOf(&hub{}, &spoke{}, &forgetful{}) }

// A handler is a defaulter and a validator. It is told which method was called.
type handler[T runtime.Object] func(ctx context.Context, method string, objects ...T) (admission.Warnings, error)

func (h handler[T]) Default(ctx context.Context, object T) error {
	_, err := h(ctx, "Default", object)
	return err
}

func (h handler[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	return h(ctx, "ValidateCreate", object)
}

func (h handler[T]) ValidateUpdate(ctx context.Context, old, updated T) (admission.Warnings, error) {
	return h(ctx, "ValidateUpdate", old, updated)
}

func (h handler[T]) ValidateDelete(ctx context.Context, object T) (admission.Warnings, error) {
	return h(ctx, "ValidateDelete", object)
}

func returning(err error, warnings ...string) handler[*hub] {
	return func(context.Context, string, ...*hub) (admission.Warnings, error) { return warnings, err }
}

func editing(edit func(*hub)) handler[*hub] {
	return func(_ context.Context, _ string, objects ...*hub) (admission.Warnings, error) {
		edit(objects[0])
		return nil, nil
	}
}
