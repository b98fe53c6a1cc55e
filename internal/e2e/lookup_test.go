package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

const notServed = "the cluster does not serve the resource"

// startCache runs a Cache until the test ends, or until stop returns what Start did.
func startCache(t testing.TB, wh *webhooks.WebHook, config *rest.Config) (cache *lookup.Cache, stop func() error) {
	cache = &lookup.Cache{WebHook: wh, RESTConfig: config}
	running, cancel := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() { result <- cache.Start(running) }()
	t.Cleanup(cancel)
	return cache, func() error {
		cancel()
		return <-result
	}
}

func TestACacheFollowsTheClusterAndAsksAfterAMiss(t *testing.T) {
	namespace := newNamespace()
	api := admin.CoreV1().ConfigMaps(namespace)
	must(api.Create(ctx, configMap("a"), metav1.CreateOptions{}))
	wh := webhooks.NewWebHook(nil)
	objects := lookup.For[corev1.ConfigMap](wh, configMaps, namespace)
	cache, stop := startCache(t, wh, env.Config)
	eventually(t, "the cache is full", func() bool { return cache.Ready(nil) == nil })
	await := func(want string) {
		t.Helper()
		eventually(t, "the cache holds "+want, func() bool {
			var got []string
			for _, object := range must(objects.List(ctx, namespace)) {
				got = append(got, object.Name+object.Data["version"])
			}
			return strings.Join(got, " ") == want
		})
	}
	wantEqual(t, len(must(objects.List(ctx, ""))), 1)

	b := must(api.Create(ctx, configMap("b"), metav1.CreateOptions{}))
	await("a b")
	b.Data = map[string]string{"version": "2"}
	must(api.Update(ctx, b, metav1.UpdateOptions{}))
	await("a b2")
	check(t, api.Delete(ctx, "a", metav1.DeleteOptions{}))
	await("b2")

	check(t, stop())
	must(api.Create(ctx, configMap("newer"), metav1.CreateOptions{}))
	await("b2")
	eventually(t, "a miss is asked for", func() bool { return must(objects.Get(ctx, namespace, "newer")) != nil })
	for _, name := range []string{"a", "", "..", "a/b", "a%2Fb", "a?watch=1", "\x00", "\xff", strings.Repeat("a", 2<<20)} {
		if object, err := objects.Get(ctx, namespace, name); object != nil || err != nil {
			t.Errorf("%.20q: got %v and %.200v", name, object, err)
		}
	}
}

func TestACacheWaitsForItsResourceAndTakesLateDeclarations(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	cache, stop := startCache(t, wh, env.Config)
	wantEqual(t, cache.Ready(nil), nil)

	resource := schema.GroupVersionResource{Group: "lookup.example.com", Version: "v1", Resource: "exceptions"}
	exceptions := lookup.For[unstructured.Unstructured](wh, resource, "")
	names := lookup.For[metav1.PartialObjectMetadata](wh, resource, "")
	eventually(t, "the cache is ready without the resource", func() bool { return cache.Ready(nil) == nil })
	wantError(t, errOf(exceptions.List(ctx, "")), notServed)
	wantError(t, errOf(names.List(ctx, "")), notServed)
	installCRD(t, resource, "Exception")
	eventually(t, "the cache is full", func() bool { return errOf(exceptions.List(ctx, "")) == nil })
	wantEqual(t, len(must(exceptions.List(ctx, ""))), 0)

	check(t, errOf(kubectl("", "delete", "crd/"+resource.GroupResource().String())))
	eventually(t, "look-ups fail", func() bool { return says(errOf(exceptions.List(ctx, "")), notServed) })
	installCRD(t, resource, "Exception")
	first := unstructuredOf(`{"apiVersion":"lookup.example.com/v1","kind":"Exception","metadata":{"name":"a"}}`)
	must(anyAPI.Resource(resource).Namespace(newNamespace()).Create(ctx, first, metav1.CreateOptions{}))
	eventually(t, "the cache follows the new resource", func() bool {
		all, _ := exceptions.List(ctx, "")
		allNames, _ := names.List(ctx, "")
		return len(all) == 1 && len(allNames) == 1 && allNames[0].Kind == "Exception"
	})
	check(t, stop())
}

func TestACacheNamesTheRightThatItLacks(t *testing.T) {
	for missing, granted := range map[string]string{"get": "list,watch", "list": "get,watch", "watch": "get,list"} {
		namespace := newNamespace()
		wh := webhooks.NewWebHook(nil)
		lookup.For[corev1.ConfigMap](wh, configMaps, namespace)
		cache, _ := startCache(t, wh, readerIn(t, namespace, granted))
		eventually(t, "the probe names the right", func() bool { return says(cache.Ready(nil), "a right is missing") })
		wantError(t, cache.Ready(nil), fmt.Sprintf(`cannot %s resource "configmaps"`, missing))
	}
}

// readerIn returns the config of a user whom RBAC grants verbs on the ConfigMaps in namespace.
func readerIn(t *testing.T, namespace, verbs string) *rest.Config {
	must(kubectl("", "-n", namespace, "create", "role", "reader", "--resource=configmaps", "--verb="+verbs))
	must(kubectl("", "-n", namespace, "create", "rolebinding", "reader", "--role=reader", "--user=reader"))
	settleRights(t)
	config := rest.CopyConfig(env.Config)
	config.Impersonate.UserName = "reader"
	return config
}

func TestACacheRefusesAResourceThatCannotBeWatched(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	lookup.For[unstructured.Unstructured](wh, corev1.SchemeGroupVersion.WithResource("componentstatuses"), "")
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	wantError(t, (&lookup.Cache{WebHook: wh, RESTConfig: env.Config}).Start(limited), "can be listed and watched")
}

func TestACacheOfMetadataHasWhatWholeObjectsHave(t *testing.T) {
	namespace := newNamespace()
	api := admin.CoreV1().ConfigMaps(namespace)
	create := func(name string) {
		object := configMap(name)
		object.Annotations, object.Data = map[string]string{"a": "<b>"}, map[string]string{"a": "b"}
		must(api.Create(ctx, object, metav1.CreateOptions{}))
	}
	create("listed")
	wh := webhooks.NewWebHook(nil)
	whole := lookup.For[corev1.ConfigMap](wh, configMaps, namespace)
	partial := lookup.For[metav1.PartialObjectMetadata](wh, configMaps, namespace)
	cache, stop := startCache(t, wh, env.Config)
	eventually(t, "the cache is full", func() bool { return cache.Ready(nil) == nil })
	create("watched")
	eventually(t, "both have the event", func() bool { return len(must(whole.List(ctx, "")))+len(must(partial.List(ctx, ""))) == 4 })
	check(t, stop())
	create("missed")
	for _, name := range []string{"listed", "watched", "missed"} {
		var got *metav1.PartialObjectMetadata
		var want *corev1.ConfigMap
		eventually(t, "both find "+name, func() bool {
			got, want = must(partial.Get(ctx, namespace, name)), must(whole.Get(ctx, namespace, name))
			return got != nil && want != nil
		})
		wantEqual(t, got.TypeMeta, metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"})
		wantEqual(t, got, &metav1.PartialObjectMetadata{TypeMeta: want.TypeMeta, ObjectMeta: want.ObjectMeta})
	}
}

func TestACacheRefusesATypeOfAnotherKind(t *testing.T) {
	namespace := newNamespace()
	must(admin.CoreV1().ConfigMaps(namespace).Create(ctx, configMap("a"), metav1.CreateOptions{}))
	wh := webhooks.NewWebHook(nil)
	lookup.For[corev1.Secret](wh, configMaps, namespace)
	wantError(t, (&lookup.Cache{WebHook: wh, RESTConfig: env.Config}).Start(t.Context()), "would pass as an empty v1.Secret")
}

func TestAnInstallGrantsItsLookUpsAndServesWithoutAResourceThatIsMissing(t *testing.T) {
	d := install(t, standalone.Options{})
	elsewhere := newNamespace()
	bans := schema.GroupVersionResource{Group: "lookup.example.com", Version: "v1", Resource: "bans"}
	release := func() *webhooks.WebHook {
		wh := guarding(d.target)
		banned := lookup.For[corev1.ConfigMap](wh, configMaps, elsewhere)
		lookup.For[unstructured.Unstructured](wh, bans, "")
		route := webhooks.On(path, configMaps, admissionv1.Create)
		webhooks.Validate(wh, route, func(ctx context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
			twin, err := banned.Get(ctx, elsewhere, r.Name)
			if twin != nil {
				return errors.New("the name is banned")
			}
			return err
		})
		return wh
	}
	o := d.options
	o.Addr, o.OpsAddr = "127.0.0.1:0", "127.0.0.1:0"
	wantError(t, standalone.Run(t.Context(), release(), o), "a right is missing")

	d.applyFor(release(), standalone.Workload{})
	may := func(args ...string) bool {
		account := "system:serviceaccount:" + o.Namespace + ":" + o.Name
		return errOf(kubectl("", append([]string{"auth", "can-i", "--as", account}, args...)...)) == nil
	}
	wantEqual(t, may("watch", "configmaps", "-n", elsewhere), true)
	wantEqual(t, [2]bool{may("list", "configmaps", "-n", d.target), may("update", "configmaps", "-n", elsewhere)}, [2]bool{})

	r := d.start(release())
	d.await(r)
	eventually(t, "the rule is enforced", enforced(d.target))
	reports := func(resource string, failing int) bool {
		return strings.Contains(fetch(r.ops+"/metrics"), fmt.Sprintf("hookmux_lookup_failing{resource=%q} %d", resource, failing))
	}
	wantEqual(t, [2]bool{reports("bans.lookup.example.com", 1), reports("configmaps", 0)}, [2]bool{true, true})

	check(t, tryConfigMap(d.target, "shop"))
	must(admin.CoreV1().ConfigMaps(elsewhere).Create(ctx, configMap("shop"), metav1.CreateOptions{}))
	wantError(t, tryConfigMap(d.target, "shop"), "the name is banned")

	installCRD(t, bans, "Ban")
	eventually(t, "the resource is followed", func() bool { return reports("bans.lookup.example.com", 0) })
}
