// Package sidecar injects a proxy into the pods that ask for one.
package sidecar

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
)

const (
	// Path is where the injector is served.
	Path = "/inject"
	// Label asks for the proxy, with the value "true".
	Label = "sidecar.example.com/inject"

	name = "proxy"
)

// Register adds the injector to wh.
func Register(wh *webhooks.WebHook, image string) {
	wh.SetPolicy(Path, webhooks.Policy{
		ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{Label: "true"}},
		// Another webhook may add containers after this one, which need the mount too.
		ReinvocationPolicy: admissionregistrationv1.IfNeededReinvocationPolicy,
	})
	route := webhooks.On(Path, corev1.SchemeGroupVersion.WithResource("pods"), admissionv1.Create)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		switch {
		case r.New.Labels[Label] != "true":
		case metav1.HasAnnotation(r.New.ObjectMeta, corev1.MirrorPodAnnotationKey):
			// It only reports a static pod, which the kubelet runs from a file, with no proxy.
		case r.New.Spec.HostNetwork:
			r.Warnf("no proxy is injected into a pod on the host's network")
		default:
			inject(&r.New.Spec, image)
		}
		return nil
	})
}

// inject adds only what is missing, so a second call changes nothing.
func inject(spec *corev1.PodSpec, image string) {
	socket := corev1.VolumeMount{Name: name, MountPath: "/run/proxy"}
	if !slices.ContainsFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == name }) {
		// An init container that restarts is a sidecar. It goes first, to be up for the others.
		spec.InitContainers = slices.Insert(spec.InitContainers, 0, corev1.Container{
			Name: name, Image: image, VolumeMounts: []corev1.VolumeMount{socket},
			RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		})
	}
	if !slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	for i := range spec.Containers {
		if c := &spec.Containers[i]; !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name }) {
			c.VolumeMounts = append(c.VolumeMounts, socket)
		}
	}
}
