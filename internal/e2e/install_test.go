package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

const injectCA = "cert-manager.io/inject-ca-from"

func anyOf(namespaces ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
	}}
}

func wantMetric(t *testing.T, r *replica, line string) {
	t.Helper()
	eventually(t, "a replica reports "+line, func() bool { return strings.Contains(fetch(r.ops+"/metrics"), "\n"+line) })
}

func TestTheManualsKustomizationPatchesTheInstall(t *testing.T) {
	installCRD(t, schema.GroupVersionResource{Group: "monitoring.coreos.com", Version: "v1", Resource: "podmonitors"}, "PodMonitor")
	d := install(t, standalone.Options{})
	files := d.blocks("production.md", "Change the install")
	d.shell("kubectl kustomize . >/dev/null; kubectl apply --warnings-as-errors -k .",
		map[string]string{"kustomization.yaml": files[0], "podmonitor.yaml": files[1]})

	pod := must(admin.AppsV1().Deployments(d.options.Namespace).Get(ctx, d.options.Name, metav1.GetOptions{})).Spec.Template
	wantEqual(t, pod.Spec.PriorityClassName, "system-cluster-critical")
	wantEqual(t, pod.Spec.Tolerations, []corev1.Toleration{{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists}})
	wantEqual(t, len(pod.Spec.Containers), 1)
	container := pod.Spec.Containers[0]
	requests, limits := container.Resources.Requests, container.Resources.Limits
	wantEqual(t, fmt.Sprint(requests.Cpu(), requests.Memory(), limits.Memory()), "100m 256Mi 1Gi")
	check(t, errOf(admin.CoreV1().Pods(d.options.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: pod.Spec}, dryRun)))

	var monitor struct {
		Spec struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct{ Port string }
		}
	}
	check(t, yaml.Unmarshal([]byte(must(kubectl("", "-n", d.options.Namespace, "get", "podmonitor", d.options.Name, "-o", "yaml"))), &monitor))
	wantEqual(t, must(metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)).Matches(labels.Set(pod.Labels)), true)
	wantEqual(t, monitor.Spec.PodMetricsEndpoints[0].Port, container.ReadinessProbe.HTTPGet.Port.StrVal) // which serves /metrics too
}

// In each case the scheduler would put both replicas on the larger nodes, if it went by their size.
func TestTheSchedulerSpreadsTheReplicas(t *testing.T) {
	c := newManagedCluster(t)
	runComponent(t, "kube-scheduler", c.kubeconfig)
	type node struct{ name, zone, size string }
	for name, tc := range map[string]struct {
		nodes   []node
		oldPods []string // the nodes of the version before
		want    string   // a node that gets one of the two replicas
	}{
		"zones":    {nodes: []node{{"a1", "a", "64"}, {"a2", "a", "64"}, {"b1", "b", "1"}}, want: "b1"},
		"no-zones": {nodes: []node{{"large", "", "64"}, {"small", "", "1"}}, want: "small"},
		"rollout": {
			nodes:   []node{{"c1", "c", "64"}, {"c2", "c", "64"}, {"d1", "d", "1"}, {"d2", "d", "1"}},
			oldPods: []string{"d2", "d2"}, want: "d1",
		},
	} {
		for _, n := range tc.nodes {
			c.addNode(n.name, n.size, labels.Set{"case": name, corev1.LabelHostname: n.name, corev1.LabelTopologyZone: n.zone})
		}
		objects := must(standalone.Install(webhooks.NewWebHook(nil), standalone.Options{Name: name, Namespace: managedNamespace}, standalone.Workload{Image: "a"}))
		isDeployment := func(o runtime.Object) bool { _, ok := o.(*appsv1.Deployment); return ok }
		template := objects[slices.IndexFunc(objects, isDeployment)].(*appsv1.Deployment).Spec.Template
		template.Spec.NodeSelector = map[string]string{"case": name}
		template.Spec.ServiceAccountName = "default"
		var got []string
		for _, node := range tc.oldPods {
			c.schedule(template, "old", node)
		}
		for range 2 {
			got = append(got, c.schedule(template, "new", ""))
		}
		if !slices.Contains(got, tc.want) || got[0] == got[1] {
			t.Errorf("%s: the replicas are on %s, want one on %s", name, got, tc.want)
		}
	}
}

// addNode adds a ready Node with size CPUs and as many GiB. It leaves out labels that are empty.
func (c managedCluster) addNode(name, size string, set labels.Set) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for key, value := range set {
		if value != "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
	}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(size), corev1.ResourceMemory: resource.MustParse(size + "Gi"), corev1.ResourcePods: resource.MustParse("10"),
	}
	must(c.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))
}

// schedule makes a Pod as a ReplicaSet would, and returns its node. An empty node is left to the scheduler.
func (c managedCluster) schedule(template corev1.PodTemplateSpec, version, node string) string {
	pod := &corev1.Pod{Spec: template.Spec}
	pod.GenerateName = version + "-"
	pod.Labels = labels.Merge(template.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: version})
	pod.Spec.NodeName = node
	pods := c.CoreV1().Pods(managedNamespace)
	pod = must(pods.Create(ctx, pod, metav1.CreateOptions{}))
	within(c, time.Minute, "the Pod is scheduled", func() bool {
		pod = must(pods.Get(ctx, pod.Name, metav1.GetOptions{}))
		return pod.Spec.NodeName != ""
	})
	return pod.Spec.NodeName
}

// issueElsewhere returns the keys of a Secret whose CA is not hookmux's.
func (d *deployment) issueElsewhere() map[string][]byte {
	chain, key, err := cert.GenerateSelfSignedCertKey(serviceHost(d.options.Namespace, d.options.Name), nil, nil)
	check(d.t, err)
	ca := must(cert.EncodeCertificates(certificatesIn(chain)[1]))
	return map[string][]byte{"tls.crt": chain, "tls.key": key, "ca.crt": ca}
}

// freshHandshakes is a step for repeat. A connection that is kept alive would hide a certificate that is not trusted.
func (d *deployment) freshHandshakes() error {
	time.Sleep(100 * time.Millisecond)
	for _, r := range d.ready() {
		if _, err := d.handshake(r); err != nil {
			return err
		}
	}
	return nil
}

func TestTheManualsStepsLeaveServeOnlyWithNoGap(t *testing.T) {
	d := install(t, standalone.Options{ServeOnly: true, CertDir: t.TempDir(), Annotations: map[string]string{injectCA: "a/a"}})
	release := func() *webhooks.WebHook { return labelling(guarding(d.target), "/label", d.target) }
	d.applyFor(release(), standalone.Workload{})
	files := d.issueElsewhere()
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(d.options.CertDir, name), content, 0o600))
	}
	inject := fmt.Sprintf(`[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`, base64.StdEncoding.EncodeToString(files["ca.crt"]))
	check(t, errOf(kubectl("", "patch", "validatingwebhookconfiguration,mutatingwebhookconfiguration", d.options.Name, "--type=json", "-p", inject)))
	t.Cleanup(func() { deleteConfigurations(d.options.Name + "-copy") })

	const nextImage = "example.com/guard:2"
	before := d.options
	d.options.ServeOnly = false
	d.options.Annotations = nil
	defer d.runPods(map[string]func() *replica{
		goodImage: func() *replica { return d.startWith(release(), before) },
		nextImage: func() *replica { return d.start(release()) },
	})()
	wantNoFailure := repeat(t, append(d.load(), func() error {
		stored, err := admin.CoreV1().ConfigMaps(d.target).Create(ctx, configMap("good"), dryRun)
		if err == nil && stored.Labels["label"] == "" {
			return errors.New("the mutator did not run")
		}
		return err
	})...)

	d.print(release(), standalone.Workload{Image: nextImage})
	d.shell(d.blocks("production.md", "Leave ServeOnly")[0], nil)
	check(t, settleConfigurations())
	eventually(t, "the old replicas have left", func() bool { return len(d.ready()) == 2 })
	time.Sleep(d.options.DrainDelay)
	wantNoFailure()
	wantEqual(t, validating(d.options.Name).Annotations[injectCA], "")
	patchValidating(d.options.Name, `[{"op":"remove","path":"/webhooks"}]`)
	eventually(t, "the replicas keep the rules now", func() bool { return len(validating(d.options.Name).Webhooks) == 1 })
}

func TestTheManualsStepsMoveBackFromCertManagersSecretWithNoGap(t *testing.T) {
	installCRD(t, schema.GroupVersionResource{Group: "cert-manager.io", Version: "v1", Resource: "certificates"}, "Certificate")
	d := install(t, standalone.Options{})
	const mark = "cert-manager.io/certificate-name"
	check(t, errOf(kubectl(fmt.Sprintf("apiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: %s}", d.options.Name),
		"-n", d.options.Namespace, "create", "-f", "-")))
	secret := d.secret()
	secret.Annotations[mark] = d.options.Name
	secret.Data = d.issueElsewhere()
	must(admin.CoreV1().Secrets(d.options.Namespace).Update(ctx, secret, metav1.UpdateOptions{}))
	d.await(d.start(guarding(d.target)), d.start(guarding(d.target)))
	allServe := func(leaf *x509.Certificate) bool {
		return !slices.ContainsFunc(d.ready(), func(r *replica) bool {
			served, err := d.handshake(r)
			return err != nil || !served.Equal(leaf)
		})
	}
	wantEqual(t, allServe(certificatesIn(secret.Data["tls.crt"])[0]), true)
	wantNoFailure := repeat(t, append(d.load(), d.freshHandshakes)...)

	d.shell(d.blocks("production.md", "Move back from cert-manager")[0], nil)
	within(t, time.Minute, "the replicas serve a certificate that they can renew", func() bool {
		own, err := admin.CoreV1().Secrets(d.options.Namespace).Get(ctx, d.options.Name, metav1.GetOptions{})
		return err == nil && own.Annotations[mark] == "" && own.Data["ca.key"] != nil && allServe(certificatesIn(own.Data["tls.crt"])[0])
	})
	wantNoFailure()
}
