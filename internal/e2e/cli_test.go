package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// buildPolicy returns the program of examples/policy.
func buildPolicy(t testing.TB) string {
	program := filepath.Join(t.TempDir(), "policy")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", program, "./examples/policy").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}

type ran struct {
	status              int
	out                 string
	seconds, cpuSeconds float64
	peakMiB             float64
}

func runProgram(t testing.TB, program string, args ...string) (r ran) {
	var out bytes.Buffer
	cmd, start := exec.Command(program, args...), time.Now()
	cmd.Stdout, cmd.Stderr = &out, &out
	check(t, cmd.Start())
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case err := <-exited:
			if cmd.ProcessState == nil {
				t.Fatal(err)
			}
			r.status, r.out, r.seconds = cmd.ProcessState.ExitCode(), out.String(), time.Since(start).Seconds()
			r.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
			return r
		case <-time.After(20 * time.Millisecond):
			// Unlike getrusage, this leaves out the parent's memory at the fork.
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			var kibibytes float64
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(peak, &kibibytes) // it may have exited
			r.peakMiB = max(r.peakMiB, kibibytes/1024)
		}
	}
}

func (r ran) want(t testing.TB, status int, texts ...string) ran {
	t.Helper()
	for _, text := range texts {
		if r.status != status || !strings.Contains(r.out, text) {
			t.Fatalf("want status %d and %q, got %d and %s", status, text, r.status, r.out[max(0, len(r.out)-2000):])
		}
	}
	return r
}

// deploymentNumber is a manifest as people write them. Every hundredth has an image with no digest.
func deploymentNumber(i int) string {
	image := fmt.Sprintf("example.com/web@sha256:%064x", i)
	if i%100 == 0 {
		image = "example.com/web:1"
	}
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-%[1]d
  labels:
    app: web-%[1]d
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web-%[1]d
  template:
    metadata:
      labels:
        app: web-%[1]d
    spec:
      containers:
      - name: web
        image: %[2]s
        ports:
        - containerPort: 8080
        env:
        - name: MODE
          value: production
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
`, i, image)
}

func storeDeployments(t testing.TB, namespace string, n int) {
	config := rest.CopyConfig(env.Config)
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config).AppsV1().RESTClient()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			return client.Post().Namespace(namespace).Resource("deployments").SetHeader("Content-Type", "application/yaml").Body([]byte(deploymentNumber(i))).Do(ctx).Error()
		})
	}
	check(t, group.Wait())
}

func TestAuditFindsWhatTheWebhookWouldDeny(t *testing.T) {
	program, namespace := buildPolicy(t), newNamespace()
	storeDeployments(t, namespace, 250)
	t.Cleanup(func() { // they would keep the controllers of a later test busy
		check(t, admin.AppsV1().Deployments(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	check(t, errOf(kubectl(workloadKinds[7].manifest("report", "shop", "a@sha256:1", `"hostNetwork":true,`), "create", "--validate=false", "-n", namespace, "-f", "-")))
	audit := func(args ...string) ran {
		return runProgram(t, program, append([]string{"audit", "--kubeconfig", kubeconfig}, args...)...)
	}

	audit("-n", namespace).want(t, 1, "Deployment "+namespace+"/web-200: denied\n  pinned-images: spec.template.spec.containers[0].image: ",
		"host-network: 1 denied\nowner: 1 denied\npinned-images: 3 denied\n251 objects: 4 denied, 247 allowed\n")
	check(t, errOf(kubectl("", "label", "namespace", namespace, "owner=shop")))
	audit("-o", "json").want(t, 1, `"namespace":"`+namespace+`","name":"web-1","outcome":"denied","violations":[{"path":"/pods","rule":"owner"`)
	audit("-n", newNamespace()).want(t, 0, "0 objects")
	audit("-n", "no-such-namespace").want(t, 2, "not found")

	// A user who may list only Deployments gets those checked, and an error for the rest and for the look-ups.
	check(t, errOf(kubectl("", "create", "role", "audit", "-n", namespace, "--verb=list,get", "--resource=deployments,namespaces")))
	check(t, errOf(kubectl("", "create", "rolebinding", "audit", "-n", namespace, "--role=audit", "--user=auditor")))
	reader := namespace + "-look-ups"
	check(t, errOf(kubectl("", "create", "clusterrole", reader, "--verb=list", "--resource=namespaces")))
	limited := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(limited, bytes.ReplaceAll(env.KubeConfig, []byte("  user:\n"), []byte("  user:\n    as: auditor\n")), 0o600))
	eventually(t, "the role takes effect", func() bool {
		return strings.Contains(audit("-n", namespace, "--kubeconfig", limited).out, "250 objects")
	})
	audit("-n", namespace, "--kubeconfig", limited).want(t, 2, "failure: /pods: owner: look up namespaces: namespaces is forbidden")
	check(t, errOf(kubectl("", "create", "clusterrolebinding", reader, "--clusterrole="+reader, "--user=auditor")))
	eventually(t, "the look-up is allowed", func() bool {
		return !strings.Contains(audit("-n", namespace, "--kubeconfig", limited).out, "look up namespaces")
	})
	audit("-n", namespace, "--kubeconfig", limited).want(t, 2, "error: list cronjobs.batch: ", "configmaps is forbidden", "250 objects: 250 denied; 8 errors")
}

func TestAuditLeavesOutOldReplicaSetsAndNamesControllers(t *testing.T) {
	program, namespace := buildPolicy(t), newNamespace()
	const set = `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s, ownerReferences: [%s]}, spec: {replicas: %d,
		selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`
	const owner = "{apiVersion: apps/v1, kind: Deployment, name: web, uid: a, controller: true}"
	for _, text := range []string{fmt.Sprintf(set, "old", owner, 0), fmt.Sprintf(set, "new", owner, 1), fmt.Sprintf(set, "bare", "", 0)} {
		check(t, errOf(kubectl("---\n"+strings.ReplaceAll(text, "\t", " "), "create", "-n", namespace, "-f", "-")))
	}
	runProgram(t, program, "audit", "--kubeconfig", kubeconfig, "-n", namespace).
		want(t, 1, "/bare: denied", "/new (of Deployment web): denied", "2 objects: 2 denied")
}

// capturedManifests writes n copies of the object in a captured review, as YAML.
func capturedManifests(b *testing.B, capture string, n int) (file string, mebibytes float64) {
	var review admissionv1.AdmissionReview
	check(b, json.Unmarshal(must(os.ReadFile("../fixture/testdata/reviews/"+capture+".json")), &review))
	var object unstructured.Unstructured
	check(b, object.UnmarshalJSON(review.Request.Object.Raw))
	object.SetManagedFields(nil)
	object.SetNamespace("")
	object.SetName("the-name")
	one := string(must(yaml.Marshal(object.Object)))
	var text strings.Builder
	for i := range n {
		text.WriteString("---\n" + strings.Replace(one, "the-name", fmt.Sprint("web-", i), 1))
	}
	file = filepath.Join(b.TempDir(), capture+".yaml")
	check(b, os.WriteFile(file, []byte(text.String()), 0o600))
	return file, float64(text.Len()) / (1 << 20)
}

func BenchmarkCheck(b *testing.B) {
	program, namespace := buildPolicy(b), filepath.Join(b.TempDir(), "namespace.yaml")
	check(b, os.WriteFile(namespace, []byte("{apiVersion: v1, kind: Namespace, metadata: {name: default}}"), 0o600))
	for _, capture := range []string{"pod-create-realistic", "deployment-create"} {
		b.Run(capture, func(b *testing.B) {
			file, size := capturedManifests(b, capture, 5000)
			for b.Loop() {
				r := runProgram(b, program, "check", "--with", namespace, file).want(b, 1, "5000 objects: 5000 denied\n")
				b.ReportMetric(size, "MiB-input")
				b.ReportMetric(r.peakMiB, "MiB-peak")
				b.ReportMetric(r.seconds, "s")
				b.ReportMetric(r.cpuSeconds, "s-CPU")
			}
		})
	}
	b.Run("against-kubectl", func(b *testing.B) {
		file, _ := capturedManifests(b, "deployment-create", 1000)
		for b.Loop() {
			start := time.Now()
			check(b, errOf(kubectl("", "apply", "--dry-run=server", "-n", newNamespace(), "-f", file))) // with no webhook to wait for
			b.ReportMetric(time.Since(start).Seconds(), "s/kubectl")
			b.ReportMetric(runProgram(b, program, "check", "--with", namespace, file).want(b, 1, "1000 objects").seconds, "s/check")
		}
	})
}

func BenchmarkAudit(b *testing.B) {
	program, namespace := buildPolicy(b), newNamespace()
	storeDeployments(b, namespace, 50_000)
	for b.Loop() {
		start := time.Now()
		for token := "first"; token != ""; {
			request := admin.AppsV1().RESTClient().Get().Namespace(namespace).Resource("deployments").Param("limit", "500").SetHeader("Accept", "application/json")
			if token != "first" {
				request.Param("continue", token)
			}
			page := must(request.DoRaw(ctx))
			_, token, _ = strings.Cut(string(page[:min(len(page), 1000)]), `"continue":"`)
			token, _, _ = strings.Cut(token, `"`)
		}
		b.ReportMetric(time.Since(start).Seconds(), "s/listing")
		audit := runProgram(b, program, "audit", "--kubeconfig", kubeconfig, "-n", namespace).want(b, 1, "50000 objects: 500 denied")
		b.ReportMetric(audit.seconds, "s/audit")
		b.ReportMetric(audit.cpuSeconds, "s-CPU/audit")
		b.ReportMetric(audit.peakMiB, "MiB")
	}
}
