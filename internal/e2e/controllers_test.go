package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/e2e/controlplane"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

type templateRequest = webhooks.Request[corev1.PodTemplateSpec]

// A managedCluster has a control plane of its own, so that its controllers make no
// Pods for other tests' workloads.
type managedCluster struct {
	*testing.T
	kubernetes.Interface
	kubeconfig string
}

const managedNamespace = "default"

func newManagedCluster(t *testing.T) managedCluster {
	dir := t.TempDir()
	plane := must(controlplane.Start(dir, nil))
	t.Cleanup(func() { check(t, plane.Stop()) })
	c := managedCluster{t, kubernetes.NewForConfigOrDie(plane.Config), filepath.Join(dir, "kubeconfig")}
	check(t, os.WriteFile(c.kubeconfig, plane.KubeConfig, 0o600))
	// A DaemonSet needs a Node to make a Pod for.
	must(c.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, metav1.CreateOptions{}))
	return c
}

// startControllers runs the workload controllers, each under its own ServiceAccount, as kubeadm does.
func (c managedCluster) startControllers() {
	runComponent(c.T, "kube-controller-manager", c.kubeconfig, "--use-service-account-credentials",
		"--controllers=deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob")
}

// serve has the API server call wh for the objects of managedNamespace.
func (c managedCluster) serve(wh *webhooks.WebHook) {
	server := httptest.NewTLSServer(wh)
	c.Cleanup(server.Close)
	set := must(manifest.Build(wh, manifest.Config{Name: "managed", URL: server.URL, CABundle: caOf(server)}))
	api := c.AdmissionregistrationV1()
	must(api.ValidatingWebhookConfigurations().Create(ctx, &set.Validating, metav1.CreateOptions{}))
	must(api.MutatingWebhookConfigurations().Create(ctx, &set.Mutating, metav1.CreateOptions{}))
}

// createWorkloads makes one of each kind that has a template, and returns how many Pods that comes to.
func (c managedCluster) createWorkloads(spec corev1.PodSpec) (pods int) {
	named := func(name string) (metav1.ObjectMeta, *metav1.LabelSelector, corev1.PodTemplateSpec) {
		labels := map[string]string{"app": name}
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: *spec.DeepCopy()}
		return metav1.ObjectMeta{Name: name}, &metav1.LabelSelector{MatchLabels: labels}, template
	}
	apps, options := c.AppsV1(), metav1.CreateOptions{}

	meta, selector, template := named("deployment")
	must(apps.Deployments(managedNamespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: selector, Template: template},
	}, options))
	meta, selector, template = named("statefulset")
	must(apps.StatefulSets(managedNamespace).Create(ctx, &appsv1.StatefulSet{
		ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template},
	}, options))
	meta, selector, template = named("daemonset")
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	must(apps.DaemonSets(managedNamespace).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template},
	}, options))
	meta, _, own := named("replicationcontroller")
	must(c.CoreV1().ReplicationControllers(managedNamespace).Create(ctx, &corev1.ReplicationController{
		ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Template: &own},
	}, options))

	meta, _, template = named("cronjob")
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	cronJobs := c.BatchV1().CronJobs(managedNamespace)
	cronJob := must(cronJobs.Create(ctx, &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{
		Schedule:          "* * * * *",
		ConcurrencyPolicy: batchv1.ForbidConcurrent,
		JobTemplate:       batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template}},
	}}, options))
	cronJob.Status.LastScheduleTime = new(metav1.NewTime(time.Now().Add(-5 * time.Minute))) // so that it is due at once
	must(cronJobs.UpdateStatus(ctx, cronJob, metav1.UpdateOptions{}))
	return 5
}

func (c managedCluster) awaitPods(want int) (pods []corev1.Pod) {
	within(c, 2*time.Minute, fmt.Sprint("there are ", want, " Pods"), func() bool {
		time.Sleep(200 * time.Millisecond)
		pods = must(c.CoreV1().Pods(managedNamespace).List(ctx, metav1.ListOptions{})).Items
		return len(pods) == want
	})
	return pods
}

func noHostPorts(_ context.Context, r *templateRequest) error {
	var list field.ErrorList
	for i, c := range r.New.Spec.Containers {
		for j, port := range c.Ports {
			if port.HostPort != 0 {
				at := field.NewPath("spec", "containers").Index(i).Child("ports").Index(j).Child("hostPort")
				list = append(list, field.Forbidden(at, "use a Service"))
			}
		}
	}
	return list.ToAggregate()
}

func TestAnOldViolatorGetsItsPodsAndANewOneIsDenied(t *testing.T) {
	c := newManagedCluster(t)
	onHost := corev1.PodSpec{
		HostNetwork: true,
		Containers:  []corev1.Container{{Name: "app", Image: "app", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}},
	}
	pods := c.createWorkloads(onHost)

	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(managedNamespace)})
	workload.Validate(wh, path, webhooks.OnlyNewViolations(noHostPorts))
	c.serve(wh)
	eventually(t, "a new Pod is denied", func() bool {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "new"}, Spec: onHost}
		return says(errOf(c.CoreV1().Pods(managedNamespace).Create(ctx, pod, dryRun)), "use a Service")
	})
	deployments := c.AppsV1().Deployments(managedNamespace)
	twin := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "new"}, Spec: must(deployments.Get(ctx, "deployment", metav1.GetOptions{})).Spec}
	wantError(t, errOf(deployments.Create(ctx, twin, dryRun)), "spec.template.spec.containers[0].ports[0].hostPort")

	c.startControllers()
	c.awaitPods(pods)
}

func TestAMutatorOfWorkloadsStartsNoRolloutAndConfusesNoController(t *testing.T) {
	c := newManagedCluster(t)
	var release atomic.Int32
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(managedNamespace)})
	// It edits what the controllers compare and select by, and differently in each release.
	workload.Mutate(wh, path, func(_ context.Context, r *templateRequest) error {
		for _, container := range workload.Containers(&r.New.Spec) {
			container.Image = fmt.Sprint("app:", release.Load())
		}
		if r.Kind.Kind == "Pod" {
			r.New.Labels = map[string]string{"app": "other"}
		}
		return nil
	})
	c.serve(wh)
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	eventually(t, "Pods are edited", func() bool {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: spec}
		return must(c.CoreV1().Pods(managedNamespace).Create(ctx, pod, dryRun)).Spec.Containers[0].Image == "app:0"
	})
	pods := c.createWorkloads(spec)

	release.Store(1)
	c.startControllers()
	for _, pod := range c.awaitPods(pods) {
		wantEqual(t, pod.Spec.Containers[0].Image, "app:1")
	}

	release.Store(2)
	kubectl := func(args ...string) {
		t.Helper()
		cmd := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), args...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+c.kubeconfig, "KUBECACHEDIR="+c.kubeconfig+".cache")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %s", args, out)
		}
	}
	templatesOfReplicaSets := func() (images []string) {
		for _, set := range must(c.AppsV1().ReplicaSets(managedNamespace).List(ctx, metav1.ListOptions{})).Items {
			images = append(images, set.Spec.Template.Spec.Containers[0].Image)
		}
		return slices.Sorted(slices.Values(images))
	}
	kubectl("annotate", "pods,jobs,cronjobs,deployments,replicasets,statefulsets,daemonsets,replicationcontrollers", "--all", "a=b")
	kubectl("patch", "deployment/deployment", "-p", `{"spec":{"replicas":2}}`)
	c.awaitPods(pods + 1)
	wantEqual(t, templatesOfReplicaSets(), []string{"app:0"})

	kubectl("set", "env", "deployment/deployment", "A=b")
	c.awaitPods(pods + 2) // no Pod turns ready, so the rollout stays at its surge of one
	time.Sleep(2 * time.Second)
	wantEqual(t, templatesOfReplicaSets(), []string{"app:0", "app:2"})
	c.awaitPods(pods + 2)
}
