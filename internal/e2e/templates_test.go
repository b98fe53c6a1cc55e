package e2e

import (
	"cmp"
	"context"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/workload"
)

// A difference is what a rule sees of a Pod and not of its template. erase takes it out of the Pod, or of both.
type difference struct {
	inDocs string
	erase  func(kind string, template, pod *corev1.PodTemplateSpec)
}

var differences = []difference{
	{"Generated names", func(_ string, template, pod *corev1.PodTemplateSpec) {
		pod.Name = template.Name
		pod.GenerateName = template.GenerateName
		pod.OwnerReferences[0].Name = template.OwnerReferences[0].Name
		pod.OwnerReferences[0].UID = ""
		pod.UID = ""
		pod.Generation = 0
		pod.CreationTimestamp = metav1.Time{}
		pod.ManagedFields = nil
	}},
	{"Labels that a controller generates", func(_ string, template, pod *corev1.PodTemplateSpec) {
		for _, key := range []string{
			"pod-template-hash", "controller-revision-hash", "pod-template-generation",
			"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index",
			"job-name", "controller-uid", "batch.kubernetes.io/job-name", "batch.kubernetes.io/controller-uid",
		} {
			if _, ok := template.Labels[key]; !ok {
				delete(pod.Labels, key)
			}
		}
	}},
	{"An Indexed Job's index", func(kind string, template, pod *corev1.PodTemplateSpec) {
		if kind != "Job" {
			return
		}
		isOnIndex := func(key, _ string) bool {
			return strings.HasPrefix(key, "batch.kubernetes.io/job-") && strings.Contains(key, "index")
		}
		maps.DeleteFunc(pod.Labels, isOnIndex)
		maps.DeleteFunc(pod.Annotations, isOnIndex)
		pod.Spec.Hostname = template.Spec.Hostname
		for _, c := range workload.Containers(&pod.Spec) {
			c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == "JOB_COMPLETION_INDEX" })
		}
	}},
	{"A DaemonSet's node", func(kind string, template, pod *corev1.PodTemplateSpec) {
		switch {
		case kind != "DaemonSet":
		case template.Spec.Affinity == nil:
			pod.Spec.Affinity = nil
		default:
			required := template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
		}
	}},
	{"What other admission adds", func(_ string, template, pod *corev1.PodTemplateSpec) {
		const token = "kube-api-access-"
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, token) })
		for _, c := range workload.Containers(&pod.Spec) {
			c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, token) })
		}
		pod.Spec.Tolerations = slices.DeleteFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return t.TolerationSeconds != nil && *t.TolerationSeconds == 300
		})
		if template.Spec.PriorityClassName == "" {
			pod.Spec.Priority = nil
			pod.Spec.PreemptionPolicy = nil
		}
	}},
	{"The order of a StatefulSet's volumes", func(kind string, template, pod *corev1.PodTemplateSpec) {
		if kind == "StatefulSet" {
			byName := func(a, b corev1.Volume) int { return cmp.Compare(a.Name, b.Name) }
			slices.SortFunc(template.Spec.Volumes, byName)
			slices.SortFunc(pod.Spec.Volumes, byName)
		}
	}},
}

// unsettable are the fields that testdata/every-field.yaml cannot have.
var unsettable = []string{
	"EphemeralContainers",                                                             // no template may
	"SchedulingGates",                                                                 // not beside nodeName, so the plain template has it
	"HostnameOverride", "RestartPolicyRules", "SchedulingGroup", "EvictionResponders", // off or unknown in 1.34
}

const classes = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: own}, value: 7}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: own}, handler: own, overhead: {podFixed: {cpu: 10m}}}
`

func TestARuleSeesATemplateAsItSeesThePod(t *testing.T) {
	c := newManagedCluster(t)
	check(t, errOf(c.kubectl("---"+classes, "create", "-f", "-")))

	type sight struct {
		kind     string
		template *corev1.PodTemplateSpec
	}
	var templates, pods sync.Map // of sight, by the label app
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(managedNamespace)})
	workload.Validate(wh, path, func(_ context.Context, r *templateRequest) error {
		if app := r.New.Labels["app"]; r.Kind.Kind == "Pod" {
			pods.LoadOrStore(app, sight{"Pod", r.New})
		} else {
			templates.LoadOrStore(app, sight{r.Kind.Kind, r.New})
		}
		return nil
	})
	// What a mutator adds gets its defaults too.
	wh.SetPolicy("/sidecar", webhooks.Policy{NamespaceSelector: only(managedNamespace)})
	workload.Mutate(wh, "/sidecar", func(_ context.Context, r *templateRequest) error {
		r.New.Spec.Containers = append(r.New.Spec.Containers, corev1.Container{
			Name: "added", Image: "added", Ports: []corev1.ContainerPort{{ContainerPort: 81}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"ok"}}}},
			Resources:      corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("1Mi")}},
		})
		metav1.SetMetaDataAnnotation(&r.New.ObjectMeta, "container.apparmor.security.beta.kubernetes.io/added", "unconfined")
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "account", r.New.Spec.ServiceAccountName)
		return nil
	})
	c.serve(wh)
	plain := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers:      []corev1.Container{{Name: "app", Image: "app"}},
		SchedulingGates: []corev1.PodSchedulingGate{{Name: "example.com/wait"}},
	}}
	eventually(t, "both webhooks are called", func() bool {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: plain.Spec}
		edited := len(must(c.CoreV1().Pods(managedNamespace).Create(ctx, probe, dryRun)).Spec.Containers) > 1
		_, judged := pods.Load("")
		return edited && judged
	})

	var full corev1.PodTemplateSpec
	check(t, yaml.UnmarshalStrict(must(os.ReadFile("testdata/every-field.yaml")), &full))
	want := c.createWorkloads("full-", full) + c.createWorkloads("plain-", plain)
	c.startControllers()
	c.awaitPods(want)

	compared, seen := 0, map[string]bool{}
	for app, s := range templates.Range {
		kind, template := s.(sight).kind, s.(sight).template
		of, _ := pods.Load(app)
		pod := of.(sight).template
		if app == "full-cronjob" {
			wantEqual(t, unsetFields(template.Spec), nil)
		}
		for _, d := range differences {
			before := pod.DeepCopy()
			d.erase(kind, template, pod)
			seen[d.inDocs] = seen[d.inDocs] || !equality.Semantic.DeepEqual(before, pod)
		}
		if diff := gocmp.Diff(template, pod, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: -template +Pod\n%s", app, diff)
		}
		compared++
	}
	wantEqual(t, compared, want)

	_, list, _ := strings.Cut(string(must(os.ReadFile("../../docs/policies.md"))), "A Pod still differs from its template in these:\n\n")
	list, _, _ = strings.Cut(list, "\n\n")
	wantEqual(t, strings.Count("\n"+list, "\n- "), len(differences))
	for _, d := range differences {
		if !seen[d.inDocs] || !strings.Contains(list, "- "+d.inDocs) {
			t.Errorf("%q is no difference, or docs/policies.md does not list it", d.inDocs)
		}
	}
}

// unsetFields returns the fields that are zero in spec, and those that are zero in all its containers.
func unsetFields(spec corev1.PodSpec) (names []string) {
	var containers []reflect.Value
	for _, c := range workload.Containers(&spec) {
		containers = append(containers, reflect.ValueOf(*c))
	}
	for _, values := range [][]reflect.Value{{reflect.ValueOf(spec)}, containers} {
		for field := range values[0].Type().Fields() {
			isSet := func(v reflect.Value) bool { return !v.FieldByIndex(field.Index).IsZero() }
			if !slices.ContainsFunc(values, isSet) && !slices.Contains(unsettable, field.Name) {
				names = append(names, field.Name)
			}
		}
	}
	return names
}
