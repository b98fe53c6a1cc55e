package e2e

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/hookmux/hookmux/webhooks/controllerruntime"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// A databaseOperator serves Databases in a group of its own, through one of the two libraries.
type databaseOperator struct {
	group, namespace string
	typed            client.Client
	mux              http.Handler
}

func withControllerRuntime(mgr manager.Manager) error {
	return builder.WebhookManagedBy(mgr, &databaseV2{}).WithDefaulter(databaseWebhook{}).WithValidator(databaseWebhook{}).Complete()
}

func withHookmux(mgr manager.Manager) error {
	return controllerruntime.NewWebhookManagedBy(mgr, &databaseV2{}).WithDefaulter(databaseWebhook{}).WithValidator(databaseWebhook{}).Complete()
}

func runDatabaseOperator(t *testing.T, group, namespace string, server webhook.Server, register func(manager.Manager) error) *databaseOperator {
	scheme := runtime.NewScheme()
	for version, object := range map[string]runtime.Object{"v1": &databaseV1{}, "v2": &databaseV2{}} {
		groupVersion := schema.GroupVersion{Group: group, Version: version}
		scheme.AddKnownTypeWithName(groupVersion.WithKind("Database"), object)
		metav1.AddToGroupVersion(scheme, groupVersion)
	}
	check(t, register(must(manager.New(env.Config, manager.Options{Scheme: scheme, WebhookServer: server, Metrics: metricsserver.Options{BindAddress: "0"}}))))
	served := httptest.NewTLSServer(server.WebhookMux())
	t.Cleanup(served.Close)

	o := &databaseOperator{group, namespace, must(client.New(env.Config, client.Options{Scheme: scheme})), server.WebhookMux()}
	objects := o.installation(served.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: served.Certificate().Raw}))
	check(t, errOf(kubectl(objects, "create", "-f", "-")))
	t.Cleanup(func() { check(t, errOf(kubectl(objects, "delete", "-f", "-"))) })
	eventually(t, "the conversion and both webhooks are called", func() bool {
		try := func(size int) error {
			spec := fmt.Sprintf(`{"enabled":true,"size":%d,"pod":{"spec":{"containers":[{"name":"a"}]}}}`, size)
			return errOf(o.in("v1").Create(ctx, o.parse("v1", `{"kind":"Database","metadata":{"name":"a","annotations":{"edit":"label"}},"spec":`+spec+`}`), dryRun))
		}
		return try(1) == nil && says(try(9), "too many")
	})
	return o
}

// installation returns the CRD and the webhook configurations.
func (o *databaseOperator) installation(url string, ca []byte) string {
	version := func(name string, t reflect.Type) apiextensionsv1.CustomResourceDefinitionVersion {
		root := openAPIOf(t)
		root.Properties["metadata"] = jsonSchema{Type: "object"}
		return apiextensionsv1.CustomResourceDefinitionVersion{
			Name: name, Served: true, Storage: name == "v2", Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		}
	}
	crd := yamlMap{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": yamlMap{"name": "databases." + o.group},
		"spec": yamlMap{
			"group": o.group, "scope": "Namespaced", "names": yamlMap{"plural": "databases", "kind": "Database"},
			"versions": []any{version("v1", reflect.TypeFor[databaseV1]()), version("v2", reflect.TypeFor[databaseV2]())},
			"conversion": yamlMap{"strategy": "Webhook", "webhook": yamlMap{
				"conversionReviewVersions": []string{"v1"}, "clientConfig": yamlMap{"url": url + "/convert", "caBundle": ca},
			}},
		},
	}
	configuration := func(kind, verb string) yamlMap {
		return yamlMap{
			"apiVersion": admissionregistrationv1.SchemeGroupVersion.String(), "kind": kind, "metadata": yamlMap{"name": o.group},
			"webhooks": []yamlMap{{
				"name": verb + "." + o.group, "sideEffects": "None", "admissionReviewVersions": []string{"v1"},
				"clientConfig": yamlMap{"url": fmt.Sprintf("%s/%s-%s-v2-database", url, verb, strings.ReplaceAll(o.group, ".", "-")), "caBundle": ca},
				"rules": []yamlMap{{
					"apiGroups": []string{o.group}, "apiVersions": []string{"v2"}, "resources": []string{"databases"}, "operations": []string{"CREATE", "UPDATE"},
				}},
			}},
		}
	}
	items := []any{configuration("MutatingWebhookConfiguration", "mutate"), configuration("ValidatingWebhookConfiguration", "validate"), crd}
	return string(must(json.Marshal(yamlMap{"apiVersion": "v1", "kind": "List", "items": items})))
}

func (o *databaseOperator) in(version string) dynamic.ResourceInterface {
	return anyAPI.Resource(schema.GroupVersionResource{Group: o.group, Version: version, Resource: "databases"}).Namespace(o.namespace)
}

func (o *databaseOperator) parse(version, manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(manifest)); err != nil {
		panic(err)
	}
	object.SetAPIVersion(o.group + "/" + version)
	return object
}

// A databaseStep is what came of one write.
type databaseStep struct {
	Refusal    string
	Generation int64
	Stored, V1 yamlMap
}

// after returns the step that ended with err, without what has to differ between two operators.
func (o *databaseOperator) after(name string, err error) (step databaseStep) {
	if err != nil {
		return databaseStep{Refusal: strings.ReplaceAll(refusalOf(err), o.group, "GROUP")}
	}
	read := func(version string) (members yamlMap) {
		object := must(o.in(version).Get(ctx, name, metav1.GetOptions{}))
		step.Generation = object.GetGeneration()
		owners := object.GetManagedFields()
		for i := range owners {
			owners[i].Time = nil
		}
		object.SetManagedFields(owners)
		for _, varying := range []string{"uid", "resourceVersion", "creationTimestamp"} {
			unstructured.RemoveNestedField(object.Object, "metadata", varying)
		}
		return o.parse(version, strings.ReplaceAll(string(must(object.MarshalJSON())), o.group, "GROUP")).Object
	}
	step.Stored = read("v2")
	step.V1 = read("v1")
	delete(step.Stored, "apiVersion")
	delete(step.V1, "apiVersion")
	return step
}

// refusalOf sorts the causes, which the API server finds in any order.
func refusalOf(err error) string {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		return err.Error()
	}
	var causes []string
	for _, cause := range status.ErrStatus.Details.Causes {
		causes = append(causes, cause.Field+": "+cause.Message)
	}
	return fmt.Sprint(status.ErrStatus.Code, slices.Sorted(slices.Values(causes)))
}

// live creates a manifest, and then adds a finalizer through typed, as a controller does.
func (o *databaseOperator) live(version, manifest string, typed client.Object) []databaseStep {
	object := o.parse(version, manifest)
	name := object.GetName()
	created := o.after(name, errOf(o.in(version).Create(ctx, object, metav1.CreateOptions{FieldManager: "author"})))
	if created.Refusal != "" {
		return []databaseStep{created}
	}
	err := o.typed.Get(ctx, client.ObjectKey{Namespace: o.namespace, Name: name}, typed)
	if err == nil {
		typed.SetFinalizers([]string{metav1.FinalizerOrphanDependents}) // the one that a DELETE can take off again
		err = o.typed.Update(ctx, typed, client.FieldOwner("controller"))
	}
	updated := o.after(name, err)
	if err := o.in("v2").Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		panic(err)
	}
	return []databaseStep{created, updated}
}

func outcomeOf(steps []databaseStep) string {
	last := steps[len(steps)-1]
	for _, cause := range []string{"too many", "Required", "is immutable"} {
		if strings.Contains(last.Refusal, cause) {
			return fmt.Sprintf("write %d refused: %s", len(steps), cause)
		}
	}
	if last.Refusal != "" {
		return last.Refusal
	}
	return fmt.Sprint("generation ", last.Generation)
}

func TestAnAdaptedOperatorStoresWhatControllerRuntimeDoes(t *testing.T) {
	namespace := newNamespace()
	theirs := runDatabaseOperator(t, "before.example.com", namespace, webhook.NewServer(webhook.Options{}), withControllerRuntime)
	ours := runDatabaseOperator(t, "after.example.com", namespace, &controllerruntime.Server{}, withHookmux)

	t.Run("generated manifests", func(t *testing.T) {
		var mu sync.Mutex
		outcomes, differing := map[string]int{}, 0
		var group errgroup.Group
		group.SetLimit(4)
		for seed := range uint64(300) {
			w := manifestWriter{rand.New(rand.NewPCG(seed, 0))}
			version, members := w.database(fmt.Sprint("d", seed))
			manifest := string(must(json.Marshal(members)))
			typed := w.oneOf(&databaseV1{}, &databaseV2{}, &databaseV2{}).(client.Object)
			group.Go(func() error {
				want := theirs.live(version, manifest, typed.DeepCopyObject().(client.Object))
				diff := cmp.Diff(want, ours.live(version, manifest, typed))
				mu.Lock()
				defer mu.Unlock()
				outcomes[outcomeOf(want)]++
				if diff != "" {
					differing++
				}
				if diff != "" && differing <= 3 {
					t.Errorf("%s %s, updated as %T (-controller-runtime +hookmux):\n%s", version, manifest, typed, diff)
				}
				return nil
			})
		}
		check(t, group.Wait())
		t.Logf("%d manifests differ; controller-runtime's outcomes: %v", differing, outcomes)
		for _, outcome := range []string{"generation 1", "generation 2", "write 1 refused: too many", "write 1 refused: Required", "write 2 refused: is immutable"} {
			if outcomes[outcome] == 0 {
				t.Errorf("no manifest came to %q, so the test shows nothing of it", outcome)
			}
		}
	})

	// An object with an unknown field takes another way through a conversion.
	t.Run("generated manifests with an unknown field", func(t *testing.T) {
		for seed := range uint64(300) {
			version, members := manifestWriter{rand.New(rand.NewPCG(seed, 1))}.database("a")
			members["spec"].(yamlMap)["future"] = "x"
			manifest := string(must(json.Marshal(members)))
			converted := func(o *databaseOperator) yamlMap {
				other := map[string]string{"v1": "v2", "v2": "v1"}[version]
				return webhooktest.Convert(t, o.mux, o.parse(version, manifest), other).Object["spec"].(yamlMap)
			}
			want := converted(theirs)
			want["future"] = "x"
			if diff := cmp.Diff(want, converted(ours)); diff != "" {
				t.Fatalf("%s %s (-controller-runtime +hookmux):\n%s", version, manifest, diff)
			}
		}
	})

	t.Run("an unknown field stays on its item", func(t *testing.T) {
		const manifest = `{"kind":"Database","metadata":{"name":"future","annotations":{"edit":"first variable"}},
			"spec":{"enabled":true,"template":{"spec":{"containers":[{"name":"a","env":[{"name":"mine","future":"x"}]}]}}}}`
		holders := func(o *databaseOperator) string {
			must(o.in("v2").Create(ctx, o.parse("v2", manifest), metav1.CreateOptions{}))
			const path = `jsonpath={.spec.template.spec.containers[0].env[?(@.future)].name}`
			return must(kubectl("", "get", "-n", namespace, "databases.v2."+o.group, "future", "-o", path))
		}
		wantEqual(t, holders(theirs), "DATABASE")
		wantEqual(t, holders(ours), "mine")
	})

	t.Run("an unknown field outlives a conversion", func(t *testing.T) {
		const manifest = `{"kind":"Database","metadata":{"name":"converted","annotations":{"edit":"label"}},
			"spec":{"enabled":true,"pod":{"spec":{"containers":[{"name":"a"}]}},"claims":[{"future":"x"}]}}`
		future := func(o *databaseOperator) any {
			must(o.in("v1").Create(ctx, o.parse("v1", manifest), metav1.CreateOptions{}))
			claims, _, _ := unstructured.NestedSlice(must(o.in("v2").Get(ctx, "converted", metav1.GetOptions{})).Object, "spec", "claims")
			return claims[0].(yamlMap)["future"]
		}
		wantEqual(t, future(theirs), nil)
		wantEqual(t, future(ours), "x")
	})
}
