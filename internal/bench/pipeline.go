package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	peerconversion "sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/hookmux/hookmux/internal/fixture"
)

// Pipeline is a custom resource, and the hub of its two versions.
type Pipeline struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Steps  []step                  `json:"steps"`
		Runner *corev1.PodTemplateSpec `json:"runner,omitempty"`
	} `json:"spec"`
}

type step struct {
	Name    string            `json:"name"`
	Retries int64             `json:"retries,omitempty"`
	After   []string          `json:"after,omitempty"`
	Params  map[string]string `json:"params,omitempty"`
}

type pipelineV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Tasks    []step                  `json:"tasks"`
		Template *corev1.PodTemplateSpec `json:"template,omitempty"`
	} `json:"spec"`
}

type (
	pipelineV3 pipelineV2
	pipelineV4 pipelineV2
)

var pipelineKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Pipeline"}

func newPipeline(steps int) *Pipeline {
	// What the API server adds to a stored custom resource is taken from a real one.
	type review struct{ Request struct{ Objects []*Pipeline } }
	p := parse[review](fixture.Review("conversionreview")).Request.Objects[0]
	p.SetGroupVersionKind(pipelineKind)
	for i := range steps {
		p.Spec.Steps = append(p.Spec.Steps, step{
			fmt.Sprint("step-", i), int64(i % 3), []string{fmt.Sprint("step-", i/2)}, map[string]string{"image": "builder:3", "shard": fmt.Sprint(i)},
		})
	}
	return p
}

// pipelineRunning has the metadata and the Pod template of d, as many custom resources do.
func pipelineRunning(d *appsv1.Deployment) *Pipeline {
	p := newPipeline(1)
	p.ObjectMeta, p.Spec.Runner = d.ObjectMeta, &d.Spec.Template
	return p
}

func toV2(_ context.Context, in *Pipeline, out *pipelineV2) error {
	out.Spec.Tasks, out.Spec.Template = in.Spec.Steps, in.Spec.Runner
	return nil
}
func toV1(_ context.Context, in *pipelineV2, out *Pipeline) error {
	out.Spec.Steps, out.Spec.Runner = in.Spec.Tasks, in.Spec.Template
	return nil
}

// toV4 leaves a note for the way back, as a version that lacks a field has to.
func toV4(ctx context.Context, in *Pipeline, out *pipelineV4) error {
	metav1.SetMetaDataAnnotation(&out.ObjectMeta, "example.com/converted-from", "v1")
	return toV2(ctx, in, (*pipelineV2)(out))
}

// The rest is what controller-runtime asks of a type.

func copySteps(steps []step) []step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].After, steps[i].Params = slices.Clone(steps[i].After), maps.Clone(steps[i].Params)
	}
	return steps
}

func (p *Pipeline) DeepCopyObject() runtime.Object {
	c := *p
	c.ObjectMeta, c.Spec.Steps, c.Spec.Runner = *p.DeepCopy(), copySteps(p.Spec.Steps), p.Spec.Runner.DeepCopy()
	return &c
}

func (p *pipelineV2) DeepCopyObject() runtime.Object {
	c := *p
	c.ObjectMeta, c.Spec.Tasks, c.Spec.Template = *p.DeepCopy(), copySteps(p.Spec.Tasks), p.Spec.Template.DeepCopy()
	return &c
}

func (p *pipelineV3) DeepCopyObject() runtime.Object {
	return (*pipelineV3)((*pipelineV2)(p).DeepCopyObject().(*pipelineV2))
}

func (p *pipelineV4) DeepCopyObject() runtime.Object {
	return (*pipelineV4)((*pipelineV2)(p).DeepCopyObject().(*pipelineV2))
}

func (*Pipeline) Hub() {}

func (p *pipelineV2) ConvertTo(hub peerconversion.Hub) error {
	hub.(*Pipeline).ObjectMeta = p.ObjectMeta
	return toV1(context.Background(), p, hub.(*Pipeline))
}

func (p *pipelineV2) ConvertFrom(hub peerconversion.Hub) error {
	p.ObjectMeta = hub.(*Pipeline).ObjectMeta
	return toV2(context.Background(), hub.(*Pipeline), p)
}

func (p *pipelineV3) ConvertTo(hub peerconversion.Hub) error { return (*pipelineV2)(p).ConvertTo(hub) }

func (p *pipelineV3) ConvertFrom(hub peerconversion.Hub) error {
	return (*pipelineV2)(p).ConvertFrom(hub)
}

func (*pipelineV4) ConvertTo(peerconversion.Hub) error { return errors.ErrUnsupported }

func (p *pipelineV4) ConvertFrom(hub peerconversion.Hub) error {
	p.ObjectMeta = hub.(*Pipeline).ObjectMeta
	return toV4(context.Background(), hub.(*Pipeline), p)
}
