package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/standalone"
	"github.com/hookmux/hookmux/webhooks/workload"
)

const mirror = "mirror.example.com/"

func useMirror(_ context.Context, r *templateRequest) error {
	for at, c := range workload.Containers(&r.New.Spec) {
		if c.Image == "unknown" {
			return field.Forbidden(at.Child("image"), "the mirror lacks it")
		}
		c.Image = mirror + strings.TrimPrefix(c.Image, mirror)
	}
	return nil
}

func needMirror(_ context.Context, r *templateRequest) error {
	var list field.ErrorList
	for at, c := range workload.Containers(&r.New.Spec) {
		if !strings.HasPrefix(c.Image, mirror) {
			list = append(list, field.Forbidden(at.Child("image"), "use the mirror"))
		}
	}
	return list.ToAggregate()
}

// overwrite edits all that a careless mutator might.
func overwrite(_ context.Context, r *templateRequest) error {
	r.New.Annotations = map[string]string{"edited": "yes"}
	r.New.OwnerReferences = nil
	r.New.Finalizers = nil
	metav1.SetMetaDataLabel(&r.New.ObjectMeta, "team", "shop")
	r.New.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: corev1.NodeSelectorOpExists}},
		}}},
	}}
	for _, c := range workload.Containers(&r.New.Spec) {
		c.ImagePullPolicy = corev1.PullAlways
		c.Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("1Gi")}
		c.Ports = []corev1.ContainerPort{{ContainerPort: 80}}
	}
	return nil
}

func manifestOf(kind, metadata, labels, image string) string {
	template := fmt.Sprintf(`template: {metadata: {labels: {app: applied%s}}, spec: {restartPolicy: %%s, `+
		`containers: [{name: app, image: %q, imagePullPolicy: IfNotPresent}]}}`, labels, image)
	if kind == "Job" {
		return "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: applied}, spec: {" + fmt.Sprintf(template, "Never") + "}}"
	}
	return "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: applied" + metadata + "}, " +
		"spec: {selector: {matchLabels: {app: applied}}, " + fmt.Sprintf(template, "Always") + "}}"
}

func TestMutatorsWithTheRealControllers(t *testing.T) {
	c := newManagedCluster(t)
	var created atomic.Int32
	wh := webhooks.NewWebHook(nil)
	for _, p := range []string{"/mutate", "/validate"} {
		wh.SetPolicy(p, webhooks.Policy{NamespaceSelector: only(managedNamespace)})
	}
	workload.Mutate(wh, "/mutate", useMirror)
	workload.Mutate(wh, "/mutate", overwrite)
	workload.Validate(wh, "/validate", needMirror)
	workload.Validate(wh, "/validate", func(_ context.Context, r *templateRequest) error {
		if r.Kind.Kind == "Pod" && r.Operation == admissionv1.Create && !r.IsDryRun() {
			created.Add(1)
		}
		return nil
	})
	c.serve(wh)
	try := func(manifest string) error {
		return errOf(c.kubectl(manifest, "create", "--dry-run=server", "-f", "-"))
	}
	pods := c.CoreV1().Pods(managedNamespace)
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	eventually(t, "both webhooks are called", func() bool {
		pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: spec}, dryRun)
		return err == nil && pod.Annotations["edited"] != "" && try(manifestOf("Deployment", "", "", "unknown")) != nil
	})
	want := c.createWorkloads("", corev1.PodTemplateSpec{Spec: spec})
	c.startControllers()

	t.Run("each controller makes its one Pod, which has the edits", func(t *testing.T) {
		for _, pod := range c.awaitPods(want) {
			wantEqual(t, pod.Spec.Containers[0].Image, mirror+"app")
			wantEqual(t, pod.Labels["team"], "shop")
			wantEqual(t, pod.Annotations["edited"], "yes")
			wantEqual(t, slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer), pod.OwnerReferences[0].Kind == "Job")
			wantEqual(t, pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0].Key, "pool")
		}
		time.Sleep(5 * time.Second) // a controller that has lost its Pod makes another at once
		wantEqual(t, int(created.Load()), want)
		wantEqual(t, must(c.AppsV1().DaemonSets(managedNamespace).Get(ctx, "daemonset", metav1.GetOptions{})).Status.CurrentNumberScheduled, 1)
		wantEqual(t, must(c.BatchV1().Jobs(managedNamespace).Get(ctx, "job", metav1.GetOptions{})).Status.Active, 1)
	})

	t.Run("a workload stays as it was applied", func(t *testing.T) {
		for _, kind := range []string{"Job", "Deployment"} {
			manifest := manifestOf(kind, "", "", "app:1")
			check(t, errOf(c.kubectl(manifest, "apply", "-f", "-")))
			check(t, errOf(c.kubectl(manifest, "apply", "-f", "-")))
			stored := must(c.kubectl("", "get", kind, "applied", "-o", "jsonpath={..image} {..imagePullPolicy}"))
			wantEqual(t, stored, "app:1 IfNotPresent")
		}
		c.awaitPods(want + 2)
		check(t, errOf(c.kubectl("", "delete", "deployment/applied", "--wait=false")))
	})

	t.Run("an operator's Deployment is judged with the edits", func(t *testing.T) {
		const owner = ", ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: a, uid: a, controller: true}]"
		check(t, try(manifestOf("Deployment", owner, "", "app:1")))
		wantError(t, try(manifestOf("Deployment", owner, "", "unknown")), "spec.template.spec.containers[0].image: Forbidden: the mirror lacks it")
		wantError(t, try(manifestOf("Deployment", owner, ", team: other", "app:1")), `labels[team]: Invalid value: "other": the template has to have "shop"`)
	})

	t.Run("a node's mirror Pod is not edited", func(t *testing.T) {
		check(t, errOf(c.kubectl("", "create", "clusterrolebinding", "nodes", "--clusterrole=system:node", "--group=system:nodes")))
		const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"static","annotations":{"kubernetes.io/config.mirror":"1"}},
			"spec":{"nodeName":"node","containers":[{"name":"app","image":"` + mirror + `app:1"}]}}`
		eventually(t, "the node's Pod keeps its pull policy", func() bool {
			out, _ := c.kubectl(pod, "create", "-f", "-", "--dry-run=server", "--validate=false", "-o", "jsonpath={.spec.containers[0].imagePullPolicy}",
				"--as=system:node:node", "--as-group=system:nodes", "--as-group=system:authenticated")
			return out == "IfNotPresent"
		})
	})

	t.Run("updates of a Pod", func(t *testing.T) {
		const name = "statefulset-0"
		check(t, errOf(c.kubectl("", "set", "image", "pod/"+name, "app=app:2")))
		check(t, errOf(c.kubectl("", "debug", name, "--profile=general", "--image=busybox")))
		check(t, errOf(c.kubectl("", "annotate", "pod", name, "a=b")))
		pod := must(pods.Get(ctx, name, metav1.GetOptions{}))
		wantEqual(t, pod.Spec.Containers[0].Image, mirror+"app:2")
		wantEqual(t, pod.Spec.EphemeralContainers[0].Image, mirror+"busybox")
		wantEqual(t, pod.Annotations["a"], "b")
		wantError(t, errOf(c.kubectl("", "debug", name, "--profile=general", "--image=unknown")), "the mirror lacks it")
	})
}

func TestWorkloadsThatWereStoredBeforeTheMutators(t *testing.T) {
	c := newManagedCluster(t)
	check(t, errOf(c.kubectl(manifestOf("Job", "", ", team: other", "app:1"), "create", "-f", "-")))
	check(t, errOf(c.kubectl(manifestOf("Deployment", "", "", "app:latest"), "create", "-f", "-")))

	wh := webhooks.NewWebHook(nil)
	for _, p := range []string{"/mutate", "/validate"} {
		wh.SetPolicy(p, webhooks.Policy{NamespaceSelector: only(managedNamespace)})
	}
	workload.Mutate(wh, "/mutate", useMirror)
	workload.Mutate(wh, "/mutate", overwrite)
	workload.Validate(wh, "/validate", webhooks.OnlyNewViolations(func(_ context.Context, r *templateRequest) error {
		var list field.ErrorList
		for at, c := range workload.Containers(&r.New.Spec) {
			if strings.HasSuffix(c.Image, ":latest") {
				list = append(list, field.Invalid(at.Child("image"), c.Image, "name a version"))
			}
		}
		return list.ToAggregate()
	}))

	const advice = `the template has to have "shop"`
	var report strings.Builder
	audit := cli.Command(wh, &standalone.Options{Name: "guard", Namespace: "guard"}, &standalone.Workload{})
	audit.SetArgs([]string{"audit", "--kubeconfig", c.kubeconfig})
	audit.SetOut(&report)
	if err := audit.Execute(); err == nil || !strings.Contains(report.String(), advice) {
		t.Errorf("audit returned %v, and printed\n%s", err, &report)
	}

	c.serve(wh)
	eventually(t, "both webhooks are called", func() bool {
		return says(errOf(c.kubectl("", "run", "a", "--image=app:latest", "--dry-run=server")), mirror+"app:latest")
	})
	c.startControllers()
	wantEqual(t, c.awaitPods(1)[0].Spec.Containers[0].Image, mirror+"app:latest")
	within(t, time.Minute, "the Job's Pod is denied", func() bool {
		return strings.Contains(must(c.kubectl("", "get", "events", "--field-selector=reason=FailedCreate")), advice)
	})
	// Only if the stored template has the edits too is its image the same one.
	if out, err := c.kubectl("", "set", "env", "deployment/applied", "A=b", "--dry-run=server"); err != nil || !strings.Contains(out, "as it is not new") {
		t.Errorf("got %s", out)
	}
}

func TestATemplateIsJudgedWithTheMutatorsThatItsPodsMeet(t *testing.T) {
	c := newManagedCluster(t)
	check(t, errOf(c.kubectl("", "create", "namespace", "unmutated")))
	check(t, errOf(c.kubectl("", "create", "serviceaccount", "default", "-n", "unmutated")))
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy("/a-mirror", webhooks.Policy{
		NamespaceSelector:  only(managedNamespace),
		ReinvocationPolicy: admissionregistrationv1.IfNeededReinvocationPolicy,
	})
	workload.Mutate(wh, "/a-mirror", useMirror)
	workload.Mutate(wh, "/b-sidecar", func(_ context.Context, r *templateRequest) error {
		r.New.Spec.InitContainers = []corev1.Container{{Name: "sidecar", Image: "sidecar"}}
		return nil
	})
	workload.Validate(wh, "/validate", needMirror)
	c.serve(wh)

	try := func(namespace string) (ofPod, ofTemplate error) {
		ofPod = errOf(c.kubectl("", "run", "a", "--image=app", "--dry-run=server", "-n", namespace))
		ofTemplate = errOf(c.kubectl("", "create", "deployment", "a", "--image=app", "--dry-run=server", "-n", namespace))
		return ofPod, ofTemplate
	}
	eventually(t, "the Pod and the template are denied where the mirror's path is not called", func() bool {
		ofPod, ofTemplate := try("unmutated")
		return says(ofPod, "spec.initContainers[0].image") && says(ofTemplate, "spec.template.spec.initContainers[0].image")
	})
	ofPod, ofTemplate := try(managedNamespace)
	check(t, ofPod)
	check(t, ofTemplate)
}

// editingTemplates has the routes of the third release, whose workload.Mutate edited templates and new Pods.
func editingTemplates(namespace string) *webhooks.WebHook {
	return mirroring(namespace, func(wh *webhooks.WebHook) {
		create, update := admissionv1.Create, admissionv1.Update
		route := func(group schema.GroupVersion, resource string, operations ...admissionv1.Operation) webhooks.Route {
			return webhooks.On("/mutate", group.WithResource(resource), operations...)
		}
		type pod corev1.PodTemplateSpec
		webhooks.Mutate(wh, route(corev1.SchemeGroupVersion, "pods", create),
			webhooks.Within("", func(p *pod) *corev1.PodTemplateSpec { return (*corev1.PodTemplateSpec)(p) }, useMirror))
		type workload struct {
			Spec struct {
				Template corev1.PodTemplateSpec `json:"template"`
			} `json:"spec"`
		}
		for _, r := range []webhooks.Route{
			route(corev1.SchemeGroupVersion, "replicationcontrollers", create, update),
			route(appsv1.SchemeGroupVersion, "deployments", create, update),
			route(appsv1.SchemeGroupVersion, "replicasets", create, update),
			route(appsv1.SchemeGroupVersion, "statefulsets", create, update),
			route(appsv1.SchemeGroupVersion, "daemonsets", create, update),
			route(batchv1.SchemeGroupVersion, "jobs", create),
			route(batchv1.SchemeGroupVersion, "cronjobs", create, update),
		} {
			webhooks.Mutate(wh, r, webhooks.Within("spec.template", func(w *workload) *corev1.PodTemplateSpec { return &w.Spec.Template }, useMirror))
		}
	})
}

func mirroring(namespace string, register func(*webhooks.WebHook)) *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy("/mutate", webhooks.Policy{NamespaceSelector: only(namespace)})
	register(wh)
	return wh
}

func TestAnUpgradeFromEditingTemplatesLeavesNoPodUnedited(t *testing.T) {
	d := install(t, standalone.Options{})
	current := func() *webhooks.WebHook {
		return mirroring(d.target, func(wh *webhooks.WebHook) { workload.Mutate(wh, "/mutate", useMirror) })
	}
	d.applyFor(editingTemplates(d.target), standalone.Workload{})
	old := []*replica{d.start(editingTemplates(d.target)), d.start(editingTemplates(d.target))}
	d.await(old...)

	pods, deployments := admin.CoreV1().Pods(d.target), admin.AppsV1().Deployments(d.target)
	labels := map[string]string{"app": "a"}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	tryDeployment := func() (*appsv1.Deployment, error) {
		spec := appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template}
		return deployments.Create(ctx, &appsv1.Deployment{ObjectMeta: template.ObjectMeta, Spec: spec}, dryRun)
	}
	wantEqual(t, must(tryDeployment()).Spec.Template.Spec.Containers[0].Image, mirror+"app")
	wantNoFailure := repeat(t, func() error { return errOf(tryDeployment()) }, func() error {
		pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, dryRun)
		if err == nil && pod.Spec.Containers[0].Image != mirror+"app" {
			err = fmt.Errorf("a Pod has the image %s", pod.Spec.Containers[0].Image)
		}
		return err
	})

	d.applyFor(current(), standalone.Workload{})
	for _, r := range old {
		d.await(d.start(current()))
		r.stop()
	}
	must(pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "stored"}, Spec: template.Spec}, metav1.CreateOptions{}))
	within(t, time.Minute, "updates of Pods are edited", func() bool {
		out, _ := kubectl("", "-n", d.target, "set", "image", "pod/stored", "app=app:2", "--dry-run=server", "-o", "jsonpath={.spec.containers[0].image}")
		return out == mirror+"app:2"
	})
	wantEqual(t, must(tryDeployment()).Spec.Template.Spec.Containers[0].Image, "app")
	wantNoFailure()
}
