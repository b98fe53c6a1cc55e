package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	peerconversion "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

// A conversionInput is the content of one ConversionReview. The API server sends one object in each.
type conversionInput struct {
	content string
	object  *Pipeline
	copies  int
	heldOut bool
}

func conversionInputs() []conversionInput {
	deployment := parse[*appsv1.Deployment](captured("deployment-create").object)
	return []conversionInput{
		{"8 steps", newPipeline(8), 1, false},
		{"200 steps", newPipeline(200), 1, false},
		{"Pod template", pipelineRunning(deployment), 1, false},
		{"200 objects (synthetic)", newPipeline(8), 200, false},
		{"1 step", newPipeline(1), 1, true},
		{"2000 steps", newPipeline(2000), 1, true},
		{"Pod template", pipelineRunning(batchDeployment(4)), 1, true},
		{"Pod template", pipelineRunning(batchDeployment(50)), 1, true},
		{"100 objects (synthetic)", newPipeline(20), 100, true},
	}
}

func (in conversionInput) String() string {
	name := in.content + ", " + size(len(in.review(in.object, "v2")))
	if in.heldOut {
		name += "*"
	}
	return name
}

func (in conversionInput) review(object any, version string) []byte {
	// As in a review from the API server, the keys are sorted.
	sorted := must(json.Marshal(parse[any](must(json.Marshal(object)))))
	return fmt.Appendf(nil, `{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1",`+
		`"request":{"uid":"1","desiredAPIVersion":"example.com/%s","objects":[%s]},"response":{"uid":"","convertedObjects":null,"result":{"metadata":{}}}}`,
		version, bytes.Join(slices.Repeat([][]byte{sorted}, in.copies), []byte(",")))
}

func (in conversionInput) jobs() []job {
	var h conversion.Handler
	conversion.Add(&h, pipelineKind, "v2", toV1, toV2)
	conversion.Add(&h, pipelineKind, "v3",
		func(ctx context.Context, in *pipelineV3, out *Pipeline) error {
			return toV1(ctx, (*pipelineV2)(in), out)
		},
		func(ctx context.Context, in *Pipeline, out *pipelineV3) error {
			return toV2(ctx, in, (*pipelineV2)(out))
		})
	conversion.Add(&h, pipelineKind, "v4", func(context.Context, *pipelineV4, *Pipeline) error { return errors.ErrUnsupported }, toV4)
	ours, peer := mount(&h), mount(peerconversion.NewWebhookHandler(scheme, peerconversion.NewRegistry()))

	var spoke pipelineV2
	spoke.SetGroupVersionKind(pipelineKind.GroupKind().WithVersion("v2"))
	check(spoke.ConvertFrom(in.object))
	return []job{
		{"hub to spoke", ours, peer, in.review(in.object, "v2"), converted},
		{"spoke to hub", ours, peer, in.review(&spoke, "v1"), converted},
		{"spoke to spoke", ours, peer, in.review(&spoke, "v3"), converted},
		{"annotating", ours, peer, in.review(in.object, "v4"), converted},
	}
}

func reportConversion(out io.Writer) {
	m, all := newMatrix(out, "Conversion"), map[bool][]ratio{}
	for _, in := range conversionInputs() {
		if *tuning && in.heldOut {
			continue
		}
		for _, j := range in.jobs() {
			all[in.heldOut] = append(all[in.heldOut], m.measure(in.String(), j))
		}
	}
	m.printRatios(out, "Ratios of conversion")
	printMeans(out, "Geometric mean of conversion", all)
}
