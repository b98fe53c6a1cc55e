package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/hookmux/hookmux/webhooks"
)

type Task struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Forbidden bool                        `json:"forbidden,omitempty"`
		Size      *resource.Quantity          `json:"size,omitempty"`
		Wait      metav1.Duration             `json:"wait"`
		Resources corev1.ResourceRequirements `json:"resources"`
		Steps     []corev1.Container          `json:"steps,omitempty"`
	} `json:"spec"`
	Status struct {
		Done int32 `json:"done,omitempty"`
	} `json:"status"`
}

func (t *Task) DeepCopyObject() runtime.Object { return new(*t) } // nothing here edits a copy

var tasks = schema.GroupVersionResource{Group: "bypass.example.com", Version: "v1", Resource: "tasks"}

var installTasks = sync.OnceValue(func() error {
	return errOf(envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{MaxTime: time.Minute, CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: tasks.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: tasks.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: tasks.Resource, Kind: "Task"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: tasks.Version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}}}))
})

// enforce has the API server send resource, in namespace, to the validators of wh,
// and admit whatever they fail on. It returns once probe is denied.
func enforce(t *testing.T, wh *webhooks.WebHook, namespace string, resource schema.GroupVersionResource, timeout int32, probe func() error) {
	t.Helper()
	wh.SetPolicy(path, webhooks.Policy{Timeout: time.Duration(timeout) * time.Second})
	server := httptest.NewTLSServer(wh)
	t.Cleanup(server.Close)
	api := admin.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	must(api.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:         "e2e.example.com",
			ClientConfig: registrationv1.WebhookClientConfig{URL: new(server.URL + path), CABundle: caOf(server)},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{"*"},
				Rule:       registrationv1.Rule{APIGroups: []string{resource.Group}, APIVersions: []string{resource.Version}, Resources: []string{resource.Resource}},
			}},
			FailurePolicy: new(registrationv1.Ignore), TimeoutSeconds: &timeout,
			NamespaceSelector: only(namespace), SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{}))
	t.Cleanup(func() { check(t, api.Delete(ctx, namespace, metav1.DeleteOptions{})) })
	eventually(t, "the configuration takes effect", func() bool { return says(probe(), "denied the request") })
}

// A taskSpace is a namespace whose Tasks are written as JSON.
type taskSpace struct {
	dynamic.ResourceInterface
	namespace string
}

func newTaskSpace(t *testing.T) taskSpace {
	check(t, installTasks())
	namespace := newNamespace()
	return taskSpace{anyAPI.Resource(tasks).Namespace(namespace), namespace}
}

func (s taskSpace) create(name, metadata, spec string, options metav1.CreateOptions) error {
	var u unstructured.Unstructured
	text := fmt.Sprintf(`{"apiVersion":%q,"kind":"Task","metadata":{%s"name":%q},"spec":{%s}}`, tasks.GroupVersion(), metadata, name, spec)
	if err := u.UnmarshalJSON([]byte(text)); err != nil {
		return err
	}
	return errOf(s.Create(ctx, &u, options))
}

func (s taskSpace) patch(name, patch string, subresource ...string) error {
	return errOf(s.Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...))
}

// forbid denies spec.forbidden from now on.
func (s taskSpace) forbid(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, webhooks.On(path, tasks, webhooks.Any), func(_ context.Context, r *webhooks.Request[Task]) error {
		if r.New != nil && r.New.Spec.Forbidden && !r.OnlyRemovesFinalizers() {
			return errors.New("it is forbidden")
		}
		return nil
	})
	enforce(t, wh, s.namespace, tasks, 10, func() error { return s.create("probe", "", `"forbidden":true`, dryRun) })
}

func TestACostlyObjectIsDeniedUnderIgnore(t *testing.T) {
	s := newTaskSpace(t)
	check(t, s.create("old", "", `"size":"1e-999999999"`, metav1.CreateOptions{}))
	s.forbid(t)
	for spec, text := range map[string]string{
		`"size":"1e-999999999"`: "spec.size: the string does not fit",
		`"size":1e-300`:         "spec.size: the number does not fit",
		`"resources":{"limits":{"cpu":"` + strings.Repeat("7", 1_400_000) + `"}}`: "spec.resources.limits.cpu: the string does not fit",
		`"steps":[` + strings.Repeat("{},", 400_000) + `{}]`:                      "spec.steps: the list takes the decoded object past",
	} {
		wantError(t, s.create("costly", "", `"forbidden":true,`+spec, metav1.CreateOptions{}), text)
	}
	wantError(t, s.patch("old", `{"spec":{"forbidden":true,"size":"1"}}`), "it is forbidden")
	check(t, s.create("annotated", `"annotations":{"a":"1e-999999999"},`, `"size":"1"`, metav1.CreateOptions{}))
}

func TestAStoredMisfitIsCheckedRepairedAndDeleted(t *testing.T) {
	const held = `"finalizers":["example.com/hold"],`
	s := newTaskSpace(t)
	for _, name := range []string{"repaired", "leaving"} {
		check(t, s.create(name, held, `"wait":"2d"`, metav1.CreateOptions{}))
	}
	check(t, s.Delete(ctx, "leaving", metav1.DeleteOptions{}))
	s.forbid(t)

	wantError(t, s.patch("repaired", `{"spec":{"forbidden":true}}`), "spec.wait")
	wantError(t, s.patch("repaired", `{"spec":{"forbidden":true,"wait":"48h"}}`), "it is forbidden")
	wantError(t, s.Delete(ctx, "repaired", metav1.DeleteOptions{}), "repair it first: spec.wait")
	out, err := kubectl("", "patch", tasks.GroupResource().String(), "repaired", "-n", s.namespace, "--type=merge", "-p", `{"spec":{"wait":"48h"}}`)
	if err != nil || !strings.Contains(out, "Warning: ") || !strings.Contains(out, "spec.wait") {
		t.Errorf("the repair: got %q and %v", out, err)
	}

	check(t, s.patch("repaired", `{"status":{"done":3000000000}}`, "status"))
	wantError(t, s.patch("repaired", `{"spec":{"forbidden":true}}`), "status.done")
	check(t, s.patch("repaired", `{"status":{"done":3}}`, "status"))
	check(t, s.Delete(ctx, "repaired", metav1.DeleteOptions{}))

	wantError(t, s.patch("leaving", `{"metadata":{"finalizers":null},"spec":{"forbidden":true}}`), "spec.wait")
	check(t, s.patch("leaving", `{"metadata":{"finalizers":null}}`))
	wantError(t, errOf(s.Get(ctx, "leaving", metav1.GetOptions{})), "not found")
}

func TestATypedClientCanTakeItsFinalizerOff(t *testing.T) {
	const held, spec = `"finalizers":["example.com/hold"],`, `"forbidden":true,"wait":"90m","size":"0.5"`
	s := newTaskSpace(t)
	check(t, s.create("known", held, spec, metav1.CreateOptions{}))
	check(t, s.create("newer", held, spec+`,"future":1`, metav1.CreateOptions{}))
	s.forbid(t)

	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(tasks.GroupVersion(), &Task{})
	metav1.AddToGroupVersion(scheme, tasks.GroupVersion())
	typed := must(client.New(env.Config, client.Options{Scheme: scheme}))
	release := func(name string, longer time.Duration) error {
		var task Task
		check(t, typed.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, &task))
		task.Finalizers, task.Spec.Wait.Duration = nil, task.Spec.Wait.Duration+longer
		return typed.Update(ctx, &task)
	}
	wantError(t, release("known", time.Second), "it is forbidden")
	wantError(t, release("newer", 0), "it is forbidden") // the client drops a field
	check(t, release("known", 0))
	wantEqual(t, must(s.Get(ctx, "known", metav1.GetOptions{})).Object["spec"], any(map[string]any{
		"forbidden": true, "wait": "1h30m0s", "size": "500m", "resources": map[string]any{},
	}))
}

// forbidSlowly returns a namespace in which each ConfigMap is denied after a look-up of two seconds.
func forbidSlowly(t *testing.T, timeout int32, heedsContext bool) (namespace string) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, webhooks.On(path, configMaps, admissionv1.Create), func(ctx context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		if !heedsContext {
			ctx = context.Background()
		}
		if !r.IsDryRun() {
			select {
			case <-time.After(2 * time.Second):
			case <-ctx.Done():
				return webhooks.Failure(errors.New("the look-up took too long"))
			}
		}
		return errors.New("it is forbidden")
	})
	namespace = newNamespace()
	enforce(t, wh, namespace, configMaps, timeout, func() error { return tryConfigMap(namespace, "probe") })
	return namespace
}

// createOnce does not follow Retry-After, as a client otherwise would.
func createOnce(namespace string, object *corev1.ConfigMap, timeout string) error {
	return admin.CoreV1().RESTClient().Post().UseProtobufAsDefault().Namespace(namespace).Resource("configmaps").
		Param("timeout", timeout).MaxRetries(0).Body(object).Do(ctx).Error()
}

func wantNoConfigMaps(t *testing.T, namespace string) {
	t.Helper()
	wantEqual(t, len(must(admin.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{})).Items), 0)
}

func TestFillingTheQueueGetsNothingStored(t *testing.T) {
	for _, heedsContext := range []bool{true, false} {
		namespace := forbidSlowly(t, 10, heedsContext)
		results := make(chan error, 12)
		for i := range cap(results) {
			large := configMap(fmt.Sprint("large-", i))
			large.Data = map[string]string{"a": strings.Repeat("<", 1_000_000)}
			go func() { results <- createOnce(namespace, large, "60s") }()
		}
		crowded := 0
		for range cap(results) {
			err := <-results
			if seconds, _ := apierrors.SuggestsClientDelay(err); apierrors.IsTooManyRequests(err) && seconds == 1 {
				crowded++
			} else {
				wantError(t, err, "it is forbidden")
			}
		}
		if wantNoConfigMaps(t, namespace); crowded == 0 {
			t.Error("no review was crowded out")
		}
	}
}

func TestAShortTimeoutOfTheRequestersGetsNothingStored(t *testing.T) {
	namespace := forbidSlowly(t, 10, true)
	for _, timeout := range []string{"900ms", "1s", "2s"} {
		if err := createOnce(namespace, configMap("hasty-"+timeout), timeout); err == nil {
			t.Errorf("%s: it was admitted", timeout)
		}
	}
	wantNoConfigMaps(t, namespace)

	// A look-up that outlasts the webhook's own timeout is its own trouble.
	check(t, createOnce(forbidSlowly(t, 1, true), configMap("a"), "60s"))
}
