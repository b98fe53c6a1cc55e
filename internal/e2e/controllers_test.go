package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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
	// Every other default plugin runs. No kubelet would take that one's taint off the Node.
	plane := must(controlplane.Start(dir, map[string]string{"disable-admission-plugins": "TaintNodesByCondition"}))
	t.Cleanup(func() { check(t, plane.Stop()) })
	c := managedCluster{t, kubernetes.NewForConfigOrDie(plane.Config), filepath.Join(dir, "kubeconfig")}
	check(t, os.WriteFile(c.kubeconfig, plane.KubeConfig, 0o600))
	// A DaemonSet needs a Node to make a Pod for.
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{"pool": "a"}}}
	must(c.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))
	eventually(t, "the namespace has its ServiceAccount", func() bool {
		return errOf(c.kubectl("", "create", "serviceaccount", "default")) == nil
	})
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

// createWorkloads makes one of each kind that has a template, and returns how many Pods that comes to. Each is
// named by prefix and its kind, and has that name in the label app. The Job is indexed, and the StatefulSet claims "data" and "logs".
func (c managedCluster) createWorkloads(prefix string, given corev1.PodTemplateSpec) (pods int) {
	named := func(kind string) (metav1.ObjectMeta, *metav1.LabelSelector, corev1.PodTemplateSpec) {
		template := *given.DeepCopy()
		metav1.SetMetaDataLabel(&template.ObjectMeta, "app", prefix+kind)
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": prefix + kind}}
		return metav1.ObjectMeta{Name: prefix + kind}, selector, template
	}
	apps, options := c.AppsV1(), metav1.CreateOptions{}

	meta, selector, template := named("deployment")
	must(apps.Deployments(managedNamespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: selector, Template: template},
	}, options))
	meta, selector, template = named("replicaset")
	must(apps.ReplicaSets(managedNamespace).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template},
	}, options))
	meta, selector, template = named("statefulset")
	claims := []corev1.PersistentVolumeClaim{claimOf("data"), claimOf("logs")}
	must(apps.StatefulSets(managedNamespace).Create(ctx, &appsv1.StatefulSet{
		ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template, ServiceName: "peers", VolumeClaimTemplates: claims},
	}, options))
	meta, selector, template = named("daemonset")
	must(apps.DaemonSets(managedNamespace).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template},
	}, options))
	meta, _, own := named("replicationcontroller")
	must(c.CoreV1().ReplicationControllers(managedNamespace).Create(ctx, &corev1.ReplicationController{
		ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Template: &own},
	}, options))

	meta, _, template = named("job")
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	must(c.BatchV1().Jobs(managedNamespace).Create(ctx, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
		Template: template, CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(1)), BackoffLimitPerIndex: new(int32(1)),
	}}, options))
	meta, _, template = named("cronjob")
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	template.Spec.ActiveDeadlineSeconds = new(int64(3600)) // only Jobs take it
	cronJobs := c.BatchV1().CronJobs(managedNamespace)
	cronJob := must(cronJobs.Create(ctx, &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{
		Schedule:          "* * * * *",
		ConcurrencyPolicy: batchv1.ForbidConcurrent,
		JobTemplate:       batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template}},
	}}, options))
	cronJob.Status.LastScheduleTime = new(metav1.NewTime(time.Now().Add(-5 * time.Minute))) // so that it is due at once
	must(cronJobs.UpdateStatus(ctx, cronJob, metav1.UpdateOptions{}))
	return 7
}

func claimOf(name string) corev1.PersistentVolumeClaim {
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	return claim
}

func (c managedCluster) kubectl(stdin string, args ...string) (string, error) {
	return kubectl(stdin, append([]string{"--kubeconfig", c.kubeconfig, "--cache-dir", c.kubeconfig + ".cache"}, args...)...)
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
	pods := c.createWorkloads("", corev1.PodTemplateSpec{Spec: onHost})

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
