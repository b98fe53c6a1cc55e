package cli_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

type anyRequest = webhooks.Request[unstructured.Unstructured]

func denying(context.Context, *anyRequest) error { return errors.New("no") }

func runWith(wh *webhooks.WebHook, stdin string, args ...string) outcome {
	return execute(cli.Command(wh, &standalone.Options{}, &standalone.Workload{}), stdin, args...)
}

func onCreate(path, resource string) webhooks.Route {
	return webhooks.On(path, corev1.SchemeGroupVersion.WithResource(resource), admissionv1.Create)
}

func TestCheckGivesHandlersTheDefaults(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, onCreate("/v", "pods"), func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		c := r.New.Spec.Containers[0]
		r.Warnf("%d %s %s %s", c.Ports[0].HostPort, r.New.Spec.ServiceAccountName, c.Resources.Requests.Memory(), c.ImagePullPolicy)
		return nil
	})
	deployments := webhooks.On("/v", appsv1.SchemeGroupVersion.WithResource("deployments"), admissionv1.Create)
	webhooks.Validate(wh, deployments, func(_ context.Context, r *webhooks.Request[appsv1.Deployment]) error {
		r.Warnf("%d replica", *r.New.Spec.Replicas)
		return nil
	})
	runWith(wh, `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostNetwork: true, serviceAccount: admin,
  containers: [{name: a, image: nginx, ports: [{containerPort: 80}], resources: {limits: {memory: 1Gi}}}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}`, "check", "-").want(t, 0, "80 admin 1Gi Always", "1 replica")
}

func TestCheckRefusesWhatKubectlWould(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Mutate(wh, onCreate("/m", "pods"), func(_ context.Context, r *webhooks.Request[corev1.Pod]) error {
		r.New.Spec.Containers = append([]corev1.Container{{Name: "first"}}, r.New.Spec.Containers...)
		return nil
	})
	webhooks.Validate(wh, onCreate("/v", "pods"), func(_ context.Context, r *anyRequest) error {
		containers, _, _ := unstructured.NestedSlice(r.New.Object, "spec", "containers")
		r.Warnf("saw %v", containers[len(containers)-1].(map[string]any)["newer"])
		return nil
	})
	const newer = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, newer: 7}]}}"
	runWith(wh, newer, "check", "-").want(t, 2, `unknown field "spec.containers[0].newer"`, "--validate=false")
	runWith(wh, newer, "check", "-", "--validate=false").want(t, 0, "saw 7")
	runWith(wh, "{apiVersion: v1, kind: Pod}", "check", "-").want(t, 2, "it has no metadata.name")
	runWith(wh, "{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}", "check", "-").want(t, 0, "1 patched")
	// kubectl sends only the last value of a repeated key.
	run(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"bad"},"data":{"echo":"!"},"data":{}}`, "check", "-").
		want(t, 1, "pick another\n")
}

func TestOnlyWhatARuleCoversCanFail(t *testing.T) {
	const encrypted = "metadata: {name: a, namespace: free}, data: {a: 'ENC[AES256_GCM,data:x]'}, sops: {version: 3}}\n"
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, onCreate("/v", "pods"), denying)
	for _, stdin := range []string{
		"{apiVersion: v1, kind: Secret, " + encrypted,
		"{apiVersion: apps/v7, kind: Deployment, metadata: {name: a}}",
		"{apiVersion: batch/v1, kind: KindOfTomorrow, metadata: {name: a}}",
		"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {conversion: {}}}",
		"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
		"{apiVersion: v1, kind: Service, metadata: {name: 5, labels: [a]}}",
	} {
		runWith(wh, stdin, "check", "-").want(t, 0, "1 unmatched")
	}
	run("{apiVersion: v1, kind: Secret, "+encrypted, "check", "-").want(t, 2, "data.a: the string does not fit")
	run(exempt+"---\n{apiVersion: v1, kind: ConfigMap, "+encrypted, "check", "-").want(t, 0, "2 unmatched")
	run(configMaps("good, namespace: other", "bad"), "check", "-", "-n", "shop").want(t, 1, "shop/bad", "1 denied, 1 allowed")

	for stdin, text := range map[string]string{
		"{apiVersion: app/v1, kind: Deployment}":                                     "the group of a CRD has a dot",
		"{apiVersion: extensions/v1beta1, kind: Deployment}":                         "no longer serve",
		"{apiVersion: batch/v1beta1, kind: CronJob}":                                 "no longer serve",
		"{apiVersion: policy/v1beta1, kind: PodSecurityPolicy}":                      "no longer serve",
		"{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition}": "no longer serve",
		"{apiVersion: v1, kind: Deployment}":                                         "the built-in kind is Deployment.apps",
		"{apiVersion: apps/v1, kind: Deployment.}":                                   "not made of ASCII letters",
		"{apiVersion: a/b/c, kind: Deployment}":                                      "more than one slash",
	} {
		runWith(wh, stdin, "check", "-").want(t, 2, text)
	}

	everything := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}
	wh.SetPolicy("/all", webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	webhooks.Validate(wh, webhooks.On("/all", everything, admissionv1.Create), func(_ context.Context, r *anyRequest) error {
		r.Warnf("saw %s", r.Resource.Resource)
		return nil
	})
	runWith(wh, "{apiVersion: example.com/v1, kind: Policy, metadata: {name: a}}", "check", "-").want(t, 0, "saw policies")
	runWith(wh, "{apiVersion: apps/v7, kind: Deployment, metadata: {name: a}}", "check", "-").want(t, 0, "saw deployments")
}

func TestAMisspeltKindDoesNotEscapeARule(t *testing.T) {
	check := func(resource, kind string, args ...string) outcome {
		wh := webhooks.NewWebHook(nil)
		wh.SetPolicy("/v", webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("free")})
		webhooks.Validate(wh, webhooks.On("/v", appsv1.SchemeGroupVersion.WithResource(resource), admissionv1.Create), denying)
		return runWith(wh, "{metadata: {name: a}, "+kind+"}", append([]string{"check", "-"}, args...)...)
	}
	const misspelt = "apiVersion: apps/v1, kind: Deploymnet"
	check("deployments", misspelt).want(t, 2, `unknown kind "Deploymnet" in apps/v1`, "--validate=false")
	check(webhooks.Any, misspelt).want(t, 2, `unknown kind "Deploymnet" in apps/v1`)
	check("deployments", "apiVersion: apps/v1, kind: deployment").want(t, 2, "the built-in kind is Deployment.apps")

	check("deployments", misspelt, "--validate=false").want(t, 0, "1 unmatched")
	check("deployments", misspelt, "-n", "free").want(t, 0, "1 unmatched")
	check("deployments", "apiVersion: apps/v2, kind: Novelty").want(t, 0, "1 unmatched")
	check("novelties", "apiVersion: apps/v1, kind: Novelty").want(t, 1, "1 denied")

	// The plural of this one is a built-in resource.
	run("{apiVersion: v1, kind: Endpoint, metadata: {name: a}}", "check", "-").want(t, 2, `unknown kind "Endpoint" in v1`)
}

func TestCheckFollowsALinkToAFolderOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.Mkdir("app", 0o700),
		os.Mkdir("common", 0o700),
		os.WriteFile("app/good.yaml", []byte(configMaps("good")), 0o600),
		os.WriteFile("common/bad.yaml", []byte(configMaps("bad")), 0o600),
		os.Symlink("../common", "app/base"),
		os.Symlink("../common", "app/twice.yaml"),
		os.Symlink("../app", "common/circle"),
		os.Symlink("nowhere", "app/dangling"),
	)
	if err != nil {
		t.Fatal(err)
	}
	run("", "check", "app").want(t, 1, "app/base/bad.yaml:2: ", "2 objects: 1 denied, 1 allowed\n")
	run("", "check", "app", "-R=false").want(t, 0, "1 object: 1 allowed\n")
	run("", "check", "app", "--exclude=base", "--exclude=twice.yaml").want(t, 0, "1 object: 1 allowed\n")
}

func TestALinkDoesNotRenameAFolderOfTheInput(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.MkdirAll("app/prod", 0o700),
		os.WriteFile("app/good.yaml", []byte(configMaps("good")), 0o600),
		os.WriteFile("app/prod/bad.yaml", []byte(configMaps("bad")), 0o600),
		os.Symlink("prod", "app/current"),
	)
	if err != nil {
		t.Fatal(err)
	}
	run("", "check", "app").want(t, 1, "app/prod/bad.yaml:2: ", "2 objects")
	run("", "check", "app", "--exclude=current/*").want(t, 1, "app/prod/bad.yaml:2: ")
	run("", "check", "app", "--exclude=prod/bad.yaml").want(t, 0, "1 object: 1 allowed")
	run("", "check", "app", "--exclude=prod").want(t, 1, "app/current/bad.yaml:2: ") // the link is not excluded
	run("", "check", "app/current").want(t, 1, "app/current/bad.yaml:2: ")
}

func TestAReportIsComplete(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	route := onCreate("/v", "configmaps")
	webhooks.Validate(wh, route, webhooks.Named("first", denying))
	webhooks.Validate(wh, route, webhooks.Named("second", denying))
	runWith(wh, configMaps("a"), "check", "-").want(t, 1, "first: 1 denied\nsecond: 1 denied\n")

	webhooks.Validate(wh, route, func(context.Context, *anyRequest) error { return webhooks.Failure(errors.New("down")) })
	runWith(wh, configMaps("a"), "check", "-").want(t, 2, "second: 1 denied", "failure: /v: down")

	wh.SetPolicy("/a", webhooks.Policy{MatchConditions: []registrationv1.MatchCondition{{Name: "a", Expression: "object.b == 1"}}})
	webhooks.Validate(wh, onCreate("/a", "configmaps"), denying)
	runWith(wh, configMaps("a"), "check", "-").want(t, 2, "second: 1 denied", "failure: /a: ")
}

func TestNamespacesMergeAsApplyDoes(t *testing.T) {
	check := func(stdin string) outcome {
		wh := webhooks.NewWebHook(nil)
		wh.SetPolicy("/v", webhooks.Policy{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "a"}}})
		webhooks.Validate(wh, onCreate("/v", "configmaps"), denying)
		webhooks.Mutate(wh, onCreate("/m", "namespaces"), func(_ context.Context, r *webhooks.Request[corev1.Namespace]) error {
			if r.New.Labels["tier"] == "production" {
				r.New.Labels["guarded"] = "a"
			}
			return nil
		})
		return runWith(wh, configMaps("a, namespace: shop")+stdin, "check", "-")
	}
	const guarded = "labels: {guarded: a}"
	const applied = `, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"metadata":{"labels":{"guarded":"a"}}}'}`
	check(shop("uid: a, "+guarded)+shop("labels: {b: c}")).want(t, 1, "1 denied")
	check(shop(guarded)+shop("uid: a, labels: {guarded: b}")).want(t, 1, "1 denied")
	check(shop("labels: {tier: production}")).want(t, 1, "1 denied")
	check(shop("")+shop(guarded)).want(t, 1, "1 denied")

	check(shop("labels: {a: true, guarded: a}")).want(t, 2, "whose manifest is not valid", "metadata.labels.a: ")

	// kubectl takes the label away again, but an object between the two manifests would have been denied.
	check(shop(guarded)+shop("")).want(t, 1, "1 denied")
	check(shop(guarded)+shop("labels: {guarded: null}")).want(t, 1, "1 denied")
	check(shop("labels: {b: c}")+shop("")).want(t, 0)
	check(shop("uid: a, "+guarded)+shop("labels: {guarded: null}")).want(t, 0)
	check(shop("uid: a, "+guarded+applied)+shop("")).want(t, 0)
	check(shop("uid: a")+shop("labels: {tier: production}")).want(t, 0) // the mutator is only for CREATE
}

func shop(metadata string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, " + metadata + "}}\n"
}

func TestAnObjectHasToPassOnBothSidesOfAManifestThatTakesALabelAway(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy("/m", webhooks.Policy{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"inject": "a"}}})
	webhooks.Mutate(wh, onCreate("/m", "configmaps"), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		r.New.Labels = map[string]string{"injected": "a"}
		return nil
	})
	namespaces := lookup.For[corev1.Namespace](wh, corev1.SchemeGroupVersion.WithResource("namespaces"), "")
	webhooks.Validate(wh, onCreate("/v", "configmaps"), func(ctx context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		namespace, err := namespaces.Get(ctx, "", r.Namespace)
		switch {
		case err != nil:
			return err
		case namespace.Labels["frozen"] == "a":
			return errors.New("frozen")
		case r.New.Labels["injected"] == "":
			return errors.New("not injected")
		}
		return nil
	})
	check := func(namespaces string) outcome {
		return runWith(wh, namespaces+configMaps("a, namespace: shop"), "check", "-")
	}
	inject := shop("labels: {inject: a}")
	check(inject+shop("")).want(t, 1, "not injected")
	check(shop("labels: {inject: a, frozen: a}")+inject).want(t, 1, "frozen")
	check(shop("labels: {inject: a, frozen: a}")+shop("labels: {inject: a, frozen: b}")+inject).want(t, 1, "frozen")
	check(shop("labels: {inject: a, b: c}")+inject).want(t, 0, "1 patched")
	check(shop("")+inject).want(t, 0, "1 patched") // Namespaces come first, and this one only gains a label

	checkWith(t, wh, shop("labels: {inject: a, frozen: true}"), configMaps("a, namespace: shop")).
		want(t, 2, "whose manifest is not valid", "metadata.labels.frozen: ")
}

func TestTheGraverSideOfSuchAManifestIsReported(t *testing.T) {
	check := func(rule func(context.Context, *anyRequest) error, args ...string) outcome {
		wh := webhooks.NewWebHook(nil)
		guarded := &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "a"}}
		wh.SetPolicy("/v", webhooks.Policy{NamespaceSelector: guarded, FailurePolicy: registrationv1.Ignore})
		webhooks.Validate(wh, onCreate("/v", "configmaps"), rule)
		input := shop("labels: {guarded: a}") + shop("") + configMaps("a, namespace: shop")
		return runWith(wh, input, append([]string{"check", "-"}, args...)...)
	}
	check(func(context.Context, *anyRequest) error { return webhooks.Failure(errors.New("down")) }).want(t, 2, "down")
	check(webhooks.WarnOnly("trial", denying), "--fail-on-warnings").want(t, 1, "trial")
}

func TestAFolderMayHoldOtherFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"app/good.yaml":       configMaps("good"),
		"app/values.yaml":     "replicas: 2\nitems: [{name: a}]\n---\n- a\n",
		"app/tsconfig.json":   "{ // a comment\n\"a\": [}",
		"app/Chart.yaml":      "apiVersion: v2\nname: app\n",
		"app/tests/a/bad.yml": configMaps("bad"),
		"mixed.yaml":          configMaps("good") + "---\nreplicas: 2\n",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	run("", "check", ".").want(t, 2, "Chart.yaml:1: want an apiVersion", "mixed.yaml:6: want an", "use --exclude", "2 errors; 2 files skipped")
	run("", "check", "app/values.yaml").want(t, 2, "values.yaml:2: want an apiVersion")
	for _, pattern := range []string{"tests", "tests/", "./app/tests", "*.yml", "a/*.yml", "**/tests/**"} {
		got := run("", "check", "app", "mixed.yaml", "--exclude=Chart.yaml", "--exclude=mix*", "--exclude", pattern)
		wantEqual(t, got, outcome{Stdout: "1 object: 1 allowed; 2 files skipped\n"})
	}
	run("", "check", "app", "--exclude=[").want(t, 2, `--exclude "["`)
}

func TestAProgramsFlagsKeepTheirLetters(t *testing.T) {
	defer func(saved *flag.FlagSet) { flag.CommandLine = saved }(flag.CommandLine)
	flag.CommandLine = flag.NewFlagSet("guard", flag.ContinueOnError)
	o, n, h := flag.String("o", "", ""), flag.String("n", "", ""), flag.String("h", "", "")
	root := cli.Command(newWebHook(), &standalone.Options{}, &standalone.Workload{})
	f := root.PersistentFlags().StringP("flavour", "f", "", "")

	execute(root, configMaps("bad"), "check", "-", "-o", "1", "-n", "2", "-h", "3", "-f", "4", "--output=json", "--namespace=shop").
		want(t, 1, `"namespace":"shop"`)
	wantEqual(t, *o+*n+*h+*f, "1234")
	for _, command := range []string{"serve", "install", "audit"} {
		run("", command, "--help").want(t, 0, "      --namespace")
	}
	run("", "--help").want(t, 0, "      --namespace")
}
