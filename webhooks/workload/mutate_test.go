package workload_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

func mutating(fn rule) *webhooks.WebHook {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	workload.Mutate(wh, path, fn)
	return wh
}

func pin(_ context.Context, r *request) error {
	for _, c := range workload.Containers(&r.New.Spec) {
		c.Image = strings.TrimSuffix(c.Image, "@1") + "@1"
	}
	return nil
}

const controlled = `"ownerReferences":[{"name":"a","controller":true}],`

func TestMutateEditsOnlyWhereThatDoesNoHarm(t *testing.T) {
	wh := mutating(pin)
	for kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			edited := func(review webhooktest.Review) bool {
				return strings.Contains(string(webhooktest.Send(t, wh, path, review).Object), `"a@1"`)
			}
			plain := object(kind, "", "", "a")
			stored := object(kind, "", "", "b")
			got := map[string]bool{
				"created":             edited(webhooktest.Create(plain)),
				"changed":             edited(webhooktest.Update(stored, plain)),
				"not changed":         edited(webhooktest.Update(plain, object(kind, `"finalizers":["a"],`, "", "a"))),
				"owned":               edited(webhooktest.Create(object(kind, `"ownerReferences":[{"name":"a"}],`, "", "a"))),
				"controlled":          edited(webhooktest.Create(object(kind, controlled, "", "a"))),
				"controlled, changed": edited(webhooktest.Update(stored, object(kind, controlled, "", "a"))),
			}
			want := map[string]bool{
				"created":             true,
				"changed":             kind != "v1 Pod" && kind != "batch/v1 Job",
				"not changed":         false,
				"owned":               true,
				"controlled":          kind == "v1 Pod",
				"controlled, changed": false,
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMutateSkipsAMirrorPodOnlyFromANode(t *testing.T) {
	mirror := webhooktest.Create(object("v1 Pod", `"annotations":{"kubernetes.io/config.mirror":"1"},`, "", "a"))
	webhooktest.Send(t, mutating(pin), path, mirror.As("system:node:a", "system:nodes")).WantUnchanged()
	if got := webhooktest.Send(t, mutating(pin), path, mirror.As("alice")); !strings.Contains(string(got.Object), "a@1") {
		t.Errorf("got %s", got)
	}
}

func TestMutateKeepsOnlyTheLabelsThatAControllerGaveItsPod(t *testing.T) {
	wh := mutating(func(_ context.Context, r *request) error {
		r.New.Labels = map[string]string{"a": "new", "c": "new"}
		return nil
	})
	pod := webhooktest.Create(object("v1 Pod", controlled, `"a":"old","b":"old"`, "a"))
	for user, want := range map[string]map[string]string{
		"system:serviceaccount:kube-system:replicaset-controller": {"a": "old", "b": "old", "c": "new"},
		"alice": {"a": "new", "c": "new"},
	} {
		got := webhooktest.Admitted[corev1.Pod](webhooktest.Send(t, wh, path, pod.As(user)))
		if diff := cmp.Diff(want, got.Labels); diff != "" {
			t.Errorf("%s: %s", user, diff)
		}
	}
}

func TestContainersYieldsEveryKindOfContainerInPlace(t *testing.T) {
	spec := corev1.PodSpec{
		InitContainers:      make([]corev1.Container, 1),
		Containers:          make([]corev1.Container, 2),
		EphemeralContainers: make([]corev1.EphemeralContainer, 1),
	}
	for at, c := range workload.Containers(&spec) {
		c.Name = at.String()
	}
	got := []string{spec.InitContainers[0].Name, spec.Containers[0].Name, spec.Containers[1].Name, spec.EphemeralContainers[0].Name}
	want := []string{"spec.initContainers[0]", "spec.containers[0]", "spec.containers[1]", "spec.ephemeralContainers[0]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for _, last := range want {
		for at := range workload.Containers(&spec) {
			if at.String() == last {
				break // an iterator that went on would panic
			}
		}
	}
}
