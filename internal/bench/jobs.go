package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	peerlog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/webhooks"
)

const path = "/hook"

// A job is the same work, done by hookmux and by controller-runtime.
type job struct {
	name       string
	ours, peer http.Handler
	body       []byte
	want       outcome
}

var (
	scheme     = newScheme()
	everything = webhooks.On(path, schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}, webhooks.Any)
	anyKind    = schema.GroupKind{Group: webhooks.Any, Kind: webhooks.Any}
)

func newScheme() *runtime.Scheme {
	peerlog.SetLogger(logr.Discard())
	s := runtime.NewScheme()
	check(errors.Join(corev1.AddToScheme(s), appsv1.AddToScheme(s)))
	s.AddKnownTypeWithName(pipelineKind, &Pipeline{})
	s.AddKnownTypeWithName(pipelineKind.GroupKind().WithVersion("v2"), &pipelineV2{})
	s.AddKnownTypeWithName(pipelineKind.GroupKind().WithVersion("v3"), &pipelineV3{})
	s.AddKnownTypeWithName(pipelineKind.GroupKind().WithVersion("v4"), &pipelineV4{})
	return s
}

// newWebHook logs at the default level, so a denial pays for its line.
func newWebHook() *webhooks.WebHook {
	logger := logrus.New()
	logger.SetOutput(io.Discard)
	return &webhooks.WebHook{Logger: logger}
}

func mount(h http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle(path, h)
	return mux
}

func jobsFor(in input) []job {
	jobs := []job{rawJob("raw", in, nil), rawJob("raw patch", in, []byte(`[{"op":"add","path":"/metadata/generateName","value":"a"}]`))}
	switch in.kind {
	case "Pod":
		jobs = append(jobs, typedJobs(in, func(p *corev1.Pod) { addSidecar(&p.Spec) })...)
	case "Deployment":
		jobs = append(jobs, typedJobs(in, func(d *appsv1.Deployment) { addSidecar(&d.Spec.Template.Spec) })...)
	case "ConfigMap":
		jobs = append(jobs, typedJobs[corev1.ConfigMap](in, nil)...)
	default:
		jobs = append(jobs, typedJobs(in, func(p *Pipeline) { p.Spec.Steps = slices.Insert(p.Spec.Steps, 0, step{Name: "tracer"}) })...)
	}
	return append(jobs, smallStructJob(in),
		validating("Unstructured", in.create, allowed, hasName[*unstructured.Unstructured]),
		mutating("Unstructured label", in.create, patched, addLabel[*unstructured.Unstructured]),
	)
}

func jobNamed(name string, in input) job {
	jobs := jobsFor(in)
	return jobs[slices.IndexFunc(jobs, func(j job) bool { return j.name == name })]
}

type object[T any] interface {
	*T
	client.Object
}

func typedJobs[T any, P object[T]](in input, sidecar func(P)) []job {
	// The peer's mutators all see the original, so these five edit different fields.
	edits := []func(P){
		addLabel[P], func(o P) { o.SetGenerateName("a") }, func(o P) { o.SetFinalizers([]string{"example.com/a"}) },
		func(o P) { o.SetGeneration(7) }, func(o P) { o.SetResourceVersion("7") },
	}
	jobs := []job{
		validating("create", in.create, allowed, hasName[P]),
		validating("update", in.update, allowed, hasName[P]),
		validating("spec update", in.specUpdate, allowed, hasName[P]),
		validating("denial", in.create, denied, refuse[P]),
		validating("5 validators", in.create, allowed, slices.Repeat([]func(P) error{hasName[P]}, 5)...),
		mutating("no change", in.create, allowed, func(P) {}),
		mutating("label", in.create, patched, addLabel[P]),
		mutating("5 mutators", in.create, patched, edits...),
	}
	if sidecar != nil {
		jobs = append(jobs, mutating("sidecar", in.create, patched, sidecar))
	}
	return jobs
}

func hasName[P client.Object](o P) error {
	if o.GetName() == "" {
		return errors.New("no name")
	}
	return nil
}

func refuse[P any](P) error { return errors.New("not today") }

func addLabel[P client.Object](o P) {
	labels := o.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	labels["example.com/seen"] = "true"
	o.SetLabels(labels)
}

func addSidecar(spec *corev1.PodSpec) {
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "tracer", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	spec.Containers = append(spec.Containers, corev1.Container{
		Name: "tracer", Image: "example.com/tracer:2", Args: []string{"--listen=:15001"},
		Ports: []corev1.ContainerPort{{ContainerPort: 15001}}, VolumeMounts: []corev1.VolumeMount{{Name: "tracer", MountPath: "/run/tracer"}},
	})
}

// peerFunc is both of the peer's typed interfaces.
type peerFunc[P any] func(P) error

func (f peerFunc[P]) Default(_ context.Context, o P) error { return f(o) }

func (f peerFunc[P]) ValidateCreate(_ context.Context, o P) (admission.Warnings, error) {
	return nil, f(o)
}

func (f peerFunc[P]) ValidateUpdate(_ context.Context, _, o P) (admission.Warnings, error) {
	return nil, f(o)
}

func (f peerFunc[P]) ValidateDelete(_ context.Context, o P) (admission.Warnings, error) {
	return nil, f(o)
}

func peerEdit[P client.Object](edit func(P)) admission.Defaulter[P] {
	return peerFunc[P](func(o P) error { edit(o); return nil })
}

func peerChain(handlers []admission.Handler, multi func(...admission.Handler) admission.Handler) http.Handler {
	if len(handlers) == 1 {
		return mount(&admission.Webhook{Handler: handlers[0]})
	}
	return mount(&admission.Webhook{Handler: multi(handlers...)})
}

func validating[T any, P object[T]](name string, body []byte, want outcome, checks ...func(P) error) job {
	wh := newWebHook()
	var peers []admission.Handler
	for _, check := range checks {
		webhooks.Validate(wh, everything, func(_ context.Context, r *webhooks.Request[T]) error { return check(r.New) })
		peers = append(peers, admission.WithValidator(scheme, admission.Validator[P](peerFunc[P](check))).Handler)
	}
	return job{name, wh, peerChain(peers, admission.MultiValidatingHandler), body, want}
}

func mutating[T any, P object[T]](name string, body []byte, want outcome, edits ...func(P)) job {
	wh := newWebHook()
	var peers []admission.Handler
	for _, edit := range edits {
		webhooks.Mutate(wh, everything, func(_ context.Context, r *webhooks.Request[T]) error { edit(r.New); return nil })
		peers = append(peers, admission.WithDefaulter(scheme, peerEdit(edit)).Handler)
	}
	return job{name, wh, peerChain(peers, admission.MultiMutatingHandler), body, want}
}

func peerRaw(handle func(admission.Request) admission.Response) *admission.Webhook {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, r admission.Request) admission.Response { return handle(r) })}
}

func rawJob(name string, in input, patch []byte) job {
	want, patchType := allowed, (*admissionv1.PatchType)(nil)
	if patch != nil {
		want, patchType = patched, new(admissionv1.PatchTypeJSONPatch)
	}
	wh := newWebHook()
	wh.AddHandler(path, anyKind, webhooks.Any, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) {
		r.Response.Allowed, r.Response.Patch = len(r.Request.Object.Raw) > 0, patch
		return r, nil
	})
	return job{name, wh, mount(peerRaw(func(r admission.Request) admission.Response {
		return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Allowed: len(r.Object.Raw) > 0, Patch: patch, PatchType: patchType}}
	})), in.create, want}
}

func smallStructJob(in input) job {
	type small struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
	}
	wh := newWebHook()
	webhooks.Validate(wh, everything, func(_ context.Context, r *webhooks.Request[small]) error {
		if r.New.Metadata.Labels["banned"] != "" {
			return errors.New("banned")
		}
		return nil
	})
	return job{"small struct", wh, mount(peerRaw(func(r admission.Request) admission.Response {
		var o small
		return admission.ValidationResponse(json.Unmarshal(r.Object.Raw, &o) == nil && o.Metadata.Labels["banned"] == "", "")
	})), in.create, allowed}
}

// routerJob is "create" with other routes beside it: half on its path, half on their own.
func routerJob(in input, routes int) job {
	wh, j := newWebHook(), jobNamed("create", in)
	for i := 1; i < routes; i++ {
		other := fmt.Sprint(path, i)
		j.peer.(*http.ServeMux).Handle(other, http.NotFoundHandler())
		route := webhooks.On([]string{path, other}[i%2], pipelineKind.GroupVersion().WithResource(fmt.Sprint("r", i)), admissionv1.Create)
		webhooks.Validate(wh, route, func(context.Context, *webhooks.Request[metav1.PartialObjectMetadata]) error {
			return errors.New("misrouted")
		})
	}
	webhooks.Validate(wh, webhooks.On(path, corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create),
		func(_ context.Context, r *webhooks.Request[corev1.Pod]) error { return hasName(r.New) })
	j.name, j.ours = fmt.Sprint(routes, " routes"), wh
	return j
}
