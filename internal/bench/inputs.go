package main

import (
	"encoding/json"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// An input is one object, as a CREATE, as an UPDATE that adds a label, and as one that edits the spec.
type input struct {
	kind                       string
	object                     []byte
	create, update, specUpdate []byte
	// heldOut marks an input that is not used while tuning.
	heldOut bool
}

func (in input) String() string {
	name := in.kind + " " + size(len(in.create))
	if in.heldOut {
		name += "*"
	}
	return name
}

func size(bytes int) string {
	switch n := float64(bytes); {
	case n >= 1e6:
		return fmt.Sprintf("%.1f MB", n/1e6)
	case n >= 1e5:
		return fmt.Sprintf("%.0f KB", n/1e3)
	default:
		return fmt.Sprintf("%.1f KB", n/1e3)
	}
}

func inputs() []input {
	return []input{
		captured("pod-create-small"), captured("pod-create-realistic"), generated(grownPod(66), false),
		generated(batchPod(1), true), generated(batchPod(8), true), generated(batchPod(90), true), generated(batchPod(900), true),
		captured("deployment-create"), generated(batchDeployment(40), true),
		generated(configMap(1, 400), true), generated(configMap(40, 100_000), false), generated(configMap(3, 1_350_000), true),
		generated(newPipeline(8), false), generated(newPipeline(200), false), generated(newPipeline(1), true), generated(newPipeline(2000), true),
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func parse[T any](data []byte) (v T) {
	check(json.Unmarshal(data, &v))
	return v
}

func captured(name string) input {
	body := fixture.Review(name)
	in := generated(parse[admissionv1.AdmissionReview](body).Request.Object.Raw, false)
	in.create = body
	return in
}

func generated(object any, heldOut bool) input {
	raw, ok := object.([]byte)
	if !ok {
		raw = must(json.Marshal(object))
	}
	const metadata = `"metadata":{`
	updated := strings.Replace(string(raw), `"labels":{`, `"labels":{"updated":"true",`, 1)
	if updated == string(raw) {
		updated = strings.Replace(updated, metadata, metadata+`"labels":{"updated":"true"},`, 1)
	}
	// What an update leaves alone is copied. This one leaves nothing large alone.
	edited := strings.NewReplacer(`"spec":{`, `"spec":{"updated":true,`, `"data":{`, `"data":{"updated":"true",`).Replace(updated)
	return input{
		specUpdate: must(webhooktest.Update(raw, edited).Body()),
		kind:       parse[metav1.TypeMeta](raw).Kind, object: raw, heldOut: heldOut,
		create: must(webhooktest.Create(raw).Body()), update: must(webhooktest.Update(raw, updated).Body()),
	}
}

func objectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: "bench", Namespace: "default", Labels: map[string]string{"app": "bench"}}
}

// grownPod is the captured Pod with more of the same containers.
func grownPod(containers int) *corev1.Pod {
	pod := parse[corev1.Pod](captured("pod-create-realistic").object)
	for i := len(pod.Spec.Containers); i < containers; i++ {
		c := pod.Spec.Containers[i%3]
		c.Name = fmt.Sprint(c.Name, i)
		pod.Spec.Containers = append(pod.Spec.Containers, c)
	}
	return &pod
}

// batchPod is unlike the captured ones: no managed fields, long arguments, and
// quantities that need big decimals.
func batchPod(steps int) *corev1.Pod {
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: objectMeta()}
	for i := range steps {
		name := fmt.Sprint("step-", i)
		c := corev1.Container{
			Name: name, Image: fmt.Sprintf("registry.example.com/ci/%s@sha256:%064x", name, i*7919),
			Command: []string{"/bin/sh", "-c"}, Args: []string{fmt.Sprintf("set -eu\ncd /data/%d && make \"test\" > out.log 2>&1\n", i)},
			Resources:     corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("1.5Gi")}},
			VolumeMounts:  []corev1.VolumeMount{{Name: name, MountPath: "/data"}},
			LivenessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt(7000 + i)}}, PeriodSeconds: 5},
		}
		for j := range 12 {
			c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprintf("PARAM_%d_%d", i, j), Value: fmt.Sprint("value-", i*j)})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, c)
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	return pod
}

func batchDeployment(steps int) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: objectMeta(),
		Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: batchPod(steps).Spec}},
	}
}

func configMap(files, bytes int) *corev1.ConfigMap {
	const line = "upstream \"backend\" { server 127.0.0.1:8080 weight=5; keepalive 32; }\n"
	c := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: objectMeta(), Data: map[string]string{}}
	for i := range files {
		c.Data[fmt.Sprintf("site-%d.conf", i)] = strings.Repeat(line, bytes/files/len(line))
	}
	return c
}
