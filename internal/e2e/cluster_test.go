package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/server"
)

// refuse has path deny objects of resource that are called "bad", in one namespace.
func refuse(wh *webhooks.WebHook, path, namespace string, resource schema.GroupVersionResource) (remove func()) {
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(namespace)})
	return webhooks.Validate(wh, webhooks.On(path, resource, admissionv1.Create), func(_ context.Context, r *webhooks.Request[struct{}]) error {
		if r.Name == "bad" {
			return errors.New("a bad name")
		}
		return nil
	})
}

func guarding(namespace string) *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	refuse(wh, path, namespace, configMaps)
	return wh
}

func enforced(namespace string) func() bool {
	return func() bool { return says(tryConfigMap(namespace, "bad"), "a bad name") }
}

func validating(name string) *registrationv1.ValidatingWebhookConfiguration {
	return must(admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{}))
}

func patchValidating(name, ops string) {
	must(admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Patch(ctx, name, types.JSONPatchType, []byte(ops), metav1.PatchOptions{}))
}

// deleteConfigurations returns once the API server has stopped calling them, or is itself away.
func deleteConfigurations(name string) {
	defer func() { _ = settleConfigurations() }()
	_ = admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, name, metav1.DeleteOptions{})
	_ = admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, name, metav1.DeleteOptions{})
}

// background runs a Runnable until the test ends.
func background(t *testing.T, run func(context.Context) error) {
	running, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() { done <- run(running) }()
	t.Cleanup(func() {
		stop()
		check(t, <-done)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func observed(observe func(*http.Request)) kubernetes.Interface {
	config := rest.CopyConfig(env.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			observe(r)
			return next.RoundTrip(r)
		})
	})
	return kubernetes.NewForConfigOrDie(config)
}

// countingWrites sees writes that change nothing too, which leave no trace in the object.
func countingWrites() (kubernetes.Interface, *atomic.Int32) {
	var writes atomic.Int32
	return observed(func(r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
	}), &writes
}

// serveAs serves wh behind a Service, or else at a URL, and returns the Config for that.
func serveAs(t *testing.T, wh *webhooks.WebHook, inService bool) manifest.Config {
	own := newNamespace()
	t.Cleanup(func() { deleteConfigurations(own) })
	config, host, addr := manifest.Config{Name: own}, "127.0.0.1", "127.0.0.1:0"
	if inService {
		config.Service = registrationv1.ServiceReference{Namespace: own, Name: "hook", Port: new(int32(8443))}
		service := must(admin.CoreV1().Services(own).Create(ctx, must(config.NewService(map[string]string{"a": "b"}, 9443)), metav1.CreateOptions{}))
		host, addr = serviceHost(own, "hook"), net.JoinHostPort(service.Spec.ClusterIP, fmt.Sprint(service.Spec.Ports[0].Port))
	}
	files := &certs.Files{Dir: t.TempDir()}
	config.CABundle = writeCertificate(t, files.Dir, host)
	s := &server.Server{Addr: addr, Handler: wh, GetCertificate: files.GetCertificate, DrainDelay: -1}
	if listening := must(s.Listen()); !inService {
		config.URL = "https://" + listening.String()
	}
	background(t, s.Start)
	return config
}

func writeCertificate(t *testing.T, dir, host string) (ca []byte) {
	s, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{host}}, time.Now(), false)
	for name, content := range map[string][]byte{"tls.crt": s.Cert, "tls.key": s.Key, "ca.crt": s.CABundle} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	check(t, err)
	return s.CABundle
}

func TestReplicasApplyTogetherAndKeepWhatOthersOwn(t *testing.T) {
	for _, inService := range []bool{true, false} {
		t.Run(fmt.Sprint("Service mode: ", inService), func(t *testing.T) {
			namespace := newNamespace()
			wh := guarding(namespace)
			config := serveAs(t, wh, inService)
			for _, label := range []string{"created", "updated"} {
				config.Labels = map[string]string{label: "1"}
				set := must(manifest.Build(wh, config))
				var replicas sync.WaitGroup
				for range 12 {
					replicas.Go(func() {
						if err := cluster.Apply(ctx, admin, set); err != nil {
							t.Error(err)
						}
					})
				}
				replicas.Wait()
			}
			eventually(t, "the rule is enforced", enforced(namespace))

			// What AKS and a CA injector do.
			patchValidating(config.Name, `[{"op":"add","path":"/metadata/labels/theirs","value":"1"},
				{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions","value":[{"key":"control-plane","operator":"DoesNotExist"}]}]`)
			config.CABundle = nil
			client, writes := countingWrites()
			check(t, cluster.Apply(ctx, client, must(manifest.Build(wh, config))))
			wantEqual(t, writes.Load(), 0)

			refuse(wh, "/more", namespace, corev1.SchemeGroupVersion.WithResource("secrets"))
			check(t, cluster.Apply(ctx, client, must(manifest.Build(wh, config))))
			got := validating(config.Name)
			wantEqual(t, got.Labels, map[string]string{"updated": "1", "theirs": "1"})
			wantEqual(t, len(got.Webhooks[0].NamespaceSelector.MatchExpressions), 1)
			eventually(t, "the new entry works with its neighbour's CA", func() bool {
				return says(errOf(admin.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "bad"}}, dryRun)), "a bad name")
			})
		})
	}
}

func TestAForbiddenNamesTheMissingPermission(t *testing.T) {
	config := rest.CopyConfig(env.Config)
	config.Impersonate.UserName = "nobody"
	err := cluster.Apply(ctx, kubernetes.NewForConfigOrDie(config), must(manifest.Build(guarding("x"), manifest.Config{Name: "x", URL: "https://localhost"})))
	wantError(t, err, `"x" (this needs the RBAC verb "get" on validatingwebhookconfigurations`)
	wantEqual(t, apierrors.IsForbidden(err), true)
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func some[T any](d dice, from ...T) (picked []T) {
	for range 1 + d.IntN(3) {
		picked = append(picked, pick(d, from...))
	}
	return picked
}

// randomWebHook matches nothing that exists: every entry has a condition that is false.
func randomWebHook(d dice, inService bool) *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	groups, resources := []string{"", "apps", "*"}, []string{"*", "*/*", "pods", "pods/*", "pods/exec", "*/scale", "deployments/scale", "jobs"}
	paths := []string{"/", "/a", "/a/b", "/a.b", "/a-b/c.d/", "/0", "/" + strings.Repeat("x", 250) + "/" + strings.Repeat("y", 250)}
	if !inService {
		paths = append(paths, "/A_b", "/é")
	}
	d.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	for _, path := range paths[:1+d.IntN(4)] {
		selector := func() *metav1.LabelSelector {
			return pick(d, nil, &metav1.LabelSelector{}, only("x"), manifest.ExceptNamespaces("b", "a"))
		}
		p := webhooks.Policy{
			Timeout: time.Duration(d.IntN(31)) * time.Second, NamespaceSelector: selector(), ObjectSelector: selector(),
			FailurePolicy:   pick(d, "", registrationv1.Fail, registrationv1.Ignore),
			SideEffects:     pick(d, "", registrationv1.SideEffectClassNoneOnDryRun),
			MatchPolicy:     pick(d, "", registrationv1.Exact),
			MatchConditions: []registrationv1.MatchCondition{{Name: pick(d, "never", "example.com/Never_1"), Expression: " false\n"}},
		}
		register, version := webhooks.Validate[struct{}], pick(d, "v1", "*")
		if d.IntN(2) == 0 {
			register, p.ReinvocationPolicy = webhooks.Mutate[struct{}], pick(d, "", registrationv1.IfNeededReinvocationPolicy)
		}
		for range d.IntN(2) * (1 + d.IntN(3)) {
			p.Rules = append(p.Rules, registrationv1.RuleWithOperations{
				Operations: some[registrationv1.OperationType](d, "CREATE", "DELETE", "*"),
				Rule: registrationv1.Rule{APIGroups: some(d, groups...), APIVersions: some(d, version), Resources: some(d, resources...),
					Scope: pick(d, nil, new(registrationv1.NamespacedScope))},
			})
		}
		wh.SetPolicy(path, p)
		for _, resource := range some(d, resources...) {
			gvr := schema.GroupVersionResource{Group: pick(d, groups...), Version: version, Resource: resource}
			register(wh, webhooks.On(path, gvr, some(d, admissionv1.Create, admissionv1.Update, admissionv1.Connect, webhooks.Any)...),
				func(context.Context, *webhooks.Request[struct{}]) error { return nil })
		}
	}
	return wh
}

func TestRandomRoutesAreAcceptedAndASecondApplyWritesNothing(t *testing.T) {
	t.Cleanup(func() { deleteConfigurations("random") })
	client, writes := countingWrites()
	for seed, built := uint64(0), 0; built < 200; seed++ {
		config := manifest.Config{Name: "random", URL: "https://[::1]:1/base"}
		if seed%2 == 0 {
			config = manifest.Config{Name: "random", Service: registrationv1.ServiceReference{Namespace: "nowhere", Name: "none"}}
		}
		set, err := manifest.Build(randomWebHook(dice{rand.New(rand.NewPCG(seed, 0))}, config.URL == ""), config)
		if says(err, " sends ") && seed < 10000 { // such as pods/exec with CREATE, or a Scale to an object selector
			continue
		}
		check(t, err)
		built++
		if seed%3 == 0 { // as if written by hand
			for i := range set.Mutating.Webhooks {
				w := &set.Mutating.Webhooks[i]
				w.FailurePolicy, w.MatchPolicy, w.ReinvocationPolicy, w.TimeoutSeconds, w.ObjectSelector, w.Rules[0].Scope = nil, nil, nil, nil, nil, nil
			}
		}
		if err := cluster.Apply(ctx, client, set); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if len(set.Validating.Webhooks) > 0 && !equality.Semantic.DeepEqual(validating("random").Webhooks, set.Validating.Webhooks) {
			t.Fatalf("seed %d: the API server changed %v", seed, set.Validating)
		}
		writes.Store(0)
		if err := cluster.Apply(ctx, client, set); err != nil || writes.Load() > 0 {
			t.Fatalf("seed %d: the second Apply made %d writes (error: %v)", seed, writes.Load(), err)
		}
	}
}

func TestAdoptingWhatKubectlInstalled(t *testing.T) {
	namespace := newNamespace()
	wh, chart := guarding(namespace), guarding(namespace)
	inCluster, laptop := serveAs(t, wh, true), serveAs(t, wh, false)
	laptop.Name = inCluster.Name
	install := func(verb string) (string, error) {
		var text strings.Builder
		check(t, manifest.WriteYAML(&text, must(manifest.Build(chart, manifest.Config{Name: inCluster.Name, Service: inCluster.Service})).Objects()...))
		return kubectl(text.String(), verb, "--server-side", "-f", "-")
	}
	refuse(chart, "/later", namespace, configMaps)
	check(t, errOf(install("apply")))

	check(t, cluster.Adopt(ctx, admin, wh, manifest.Config{Name: inCluster.Name, CABundle: inCluster.CABundle}, cluster.AdoptOptions{}))
	check(t, errOf(install("diff"))) // GitOps sees no drift

	for _, config := range []manifest.Config{laptop, inCluster} {
		check(t, cluster.Adopt(ctx, admin, wh, config, cluster.AdoptOptions{Prune: true}))
		built := must(manifest.Build(chart, config)).Validating.Webhooks
		wantEqual(t, validating(config.Name).Webhooks[0].ClientConfig, built[0].ClientConfig)
		eventually(t, "the unserved entry is parked", func() bool { return tryConfigMap(namespace, "good") == nil && enforced(namespace)() })
	}
	refuse(wh, "/later", namespace, configMaps)
	check(t, cluster.Adopt(ctx, admin, wh, inCluster, cluster.AdoptOptions{Prune: true}))
	wantEqual(t, validating(inCluster.Name).Webhooks, must(manifest.Build(chart, inCluster)).Validating.Webhooks)
}

func TestTheReconcilerKeepsTheClusterInStep(t *testing.T) {
	namespace := newNamespace()
	logger, log := logtest.NewNullLogger()
	wh := guarding(namespace)
	wh.Logger = logger
	wh.SetPolicy("/kinds", webhooks.Policy{Type: webhooks.Validating, NamespaceSelector: only(namespace)})
	wh.AddHandler("/kinds", schema.GroupKind{Group: "zoo.example.com", Kind: "Octopus"}, admissionv1.Create,
		func(r review) (review, error) { return r, errors.New("too many arms") })
	refuse(wh, "/typo", namespace, corev1.SchemeGroupVersion.WithResource("configmap"))
	config := serveAs(t, wh, true)
	client, writes := countingWrites()
	background(t, (&cluster.Reconciler{Client: client, WebHook: wh, Config: config}).Start)
	eventually(t, "the known kinds are enforced", enforced(namespace))

	for what, drift := range map[string]func(){
		"emptied": func() { patchValidating(config.Name, `[{"op":"remove","path":"/webhooks"}]`) },
		"edited": func() {
			patchValidating(config.Name, `[{"op":"add","path":"/webhooks/0/failurePolicy","value":"Ignore"}]`)
		},
		"deleted": func() {
			check(t, admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, config.Name, metav1.DeleteOptions{}))
		},
	} {
		began := time.Now()
		drift()
		within(t, 2*time.Second, what, func() bool {
			c, err := admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, config.Name, metav1.GetOptions{})
			return err == nil && len(c.Webhooks) == 2 && *c.Webhooks[0].FailurePolicy == registrationv1.Fail
		})
		t.Logf("%s: repaired in %s", what, time.Since(began))
	}

	remove := refuse(wh, "/more", namespace, configMaps)
	within(t, 2*time.Second, "a new handler gets its entry", func() bool { return len(validating(config.Name).Webhooks) == 3 })
	remove()
	within(t, 2*time.Second, "a removed handler loses it", func() bool { return len(validating(config.Name).Webhooks) == 2 })

	octopi := schema.GroupVersionResource{Group: "zoo.example.com", Version: "v1", Resource: "octopi"}
	installCRD(t, octopi, "Octopus")
	octopus := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "zoo.example.com/v1", "kind": "Octopus", "metadata": map[string]any{"name": "a"}}}
	eventually(t, "a kind that is installed later is enforced", func() bool {
		return says(errOf(anyAPI.Resource(octopi).Namespace(namespace).Create(ctx, octopus, dryRun)), "too many arms")
	})
	var unknown []any
	for _, entry := range log.AllEntries() {
		if rule, ok := entry.Data["rule"]; ok {
			unknown = append(unknown, rule)
		}
	}
	wantEqual(t, unknown, []any{"v1 configmap"})

	writes.Store(0)
	for deadline := time.Now().Add(4 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		patchValidating(config.Name, `[{"op":"add","path":"/webhooks/0/timeoutSeconds","value":1}]`)
	}
	if n := writes.Load(); n > 30 {
		t.Errorf("%d writes in a fight of four seconds", n)
	}
}

func TestAnIdleReconcilerMakesNoRequests(t *testing.T) {
	wh := guarding(newNamespace())
	config := serveAs(t, wh, false)
	check(t, cluster.Apply(ctx, admin, must(manifest.Build(wh, config))))
	newNamespace() // etcd moves on, and the API server's cache of configurations does not

	var requests atomic.Int32
	client := observed(func(*http.Request) { requests.Add(1) })
	background(t, (&cluster.Reconciler{Client: client, WebHook: wh, Config: config}).Start)
	var last int32
	var quietSince time.Time
	eventually(t, "four seconds pass without a request", func() bool {
		if now := requests.Load(); now != last {
			last, quietSince = now, time.Now()
		}
		return last > 0 && time.Since(quietSince) > 4*time.Second
	})
}

func TestAFixedVersionIsConvertedTo(t *testing.T) {
	namespace, wh := newNamespace(), webhooks.NewWebHook(nil)
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(namespace)})
	wh.AddHandler(path, schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}, admissionv1.Create, func(r review) (review, error) { return r, nil })
	webhooks.Validate(wh, webhooks.On(path, autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"), admissionv1.Create),
		func(_ context.Context, r *webhooks.Request[autoscalingv2.HorizontalPodAutoscaler]) error {
			return fmt.Errorf("%s as %s", r.RequestKind.Version, r.New.APIVersion)
		})
	background(t, (&cluster.Reconciler{Client: admin, WebHook: wh, Config: serveAs(t, wh, false)}).Start)
	eventually(t, "v1 reaches the v2 handler", func() bool {
		return says(errOf(admin.AutoscalingV1().HorizontalPodAutoscalers(namespace).Create(ctx, &autoscalingv1.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Name: "a"},
			Spec:       autoscalingv1.HorizontalPodAutoscalerSpec{MaxReplicas: 1, ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "a"}},
		}, dryRun)), "v1 as autoscaling/v2")
	})
}
