package cli_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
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

const noObjects = "{apiVersion: v1, kind: List, items: []}"

// checkWith checks manifests, with existing as the file of --with.
func checkWith(t *testing.T, wh *webhooks.WebHook, existing, manifests string, args ...string) outcome {
	file := filepath.Join(t.TempDir(), "existing.yaml")
	if err := os.WriteFile(file, []byte(existing), 0o600); err != nil {
		t.Fatal(err)
	}
	root := cli.Command(wh, &standalone.Options{}, &standalone.Workload{})
	return execute(root, manifests, append([]string{"check", "-", "--with", file}, args...)...)
}

// telling has a validator of T warn with what tell returns.
func telling[T any](wh *webhooks.WebHook, resource schema.GroupVersionResource, tell func(context.Context, *webhooks.Request[T]) any) *webhooks.WebHook {
	route := webhooks.On("/tell", resource, admissionv1.Create, admissionv1.Update)
	webhooks.Validate(wh, route, func(ctx context.Context, r *webhooks.Request[T]) error {
		told := tell(ctx, r)
		if err, ok := told.(error); ok {
			return err
		}
		r.Warnf("%s %s: %v.", r.Operation, r.Name, told)
		return nil
	})
	return wh
}

func deployment(metadata, container string) string {
	return "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web" + metadata + "}, spec: {template: {spec: {containers: [" + container + "]}}}}\n"
}

func TestAManifestUpdatesItsObjectAsApplyWould(t *testing.T) {
	deployments := appsv1.SchemeGroupVersion.WithResource("deployments")
	newWebHook := func() *webhooks.WebHook {
		wh := webhooks.NewWebHook(nil)
		webhooks.Mutate(wh, webhooks.On("/inject", deployments, admissionv1.Create), func(_ context.Context, r *webhooks.Request[appsv1.Deployment]) error {
			spec := &r.New.Spec.Template.Spec
			spec.Containers = append(spec.Containers, corev1.Container{Name: "proxy", Image: "proxy"})
			return nil
		})
		describe := func(d *appsv1.Deployment) (text string) {
			for i := 0; d != nil && i < len(d.Spec.Template.Spec.Containers); i++ {
				c := d.Spec.Template.Spec.Containers[i]
				text += fmt.Sprintf("[%s%s]", c.Image, c.WorkingDir)
			}
			return text
		}
		return telling(wh, deployments, func(_ context.Context, r *webhooks.Request[appsv1.Deployment]) any {
			return describe(r.Old) + " to " + describe(r.New)
		})
	}
	const before, injected = `{name: app, image: one, workingDir: /a}`, `, {name: mesh, image: mesh}`
	const lastApplied = `, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"template":{"spec":{"containers":[{"name":"app","workingDir":"/a"}]}}}}'}`
	for name, tc := range map[string]struct{ existing, want string }{
		"nothing":                  {noObjects, "CREATE web: to [two][proxy]."},
		"an earlier manifest":      {deployment("", before), "UPDATE web: [one/a][proxy] to [two][proxy]."},
		"with its namespace named": {deployment(", namespace: shop", before), "UPDATE web: [one/a][proxy] to [two][proxy]."},
		"in another namespace":     {deployment(", namespace: other", before), "CREATE web"},
		"an invalid manifest":      {deployment("", "{name: app, imag: one}"), "CREATE web"},
		"a stored object":          {deployment(", uid: a", before+injected), "UPDATE web: [one/a][mesh] to [two/a][mesh]."},
		"a stored object first":    {deployment(", uid: a", before+injected) + deployment("", before), "[one/a][mesh] to"},
		"a stored object last":     {deployment("", before) + deployment(", uid: a", before+injected), "[one/a][mesh] to"},
		"from a newer cluster":     {deployment(", uid: a", "{name: app, image: one, novel: a}"), "UPDATE web: [one] to [two]."},
		"an applied object":        {deployment(", uid: a"+lastApplied, before+injected), "UPDATE web: [one/a][mesh] to [two][mesh]."},
	} {
		t.Run(name, func(t *testing.T) {
			got := checkWith(t, newWebHook(), tc.existing, deployment("", "{name: app, image: two}"), "-n", "shop")
			got.Stdout = strings.ReplaceAll(got.Stdout, ":  to", ": to")
			got.want(t, 0, tc.want, "1 object: ")
		})
	}
	checkWith(t, newWebHook(), deployment("", before), deployment("", "{name: app, imag: two}")).want(t, 2, `unknown field "spec.template.spec.containers[0].imag"`)
	checkWith(t, newWebHook(), deployment("", before), deployment("", "{image: two}")).want(t, 2, "lacks its key")
	checkWith(t, newWebHook(), "a: [", deployment("", before)).want(t, 2, "error: --with: ", "existing.yaml:1")
	checkWith(t, newWebHook(), deployment("", before), deployment("", "{name: {a: b}}")).want(t, 2, "containers[0].name")
	checkWith(t, newWebHook(), "", deployment("", before)).want(t, 2, "--with: ", "holds no object")
	checkWith(t, newWebHook(), "", deployment("", before), "-o", "junit").want(t, 2, "<error")
	checkWith(t, newWebHook(), deployment("", before), deployment("", "{name: app}"), "--explain").want(t, 0, "sent as an UPDATE")
	run("", "check", "-", "--with", "-").want(t, 2, "not both")
}

func TestACustomResourceIsUpdatedWhateverNamespaceItsManifestNames(t *testing.T) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: cacti.example.com},
  spec: {group: example.com, scope: Cluster, names: {kind: Cactus, plural: cacti}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	cactus := func(metadata, spec string) string {
		return "\n---\n{apiVersion: example.com/v1, kind: Cactus, metadata: {name: a" + metadata + "}, spec: {" + spec + "}}\n"
	}
	cacti := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "cacti"}
	wh := telling(webhooks.NewWebHook(nil), cacti, func(_ context.Context, r *webhooks.Request[unstructured.Unstructured]) any {
		return []any{r.Old.Object["spec"], r.New.Object["spec"]}
	})
	checkWith(t, wh, "---\n"+crd+cactus("", "a: 1, b: 1"), cactus(", namespace: stray", "b: 2")).want(t, 0, "UPDATE a: [map[a:1 b:1] map[b:2]].")
}

func TestTheNamespacesOfWithHaveTheirLabelsAndAreNotJudged(t *testing.T) {
	namespace := func(labels string) string {
		return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {" + labels + "}}}\n"
	}
	bad := configMaps("bad, namespace: shop")
	checkWith(t, newWebHook(), namespace("exempt: a")+configMaps("bad-too"), bad).want(t, 0, "1 object: 1 unmatched")
	checkWith(t, newWebHook(), namespace("exempt: a"), bad+namespace("")).want(t, 1, "2 objects: 1 denied")

	optIn := newWebHook()
	optIn.SetPolicy("/check", webhooks.Policy{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"checked": "a"}}})
	checkWith(t, optIn, namespace(""), bad).want(t, 0, "1 unmatched")
}

func TestLookUpsFindTheOtherObjectsOfTheInputAndOfWith(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	resource := corev1.SchemeGroupVersion.WithResource
	services := lookup.For[corev1.Service](wh, resource("services"), "")
	namespaces := lookup.For[corev1.Namespace](wh, resource("namespaces"), "")
	telling(wh, resource("services"), func(ctx context.Context, r *webhooks.Request[corev1.Service]) any {
		all, listErr := services.List(ctx, r.Namespace)
		own, ownErr := namespaces.Get(ctx, "", r.Namespace)
		other, otherErr := namespaces.Get(ctx, "", "other")
		if err := errors.Join(listErr, ownErr, otherErr); err != nil {
			return err
		}
		found := []any{own.Name, other == nil}
		for _, s := range all {
			found = append(found, s.Name+"="+string(s.Spec.Type))
		}
		return found
	})
	service := func(metadata, spec string) string {
		return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + metadata + "}, spec: {" + spec + "}}\n"
	}
	existing := service("a", "") + service("b", "") + service("far, namespace: far", "")
	checkWith(t, wh, existing, service("c", ""), "-n", "shop").want(t, 2, "the labels of the namespace shop: add that Namespace")
	existing += "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	checkWith(t, wh, existing, service("b", "type: NodePort")+service("c", ""), "-n", "shop").want(t, 0,
		"UPDATE b: [shop true a=ClusterIP b=NodePort c=ClusterIP].", "CREATE c: [shop true a=ClusterIP b=NodePort].")
}

func TestALookUpOfAKindWithNoCRDIsFoundOrFails(t *testing.T) {
	lookingUp := func(resource string) *webhooks.WebHook {
		wh := webhooks.NewWebHook(nil)
		objects := lookup.For[struct{}](wh, schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: resource}, "")
		return telling(wh, corev1.SchemeGroupVersion.WithResource("configmaps"), func(ctx context.Context, _ *webhooks.Request[struct{}]) any {
			found, err := objects.Get(ctx, "", "a")
			if err != nil {
				return err
			}
			return found != nil
		})
	}
	const cactus = "---\n{apiVersion: example.com/v1, kind: Cactus, metadata: {name: a}}"
	checkWith(t, lookingUp("cactuses"), cactus, configMaps("c")).want(t, 0, "CREATE c: true.")
	checkWith(t, lookingUp("cacti"), cactus, configMaps("c")).want(t, 2, "Cactus.example.com: add its CRD")
	checkWith(t, lookingUp("cacti"), noObjects, configMaps("c")).want(t, 0, "CREATE c: false.")
}

func TestAMutatorsLabelCountsOnANamespaceOfWith(t *testing.T) {
	wh := newWebHook()
	wh.SetPolicy("/check", webhooks.Policy{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"checked": "a"}}})
	route := webhooks.On("/label", corev1.SchemeGroupVersion.WithResource("namespaces"), admissionv1.Create)
	webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[corev1.Namespace]) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "checked", "a")
		return nil
	})
	const written, stored = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n", "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, uid: a}}\n"
	bad := configMaps("bad, namespace: shop")
	checkWith(t, wh, written, bad).want(t, 1, "1 object: 1 denied")
	checkWith(t, wh, stored+written, bad).want(t, 0, "1 unmatched")
	checkWith(t, wh, written+stored, bad).want(t, 0, "1 unmatched")
}

func TestAnUpdateAndItsLookUpsKeepWhatOthersHaveAdded(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	resource := corev1.SchemeGroupVersion.WithResource("services")
	services := lookup.For[corev1.Service](wh, resource, "")
	telling(wh, resource, func(ctx context.Context, r *webhooks.Request[corev1.Service]) any {
		found, err := services.Get(ctx, r.Namespace, r.Name)
		if err != nil {
			return err
		}
		return []any{r.New.Annotations["theirs"], r.New.Annotations["ours"], found.Annotations["theirs"], found.Spec.Type}
	})
	const existing = `{apiVersion: v1, kind: Service, metadata: {name: a, uid: a, annotations: {theirs: b, ours: c,
  kubectl.kubernetes.io/last-applied-configuration: '{"metadata":{"annotations":{"ours":"c"}}}'}}}`
	checkWith(t, wh, existing, "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort}}").want(t, 0, "UPDATE a: [b  b NodePort].")
}

func TestAFieldThatIsNullIsAbsent(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	resource := appsv1.SchemeGroupVersion.WithResource("deployments")
	deployments := lookup.For[appsv1.Deployment](wh, resource, "")
	telling(wh, resource, func(ctx context.Context, r *webhooks.Request[appsv1.Deployment]) any {
		all, err := deployments.List(ctx, "")
		if err != nil {
			return err
		}
		var limits []int
		for _, d := range append(all, r.New, r.Old) {
			if d != nil {
				limits = append(limits, len(d.Spec.Template.Spec.Containers[0].Resources.Limits))
			}
		}
		return limits
	})
	manifest := deployment("", "{name: app, nonsense: null, resources: {limits: {cpu: null, memory: 1Gi}}}")
	checkWith(t, wh, noObjects, manifest).want(t, 0, "CREATE web: [1].")
	checkWith(t, wh, manifest, strings.Replace(manifest, "1Gi", "2Gi", 1)).want(t, 0, "UPDATE web: [1 1 1].")
}

func TestTwoEarlierManifestsOfOneObjectAreAmbiguous(t *testing.T) {
	wh := telling(webhooks.NewWebHook(nil), corev1.SchemeGroupVersion.WithResource("configmaps"),
		func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) any { return r.Old.Labels["for"] })
	dev, prod := configMaps("a, labels: {for: dev}"), configMaps("a, labels: {for: prod}")
	checkWith(t, wh, dev+prod, dev).want(t, 2, "cannot tell what the manifest updates", "one cluster at a time")
	const devAgain = "---\n{kind: ConfigMap, apiVersion: v1, metadata: {labels: {for: dev}, namespace: default, name: a}}\n"
	checkWith(t, wh, dev+dev+devAgain, prod).want(t, 0, "UPDATE a: dev.")
	checkWith(t, wh, dev+prod+configMaps("a, uid: a, labels: {for: real}"), dev).want(t, 0, "UPDATE a: real.")
	checkWith(t, webhooks.NewWebHook(nil), dev+prod, dev).want(t, 0, "1 unmatched")
}

func TestALookUpFailsOnAManifestThatShowsNoStoredObject(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	settings := lookup.For[corev1.ConfigMap](wh, corev1.SchemeGroupVersion.WithResource("configmaps"), "")
	telling(wh, corev1.SchemeGroupVersion.WithResource("services"), func(ctx context.Context, r *webhooks.Request[corev1.Service]) any {
		found, err := settings.Get(ctx, r.Namespace, "settings")
		if err != nil {
			return err
		}
		return found.Data["enforce"]
	})
	const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: a}}\n"
	enforcing := func(name, value string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {enforce: " + value + "}}\n"
	}
	always, never, unquoted := enforcing("settings", "always"), enforcing("settings", "never"), enforcing("settings", "true")

	checkWith(t, wh, noObjects, service+unquoted).want(t, 2, `"settings": a cluster would refuse the object`, "data.enforce")
	checkWith(t, wh, unquoted, service).want(t, 2, `"settings": a cluster would refuse the object`)
	checkWith(t, wh, noObjects, service+always+never).want(t, 2, `"settings": it has several manifests that differ`)
	checkWith(t, wh, always+never, service).want(t, 2, `"settings": it has several manifests that differ`)

	checkWith(t, wh, unquoted+never, service+always).want(t, 0, "CREATE a: always.")
	checkWith(t, wh, noObjects, service+always+always).want(t, 0, "CREATE a: always.")
	checkWith(t, wh, always, service+enforcing("other", "true")+enforcing("other", "b")).want(t, 0, "CREATE a: always.")
}

func TestALookUpFailsOnTwoManifestsOfAKindWithNoCRD(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	settings := lookup.For[unstructured.Unstructured](wh, schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "settings"}, "")
	telling(wh, corev1.SchemeGroupVersion.WithResource("configmaps"), func(ctx context.Context, _ *anyRequest) any {
		_, err := settings.Get(ctx, "", "main")
		return err
	})
	const setting = "---\n{apiVersion: example.com/v1, kind: Setting, metadata: {name: main}, mode: %s}\n"
	checkWith(t, wh, fmt.Sprintf(setting+setting, "strict", "lax"), configMaps("a")).want(t, 2, "several manifests that differ")
}

func TestAnEarlierManifestWasMutatedUnderItsOwnNamespace(t *testing.T) {
	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	wh := telling(webhooks.NewWebHook(nil), resource,
		func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) any { return r.Old.Labels })
	wh.SetPolicy("/m", webhooks.Policy{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "prod"}}})
	webhooks.Mutate(wh, webhooks.On("/m", resource, admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		r.New.Labels = map[string]string{"mutated": "a"}
		return nil
	})
	sandbox, prod, object := shop("labels: {tier: sandbox}"), shop("labels: {tier: prod}"), configMaps("a, namespace: shop")
	changed := configMaps("a, namespace: shop, annotations: {a: b}")
	checkWith(t, wh, sandbox+object, prod+changed).want(t, 0, "UPDATE a: map[].")
	checkWith(t, wh, prod+object, sandbox+changed).want(t, 0, "UPDATE a: map[mutated:a].")
}

func TestARefusedNamespaceFailsASelectorThatOptsOut(t *testing.T) {
	check := func(selector *metav1.LabelSelector) outcome {
		wh := webhooks.NewWebHook(nil)
		wh.SetPolicy("/v", webhooks.Policy{NamespaceSelector: selector})
		webhooks.Validate(wh, onCreate("/v", "configmaps"), denying)
		return runWith(wh, shop("labels: {tier: sandbox, a: true}")+configMaps("a, namespace: shop"), "check", "-")
	}
	notSandbox := metav1.LabelSelectorRequirement{Key: "tier", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"sandbox"}}
	check(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{notSandbox}}).want(t, 2, "whose manifest is not valid")
	check(manifest.ExceptNamespaces("other")).want(t, 1, "1 denied")
}
