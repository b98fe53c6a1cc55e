package cli_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

func denyingAll(resources ...string) *webhooks.WebHook {
	wh := webhooks.NewWebHook(nil)
	for _, resource := range resources {
		route := webhooks.On("/v", corev1.SchemeGroupVersion.WithResource(resource), admissionv1.Create, admissionv1.Update)
		webhooks.Validate(wh, route, denying)
	}
	return wh
}

// inFolderWith moves the test to a new folder that has these files.
func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnEmptyPullRequestPasses(t *testing.T) {
	const generated = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-}}\n"
	base := configMaps("a", "b, novel: 1", "twice", "twice, labels: {a: b}") + generated + generated +
		shop("labels: {a: b}") + shop("") + "---\n{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: a}}\n"
	check := func(manifests string, args ...string) outcome {
		return checkWith(t, denyingAll("configmaps", "namespaces"), base, manifests, args...)
	}
	wantEqual(t, check(base), outcome{Stdout: "9 objects: 9 unchanged\n" +
		"note: what is unchanged is not judged: check without --with lists the old violations\n"})
	wantEqual(t, verdicts(t, check(configMaps("a"), "-o", "json").Stdout), []string{"ConfigMap default/a unchanged"})
	check(configMaps("a"), "-o", "junit").want(t, 0, `skipped="1"`, `<skipped message="unchanged">`)
	check(`{"metadata":{"namespace":"default","name":"a"},"kind":"ConfigMap","apiVersion":"v1"}`).want(t, 0, "1 unchanged")

	check(strings.Replace(base, "name: a", "name: a, labels: {a: b}", 1)).want(t, 1, "9 objects: 1 denied, 8 unchanged")
	check(base+generated).want(t, 1, "10 objects: 3 denied, 7 unchanged") // any of the three may be the new one
	check(configMaps("a, namespace: other")).want(t, 1, "1 denied")
	runWith(denyingAll("configmaps"), configMaps("a"), "check", "-").want(t, 1, "1 denied")
}

func TestAManifestIsUnchangedIfKubectlWouldSendNothing(t *testing.T) {
	const applied = `, annotations: {kubectl.kubernetes.io/last-applied-configuration:
  '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"annotations":{},"labels":{"a":"b"},"name":"a","namespace":"default"}}'}`
	check := func(stored, manifest string) outcome {
		return checkWith(t, denyingAll("configmaps"), configMaps("a, uid: a, "+stored), configMaps("a, "+manifest))
	}
	check("labels: {a: b, theirs: c}"+applied, "labels: {a: b}").want(t, 0, "1 unchanged")
	check("labels: {a: drifted}"+applied, "labels: {a: b}").want(t, 1, "1 denied")
	// In these two, kubectl has an annotation to write.
	check("labels: {a: b, theirs: c}"+applied, "labels: {a: b, theirs: c}").want(t, 1, "1 denied")
	check("labels: {a: b}", "labels: {a: b}").want(t, 1, "1 denied")
}

func TestACopyDoesNotPassAsAnOldObject(t *testing.T) {
	web := configMaps("bad") + shop("")
	inFolderWith(t, map[string]string{"base/dev/web.yaml": web, "head/dev/web.yaml": web, "head/prod/web.yaml": web})
	// The rule covers only creation.
	run("", "check", "--with", "base", "head").want(t, 2,
		"head/dev/web.yaml:2 and head/prod/web.yaml:2 are manifests of one object", "4 objects: 2 failed, 2 unmatched")
	run("", "check", "--with", "base", "head/dev").want(t, 0, "2 unchanged")
	run("", "check", "head").want(t, 1, "2 denied")
}

func TestAManifestThatTakesAnothersContentIsNotUnchanged(t *testing.T) {
	dev, prod := configMaps("a, labels: {for: dev}"), configMaps("a, labels: {for: prod}")
	check := func(base, head string) outcome { return checkWith(t, denyingAll("configmaps"), base, head) }
	check(dev+prod, prod+dev).want(t, 2, "2 objects: 2 failed", "one cluster at a time")
	check(dev+prod+prod, dev+prod).want(t, 2, "2 objects: 2 failed") // dev may be gone, and the first prod like it
	check(dev+prod, dev).want(t, 2, "1 object: 1 failed")

	check(dev+prod+prod, dev+prod+prod).want(t, 0, "3 unchanged")
	check(prod+prod, prod).want(t, 0, "1 unchanged")
}

func TestTheSummarySaysWhichLookUpWasGivenNothing(t *testing.T) {
	check := func(existing, manifests string, args ...string) outcome {
		wh := webhooks.NewWebHook(nil)
		ingresses := lookup.For[struct{}](wh, networkingv1.SchemeGroupVersion.WithResource("ingresses"), "")
		secrets := lookup.For[struct{}](wh, corev1.SchemeGroupVersion.WithResource("secrets"), "guard")
		webhooks.Validate(wh, onCreate("/v", "configmaps"), func(ctx context.Context, r *anyRequest) (err error) {
			if strings.HasPrefix(r.Name, "list") {
				_, err = ingresses.List(ctx, "")
			} else {
				_, err = secrets.Get(ctx, "guard", "a")
			}
			return err
		})
		return checkWith(t, wh, existing, manifests, args...)
	}
	const ingress = "---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}}\n"
	const secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: %s}}\n"
	const note = "note: a rule read ingresses.networking.k8s.io, of which --with has none: " +
		"add the output of kubectl get ingresses.networking.k8s.io -A -o yaml\n"
	wantEqual(t, check(shop(""), configMaps("list-1", "list-2")+ingress), outcome{Stdout: "3 objects: 2 allowed, 1 unmatched\n" + note})
	wantEqual(t, check(noObjects, configMaps("list"), "-o", "json").Stderr, note)
	check(noObjects, configMaps("list"), "-o", "sarif").want(t, 0, `"toolExecutionNotifications":[{"level":"warning","message":{"text":"a rule read`)
	check(fmt.Sprintf(secret, "other"), configMaps("get")).want(t, 0, "kubectl get secrets -n guard -o yaml")

	wantEqual(t, check(ingress, configMaps("list")).Stdout, "1 object: 1 allowed\n")
	wantEqual(t, check(noObjects, configMaps("get")+fmt.Sprintf(secret, "guard")).Stdout, "2 objects: 1 allowed, 1 unmatched\n")
}

func TestAListThatWouldTakeLongToMergeIsRefused(t *testing.T) {
	check := func(list, item string, before, after int) outcome {
		withItems := func(image string, n int) string {
			items := make([]string, n)
			for i := range items {
				items[i] = fmt.Sprintf(item, i)
			}
			return deployment("", fmt.Sprintf("{name: a, image: %s, %s: [%s]}", image, list, strings.Join(items, ",")))
		}
		wh := telling(webhooks.NewWebHook(nil), appsv1.SchemeGroupVersion.WithResource("deployments"),
			func(context.Context, *anyRequest) any { return "merged" })
		return checkWith(t, wh, withItems("one", before), withItems("two", after))
	}
	const refusal = "spec.template.spec.containers[0].env has over 1000 items"
	check("env", "{name: A%d}", 1, 1001).want(t, 2, refusal)
	check("env", "{name: A%d}", 1001, 1).want(t, 2, refusal)
	check("env", "{name: A%d}", 1, 1000).want(t, 0, "merged")
	check("args", "a%d", 2000, 2000).want(t, 0, "merged") // which is replaced as a whole
}

func TestAnObjectIsJudgedABoundedNumberOfTimes(t *testing.T) {
	check := func(manifests, labels int) (outcome, int64) {
		var reviews atomic.Int64
		wh := webhooks.NewWebHook(nil)
		webhooks.Validate(wh, onCreate("/v", "configmaps"), func(context.Context, *anyRequest) error {
			reviews.Add(1)
			return nil
		})
		input := configMaps("a, namespace: shop", "a, namespace: other")
		for i := range manifests {
			input += shop(fmt.Sprintf("labels: {app: a%d}", i%labels))
		}
		return runWith(wh, input, "check", "-"), reviews.Load()
	}
	got, reviews := check(100, 2)
	got.want(t, 0, "2 allowed")
	wantEqual(t, reviews, 4)
	got, reviews = check(33, 33)
	got.want(t, 0, "2 allowed")
	wantEqual(t, reviews, 34)
	got, reviews = check(100, 100)
	got.want(t, 2, "over 32 manifests of the Namespace shop undo each other's labels", "1 failed, 1 allowed")
	wantEqual(t, reviews, 2)
}
