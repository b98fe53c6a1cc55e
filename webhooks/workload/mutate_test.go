package workload_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

const controllerManager = "system:kube-controller-manager"

func mutating(mutators ...rule) *webhooks.WebHook {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	for _, fn := range mutators {
		workload.Mutate(wh, path, fn)
	}
	return wh
}

func editing(edit func(*corev1.PodTemplateSpec)) rule {
	return func(_ context.Context, r *request) error {
		edit(r.New)
		return nil
	}
}

func pin(_ context.Context, r *request) error {
	for _, c := range workload.Containers(&r.New.Spec) {
		c.Image = strings.TrimSuffix(c.Image, "@1") + "@1"
	}
	return nil
}

func podOf(ownerKind string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	pod.Spec.Containers = []corev1.Container{{Name: "a", Image: "a"}, {Name: "b", Image: "b"}}
	if ownerKind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: "web", UID: "1", Controller: new(true)}}
	}
	return pod
}

func admitted(t *testing.T, wh *webhooks.WebHook, review webhooktest.Review) *corev1.Pod {
	t.Helper()
	pod := webhooktest.Admitted[corev1.Pod](webhooktest.Send(t, wh, path, review))
	pod.TypeMeta = metav1.TypeMeta{}
	return pod
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMutateEditsPodsAndNoTemplate(t *testing.T) {
	wh := mutating(pin)
	for kind := range kinds {
		got := webhooktest.Send(t, wh, path, webhooktest.Create(object(kind, "", "", "a")))
		if kind != "v1 Pod" {
			got.WantUnmatched()
		} else if !strings.Contains(string(got.Object), `"a@1"`) {
			t.Errorf("got %s", got)
		}
	}
}

func TestMutateSkipsAMirrorPodOnlyFromANode(t *testing.T) {
	mirror := webhooktest.Create(object("v1 Pod", `"annotations":{"kubernetes.io/config.mirror":"1"},`, "", "a"))
	webhooktest.Send(t, mutating(pin), path, mirror.As("system:node:a", "system:nodes")).WantUnchanged()
	if got := webhooktest.Send(t, mutating(pin), path, mirror.As("alice")); !strings.Contains(string(got.Object), "a@1") {
		t.Errorf("got %s", got)
	}
}

func TestALabelOfAControllersPodCanOnlyBeAdded(t *testing.T) {
	relabel := func(labels map[string]string) rule {
		return editing(func(pod *corev1.PodTemplateSpec) { pod.Labels = labels })
	}
	bare, owned := podOf(""), podOf("Workflow")
	bare.Labels = map[string]string{"a": "old", "b": "old"}
	owned.Labels = bare.Labels

	replaced := map[string]string{"a": "new", "c": "new"}
	wantEqual(t, admitted(t, mutating(relabel(replaced)), webhooktest.Create(bare)).Labels, replaced)
	webhooktest.Send(t, mutating(relabel(replaced)), path, webhooktest.Create(owned)).
		WantDenied(`metadata.labels[a]: Invalid value: "old": the template has to have "new"`).
		WantDenied(`metadata.labels[b]: Invalid value: "old": the template must not have this label`)

	first, second := map[string]string{"a": "old", "b": "old", "c": "1"}, map[string]string{"a": "old", "b": "old", "c": "2"}
	wantEqual(t, admitted(t, mutating(relabel(first), relabel(second)), webhooktest.Create(owned)).Labels, second)
}

func TestWhatTiesAPodToItsControllerIsPutBack(t *testing.T) {
	linux := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "os", Operator: "In", Values: []string{"linux"}}}}
	requiring := func(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
		return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
		}}
	}
	onNode := []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"node"}}}
	wh := mutating(editing(func(pod *corev1.PodTemplateSpec) {
		pod.OwnerReferences = []metav1.OwnerReference{{Name: "added", UID: "2"}}
		pod.Finalizers = []string{"added"}
		pod.Annotations = map[string]string{"added": "1"}
		pod.Spec.Affinity = requiring(linux, linux)
	}))
	sent := func(kind string) *corev1.Pod {
		pod := podOf(kind)
		pod.Finalizers = []string{"had"}
		pod.Annotations = map[string]string{"had": "1", batchv1.JobCompletionIndexAnnotation: "3", batchv1.JobIndexFailureCountAnnotation: "1"}
		pod.Spec.Affinity = requiring(corev1.NodeSelectorTerm{MatchFields: onNode})
		return pod
	}

	job := admitted(t, wh, webhooktest.Create(sent("Job")).As(controllerManager))
	wantEqual(t, job.OwnerReferences, append([]metav1.OwnerReference{{Name: "added", UID: "2"}}, sent("Job").OwnerReferences...))
	wantEqual(t, job.Finalizers, []string{"added", "had"})
	wantEqual(t, job.Annotations, map[string]string{"added": "1", batchv1.JobCompletionIndexAnnotation: "3", batchv1.JobIndexFailureCountAnnotation: "1"})
	wantEqual(t, job.Spec.Affinity, requiring(linux, linux))

	pinned := corev1.NodeSelectorTerm{MatchExpressions: linux.MatchExpressions, MatchFields: onNode}
	daemon := webhooktest.Create(sent("DaemonSet"))
	wantEqual(t, admitted(t, wh, daemon.As(controllerManager)).Spec.Affinity, requiring(pinned, pinned))
	wantEqual(t, admitted(t, wh, daemon.As("mallory")).Spec.Affinity, requiring(linux, linux))
	webhooktest.Send(t, mutating(editing(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Affinity = nil
		pod.Spec.NodeName = "other"
		pod.OwnerReferences[0].Controller = nil
	})), path, daemon.As(controllerManager)).WantUnchanged()

	wantEqual(t, admitted(t, wh, webhooktest.Create(sent(""))).Finalizers, []string{"added"})
}

// harden makes edits that an update may keep, and edits that the API server would refuse.
func harden(ctx context.Context, r *request) error {
	r.New.Spec.PriorityClassName = "low"
	r.New.Spec.Volumes = append(r.New.Spec.Volumes, corev1.Volume{Name: "new"})
	for _, c := range workload.Containers(&r.New.Spec) {
		c.SecurityContext = &corev1.SecurityContext{RunAsNonRoot: new(true)}
		c.Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("1Gi")}
		c.Ports = []corev1.ContainerPort{{ContainerPort: 80}}
		c.LivenessProbe = &corev1.Probe{}
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "new"}, corev1.VolumeMount{Name: "had"}, corev1.VolumeMount{Name: "had", SubPath: "a"})
	}
	for i := range r.New.Spec.EphemeralContainers {
		r.New.Spec.EphemeralContainers[i].TargetContainerName = ""
	}
	return pin(ctx, r)
}

func TestAnUpdateKeepsOnlyTheEditsToTheImageThatItChanges(t *testing.T) {
	updated, want := podOf(""), podOf("")
	updated.Spec.Containers[1].Image = "c"
	want.Spec.Containers[1].Image = "c@1"
	update := webhooktest.Update(podOf(""), updated)
	wantEqual(t, admitted(t, mutating(harden), update), want)

	never := func(context.Context, *request) error { return errors.New("it was called") }
	relabelled := podOf("")
	relabelled.Labels = map[string]string{"a": "b"}
	webhooktest.Send(t, mutating(never), path, webhooktest.Update(podOf(""), relabelled)).WantUnchanged()
	webhooktest.Send(t, mutating(never), path, update).WantDenied("it was called")

	relabel := editing(func(pod *corev1.PodTemplateSpec) { pod.Labels = relabelled.Labels })
	webhooktest.Send(t, mutating(relabel), path, update).WantUnchanged().WantWarning("edits labels only when a Pod is created")
	remove := editing(func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers = pod.Spec.Containers[:1] })
	webhooktest.Send(t, mutating(remove), path, update).WantDenied("spec.containers[1]: Forbidden: the webhook removes or renames")
}

func TestANewEphemeralContainerKeepsTheEditsThatItMayHave(t *testing.T) {
	debugger := func(name string) corev1.EphemeralContainer {
		c := corev1.EphemeralContainer{TargetContainerName: "a"}
		c.Name = name
		c.Image = "busybox"
		c.VolumeMounts = []corev1.VolumeMount{{Name: "mistyped", MountPath: "/own"}}
		return c
	}
	stored := podOf("")
	stored.Spec.Volumes = []corev1.Volume{{Name: "had"}}
	stored.Spec.EphemeralContainers = []corev1.EphemeralContainer{debugger("first")}
	updated := stored.DeepCopy()
	updated.Spec.EphemeralContainers = append(updated.Spec.EphemeralContainers, debugger("second"))

	want := updated.DeepCopy()
	added := &want.Spec.EphemeralContainers[1]
	added.Image = "busybox@1"
	added.SecurityContext = &corev1.SecurityContext{RunAsNonRoot: new(true)}
	added.VolumeMounts = []corev1.VolumeMount{{Name: "mistyped", MountPath: "/own"}, {Name: "had"}}
	added.TargetContainerName = ""
	wantEqual(t, admitted(t, mutating(harden), webhooktest.Update(stored, updated).Subresource(stored, "ephemeralcontainers")), want)
}

func TestAMutatorThatSetsNewToNilFails(t *testing.T) {
	wh := mutating(func(_ context.Context, r *request) error { r.New = nil; return nil })
	updated := podOf("Job")
	updated.Spec.Containers[0].Image = "c"
	webhooktest.WantFailure(t, wh, path, webhooktest.Create(updated), "set New to nil")
	webhooktest.WantFailure(t, wh, path, webhooktest.Update(podOf("Job"), updated), "set New to nil")
}
