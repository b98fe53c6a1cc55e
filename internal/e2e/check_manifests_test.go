package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/standalone"
	"github.com/hookmux/hookmux/webhooks/workload"
)

// In a template, each (a|b) stands for a or b, and $NAME for another template.
var manifestParts = map[string]string{
	"IMAGE": `"(nginx|nginx:latest|nginx:1.27|nginx:1.27|registry.example.com:5000/a/b|registry.example.com:5000/a/b:1|` +
		`a@sha256:` + strings.Repeat("0", 64) + `|a:latest@sha256:` + strings.Repeat("0", 64) + `|IMAGE)"`,
	"CONTAINER": `image: $IMAGE, (imagePullPolicy: IfNotPresent,|imagePullPolicy: IfNotPresent,|)
		(resources: {limits: {memory: 1Gi, cpu: 0.5}},|resources: {limits: {memory: 1Gi}, requests: {memory: 1024Mi}},|
		resources: {limits: {memory: 1Gi, cpu: null}},|resources: {requests: {memory: 1Mi}},|)
		(env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],|)`,
	"POD": `(hostNetwork: true,|||) (serviceAccount: admin,|serviceAccountName: a,|serviceAccount: a,|)
		(automountServiceAccountToken: no,|) (tolerations: [{operator: Exists}],||)
		(volumes: [{name: a}, {name: b, secret: {secretName: a}}],|volumes: [{name: a, hostPath: {path: /a}}],||)
		(initContainers: [{name: i, $CONTAINER}],||)
		containers: [{name: a, $CONTAINER (ports: [{containerPort: 80}],|)
		(readinessProbe: {httpGet: {port: 80}},|livenessProbe: {grpc: {port: 80}, timeoutSeconds: 5},||)}]`,
	"WORKLOAD": `selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {$POD}}`,
	"JOB": `(parallelism: 2,|completions: 3,|) (backoffLimit: 2,|)
		template: {(metadata: {labels: {a: b}},|) spec: {restartPolicy: Never, $POD}}`,
	"TARGET": `maxReplicas: 5, (minReplicas: 2,|) scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}`,
	"METRIC": `({type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}|
		{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}|
		{type: ContainerResource, containerResource: {name: cpu, container: a, target: {type: Utilization, averageUtilization: 9}}}|
		{type: Pods, pods: {metric: {name: a}, target: {type: AverageValue, averageValue: 1}}}|
		{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: a}, metric: {name: a}, target: {type: Value, value: 1}}}|
		{type: External, external: {metric: {name: a}, target: {type: Value, value: 1}}})`,
	"CLAIM": `accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, (volumeMode: Block|)`,
}

var manifestTemplates = []string{
	`v1 Pod spec: {$POD}`,
	`v1 Pod spec: {$POD}`,
	`v1 Pod spec: {$POD, (container: [],|||)}`,
	`v1 ReplicationController spec: {template: {metadata: {labels: {a: b}}, spec: {$POD}}}`,
	`apps/v1 Deployment spec: {(replicas: 3,|replicas: 2,|) (strategy: {type: Recreate},||) $WORKLOAD}`,
	`apps/v1 Deployment spec: {replicas: 2, (strategy: {rollingUpdate: {maxSurge: 1}},|) $WORKLOAD}`,
	`apps/v1 StatefulSet spec: {(updateStrategy: {type: RollingUpdate},|updateStrategy: {type: OnDelete},|)
		(volumeClaimTemplates: [{metadata: {name: c}, spec: {$CLAIM}}],|) $WORKLOAD}`,
	`apps/v1 DaemonSet spec: {(updateStrategy: {type: OnDelete},|) $WORKLOAD}`,
	`apps/v1 ReplicaSet spec: {$WORKLOAD}`,
	`batch/v1 Job spec: {$JOB}`,
	`batch/v1 CronJob spec: {schedule: "@daily", (concurrencyPolicy: Forbid,|) jobTemplate: {spec: {$JOB}}}`,
	`v1 Service spec: {(type: NodePort,|type: LoadBalancer,|type: LoadBalancer, externalTrafficPolicy: Local,|clusterIP: None,|
		type: ExternalName, externalName: example.com,|) (selector: {a: b},|) (sessionAffinity: ClientIP,|)
		ports: [{port: 80, (targetPort: 8080,|) (protocol: UDP|)}]}`,
	`v1 Secret (type: example.com/a,|) stringData: {(a|password): b}`,
	`v1 ConfigMap data: {a: (b|"1"|1|null)}`,
	`v1 PersistentVolumeClaim spec: {$CLAIM}`,
	`v1 Namespace spec: {}`,
	`v1 ServiceAccount secrets: [{name: "(a|a:b)"}]`,
	`networking.k8s.io/v1 NetworkPolicy spec: {podSelector: {}, (egress: [{ports: [{port: 53}]}]|)}`,
	`networking.k8s.io/v1 Ingress spec: {rules: [{host: example.com}]}`,
	`rbac.authorization.k8s.io/v1 RoleBinding roleRef: {kind: ClusterRole, name: view},
		subjects: [{kind: (User|Group|ServiceAccount), name: a}]`,
	`autoscaling/v1 HorizontalPodAutoscaler spec: {$TARGET, (targetCPUUtilizationPercentage: 50|)}`,
	`autoscaling/v2 HorizontalPodAutoscaler spec: {$TARGET, (metrics: [$METRIC, $METRIC],|metrics: [$METRIC],|)
		(behavior: {scaleDown: {stabilizationWindowSeconds: 60}}|)}`,
	`check.example.com/v1 Pool (status: {a: b},|) spec: {(size: 2,|size: 3,|size: 13,|size: 30,|size: null,||)
		(members: [{name: a}],|members: [{name: a}, {name: a}],|members: [{name: a, weight: 1}],||) (colour: red|colour: null||||)}`,
}

var (
	manifestPart   = regexp.MustCompile(`\$[A-Z]+`)
	manifestChoice = regexp.MustCompile(`\([^()]*\)`)
)

func generateManifest(random *rand.Rand, name, template string) string {
	for manifestPart.MatchString(template) {
		template = manifestPart.ReplaceAllStringFunc(template, func(part string) string { return manifestParts[part[1:]] })
	}
	for manifestChoice.MatchString(template) {
		template = manifestChoice.ReplaceAllStringFunc(template, func(choice string) string {
			return oneOf(random, strings.Split(choice[1:len(choice)-1], "|")...)
		})
	}
	words := strings.Fields(template)
	more := oneOf(random, "", "", "", ", labels: null", ", labels: {empty: null}, annotations: {empty: null}")
	// The first line keeps kubectl from taking the file for JSON.
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s%s}, %s}\n", words[0], words[1], name, more, strings.Join(words[2:], " "))
}

// denyIf adds a rule on a path of its own, so that a cluster calls it whatever the others say.
func denyIf[T any](wh *webhooks.WebHook, name string, resource schema.GroupVersionResource, isBad func(*T) bool) {
	wh.SetPolicy("/"+name, webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	webhooks.Validate(wh, webhooks.On("/"+name, resource, admissionv1.Create), func(_ context.Context, r *webhooks.Request[T]) error {
		if isBad(r.New) {
			return errors.New("breaks " + name)
		}
		return nil
	})
}

type checkedPool struct {
	Spec struct {
		Size    int              `json:"size"`
		Tier    string           `json:"tier,omitempty"`
		Members []map[string]any `json:"members,omitempty"`
	} `json:"spec"`
}

// addRulesOnDefaults adds rules as people write them, each of which reads a field that has a default.
func addRulesOnDefaults(wh *webhooks.WebHook) {
	core, apps := corev1.SchemeGroupVersion.WithResource, appsv1.SchemeGroupVersion.WithResource
	pools := schema.GroupVersionResource{Group: "check.example.com", Version: "v1beta1", Resource: "pools"} // not served
	denyIf(wh, "host-ports", core("pods"), func(p *corev1.Pod) bool {
		return slices.ContainsFunc(p.Spec.Containers[0].Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	})
	denyIf(wh, "accounts", core("pods"), func(p *corev1.Pod) bool { return p.Spec.ServiceAccountName == "admin" })
	denyIf(wh, "requests", core("pods"), func(p *corev1.Pod) bool {
		r := p.Spec.Containers[0].Resources
		return !r.Requests.Memory().Equal(*r.Limits.Memory())
	})
	denyIf(wh, "replicas", apps("deployments"), func(d *appsv1.Deployment) bool { return *d.Spec.Replicas < 2 })
	denyIf(wh, "updates", apps("daemonsets"), func(d *appsv1.DaemonSet) bool { return d.Spec.UpdateStrategy.Type != "RollingUpdate" })
	denyIf(wh, "retries", batchv1.SchemeGroupVersion.WithResource("jobs"), func(j *batchv1.Job) bool { return *j.Spec.BackoffLimit > 3 })
	denyIf(wh, "overlap", batchv1.SchemeGroupVersion.WithResource("cronjobs"), func(j *batchv1.CronJob) bool {
		return j.Spec.ConcurrencyPolicy == batchv1.AllowConcurrent
	})
	denyIf(wh, "traffic", core("services"), func(s *corev1.Service) bool { return s.Spec.ExternalTrafficPolicy == "Cluster" })
	denyIf(wh, "passwords", core("secrets"), func(s *corev1.Secret) bool { return s.Type == "Opaque" && s.Data["password"] != nil })
	denyIf(wh, "egress", networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), func(p *networkingv1.NetworkPolicy) bool {
		return !slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	})
	denyIf(wh, "people", rbacv1.SchemeGroupVersion.WithResource("rolebindings"), func(b *rbacv1.RoleBinding) bool {
		return b.Subjects[0].APIGroup == rbacv1.GroupName
	})
	denyIf(wh, "scaling", autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"),
		func(a *autoscalingv2.HorizontalPodAutoscaler) bool { return *a.Spec.MinReplicas < 2 })
	denyIf(wh, "pools", pools, func(p *checkedPool) bool { return p.Spec.Size == 1 })
	wh.SetPolicy("/pull-policy", webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	workload.Validate(wh, "/pull-policy", func(_ context.Context, r *webhooks.Request[corev1.PodTemplateSpec]) error {
		if r.New.Spec.Containers[0].ImagePullPolicy != corev1.PullIfNotPresent {
			return errors.New("breaks pull-policy")
		}
		return nil
	})

	wh.SetPolicy("/inject", webhooks.Policy{FailurePolicy: registrationv1.Ignore, ReinvocationPolicy: registrationv1.IfNeededReinvocationPolicy})
	webhooks.Mutate(wh, webhooks.On("/inject", core("pods"), admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		spec := &r.New.Spec
		if len(spec.Containers) == 1 {
			spec.Containers = append(spec.Containers, corev1.Container{Name: "proxy", Image: "proxy", Ports: []corev1.ContainerPort{{ContainerPort: 15000}}})
		}
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "mounts", fmt.Sprint(len(spec.Containers[1].VolumeMounts))) // admission adds one
		return nil
	})
	webhooks.Mutate(wh, webhooks.On("/inject", apps("deployments"), admissionv1.Create), func(_ context.Context, r *webhooks.Request[appsv1.Deployment]) error {
		if update := r.New.Spec.Strategy.RollingUpdate; update != nil {
			update.MaxSurge = nil // for the default to come back
			r.New.Spec.MinReadySeconds = *r.New.Spec.Replicas
		}
		return nil
	})
	webhooks.Mutate(wh, webhooks.On("/inject", core("services"), admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.Service]) error {
		r.New.Spec.Ports[0].Name = strings.ToLower(fmt.Sprint(r.New.Spec.Ports[0].Protocol, "-", r.New.Spec.Ports[0].TargetPort.IntVal))
		return nil
	})
	webhooks.Mutate(wh, webhooks.On("/inject", core("serviceaccounts"), admissionv1.Create),
		func(_ context.Context, r *webhooks.Request[corev1.ServiceAccount]) error {
			metav1.SetMetaDataLabel(&r.New.ObjectMeta, "secret", r.New.Secrets[0].Name) // which may be no valid label
			return nil
		})
	autoscalers := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	webhooks.Mutate(wh, webhooks.On("/inject", autoscalers, admissionv1.Create),
		func(_ context.Context, r *webhooks.Request[autoscalingv2.HorizontalPodAutoscaler]) error {
			r.New.Spec.MaxReplicas++
			if r.RequestKind.Version == "v2" { // only a cluster converts it to v1
				r.New.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{}
			}
			return nil
		})
	webhooks.Mutate(wh, webhooks.On("/inject", pools, admissionv1.Create), func(_ context.Context, r *webhooks.Request[checkedPool]) error {
		r.New.Spec.Members = append(r.New.Spec.Members, map[string]any{"name": r.New.Spec.Tier})
		return nil
	})
}

// testManifests compares each verdict, and each object both before and after the patches.
func (c *defaultCluster) testManifests(t *testing.T) {
	kubectl := func(args ...string) string {
		out, _ := c.kubectl(args...)
		return out
	}
	const crd, count = "testdata/pools.yaml", 460
	must(c.kubectl("create", "-f", crd))
	awaitResourceIn(t, c.client, schema.GroupResource{Group: "check.example.com", Resource: "pools"}, "v1")
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	for i := range count {
		name := fmt.Sprintf("m%03d", i)
		text := generateManifest(random, name, manifestTemplates[i%len(manifestTemplates)])
		check(t, os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(text), 0o600))
	}
	wh, n := newWatchedHook()
	addRulesOnDefaults(wh)
	c.serve(t, wh, n)

	verdicts := map[string]string{}
	for line := range strings.Lines(kubectl("apply", "--dry-run=server", "-f", dir)) {
		name := regexp.MustCompile(`m\d{3}`).FindString(line)
		switch {
		case strings.Contains(line, "denied the request: breaks "):
			verdicts[name] = "denied"
		case strings.Contains(line, "created (server dry run)"):
			verdicts[name] = "admitted"
		case verdicts[name] == "" && !strings.HasPrefix(line, "Warning"):
			verdicts[name] = "failed" // by the API server itself
		}
	}
	realObjects := n.take()

	var out bytes.Buffer
	root := cli.Command(wh, &standalone.Options{}, &standalone.Workload{})
	root.SetArgs([]string{"check", "-o", "json", dir, crd})
	root.SetOut(&out)
	wantEqual(t, cli.Execute(root), 2)
	objects, outcomes, rules := n.take(), map[string]int{}, map[string]bool{}
	for line := range strings.Lines(out.String()) {
		var r struct {
			File, Name, Outcome string
			Violations          []struct{ Path string }
		}
		check(t, json.Unmarshal([]byte(line), &r))
		if r.File == crd {
			continue
		}
		outcomes[r.Outcome]++
		for _, v := range r.Violations {
			rules[v.Path] = true
		}
		if got := strings.NewReplacer("allowed", "admitted", "patched", "admitted").Replace(r.Outcome); got != verdicts[r.Name] {
			t.Errorf("the cluster says %q, and check %s%s", verdicts[r.Name], line, must(os.ReadFile(r.File)))
		}
		for _, path := range wh.Paths() {
			key := path.Path + " " + r.Name
			if diff := gocmp.Diff(realObjects[key], objects[key]); diff != "" {
				t.Errorf("%s%s (-cluster +check):\n%s", must(os.ReadFile(r.File)), path.Path, diff)
			}
		}
	}
	t.Log(outcomes)
	wantEqual(t, outcomes["allowed"]+outcomes["patched"]+outcomes["denied"]+outcomes["failed"], count)
	wantEqual(t, len(rules), 14)
	for outcome, times := range outcomes {
		if times < 15 {
			t.Errorf("%s came up only %d times", outcome, times)
		}
	}
}
