package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/examples/replicas"
	"github.com/hookmux/hookmux/webhooks"
)

type review = admissionv1.AdmissionReview

const path = "/hook"

var (
	configMaps    = corev1.SchemeGroupVersion.WithResource("configmaps")
	configMapKind = schema.GroupKind{Kind: "ConfigMap"}
)

func caOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// attach has the API server send everything in a new namespace to one path of
// wh, through a configuration written by hand.
func attach(t *testing.T, wh *webhooks.WebHook, path string, options ...func(*registrationv1.MutatingWebhook)) (namespace string) {
	t.Helper()
	called := make(chan struct{})
	signal := sync.OnceFunc(func() { close(called) })
	wh.Use(func(context.Context, *webhooks.Call, func(context.Context) webhooks.Result) error {
		signal()
		return nil
	})
	server := httptest.NewUnstartedServer(wh)
	server.StartTLS()
	t.Cleanup(server.Close)

	namespace = newNamespace()
	entry := registrationv1.MutatingWebhook{
		Name:         "e2e.example.com",
		ClientConfig: registrationv1.WebhookClientConfig{URL: new(server.URL + path), CABundle: caOf(server)},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{"*"},
			Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"*/*"}},
		}},
		NamespaceSelector: only(namespace), SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}
	for _, option := range options {
		option(&entry)
	}
	api := admin.AdmissionregistrationV1().MutatingWebhookConfigurations()
	must(api.Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace}, Webhooks: []registrationv1.MutatingWebhook{entry},
	}, metav1.CreateOptions{}))
	// The entry also matches cluster-wide objects, such as the next test's CRD.
	t.Cleanup(func() { deleteConfigurations(namespace) })

	eventually(t, "the configuration takes effect", func() bool {
		_, _ = admin.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, dryRun)
		select {
		case <-called:
			return true
		default:
			return false
		}
	})
	return namespace
}

func failOpen(w *registrationv1.MutatingWebhook) { w.FailurePolicy = new(registrationv1.Ignore) }

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func TestPatchesAreStoredAndWarningsDelivered(t *testing.T) {
	for _, version := range []string{"v1", "v1beta1"} {
		t.Run(version, func(t *testing.T) {
			wh := webhooks.NewWebHook(nil)
			wh.AddHandler(path, configMapKind, admissionv1.Create, func(r review) (review, error) {
				wantEqual(t, r.APIVersion, "admission.k8s.io/"+version)
				r.Response.Patch = []byte(`[{"op":"add","path":"/data","value":{"raw":"1"}}]`)
				r.Response.Warnings = []string{"two\nlines"}
				return r, nil
			})
			webhooks.Mutate(wh, webhooks.On(path, configMaps, admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
				if r.Name == "denied" {
					return errors.New("no")
				}
				r.New.Data["typed"] = r.New.Data["raw"] + "<2>"
				return nil
			})
			namespace := attach(t, wh, path, func(w *registrationv1.MutatingWebhook) { w.AdmissionReviewVersions = []string{version} })

			var got warnings
			config := rest.CopyConfig(env.Config)
			config.WarningHandler, config.WarningHandlerWithContext = &got, nil
			api := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(namespace)
			check(t, errOf(api.Create(ctx, configMap("a"), metav1.CreateOptions{})))
			wantEqual(t, must(api.Get(ctx, "a", metav1.GetOptions{})).Data, map[string]string{"raw": "1", "typed": "1<2>"})
			wantError(t, errOf(api.Create(ctx, configMap("denied"), metav1.CreateOptions{})), "denied the request: no")
			wantEqual(t, got, warnings{"two lines", "two lines"})
		})
	}
}

func TestEachDenialReachesTheClientAndStandsUnderIgnore(t *testing.T) {
	notFound := apierrors.NewNotFound(corev1.Resource("secrets"), "s")
	tests := map[string]struct {
		raw, typed error
		is         func(error) bool
		text       string
	}{
		"raw":         {raw: errors.New("raw no"), is: apierrors.IsInternalError, text: "raw no"},
		"not-allowed": {is: apierrors.IsForbidden, text: "gave no reason"},
		"typed":       {typed: errors.New("typed no"), is: apierrors.IsForbidden, text: "typed no"},
		"look-up":     {typed: notFound, is: apierrors.IsForbidden, text: `secrets "s" not found`},
		"deny":        {typed: webhooks.Deny(notFound), is: apierrors.IsNotFound, text: `secrets "s" not found`},
		"bad-request": {raw: apierrors.NewBadRequest("bad"), is: apierrors.IsBadRequest, text: "bad"},
		"fields": {typed: field.ErrorList{field.Required(field.NewPath("data", "a"), "set it"), field.Forbidden(field.NewPath("data", "b"), "drop it")}.ToAggregate(),
			is: apierrors.IsInvalid, text: "data.a: Required value: set it"},
	}
	wh := webhooks.NewWebHook(nil)
	wh.AddHandler(path, configMapKind, admissionv1.Create, func(r review) (review, error) {
		r.Response.Allowed = r.Request.Name != "not-allowed"
		return r, tests[r.Request.Name].raw
	})
	webhooks.Mutate(wh, webhooks.On(path, configMaps, admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		return tests[r.Name].typed
	})
	namespace := attach(t, wh, path, failOpen)
	for name, tc := range tests {
		if err := tryConfigMap(namespace, name); !tc.is(err) || !says(err, tc.text) {
			t.Errorf("%s: got %#v", name, err)
		}
	}
	out, _ := kubectl(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"fields"}}`, "create", "-n", namespace, "-f", "-")
	wantEqual(t, out, "The ConfigMap \"fields\" is invalid: \n* data.a: Required value: set it\n* data.b: Forbidden: drop it\n")
}

func TestFailuresObeyTheFailurePolicy(t *testing.T) {
	newWebHook := func() *webhooks.WebHook {
		wh := webhooks.NewWebHook(nil)
		wh.AddHandler(path, configMapKind, admissionv1.Create, func(r review) (review, error) {
			switch r.Request.Name {
			case "panic":
				panic("private")
			case "bad-patch": // a hard error even under Ignore, if it reached the API server
				r.Response.Patch = []byte(`[{"op":"remove","path":"/nothing"}]`)
				return r, nil
			}
			return r, webhooks.Failure(errors.New("the registry is down"))
		})
		return wh
	}
	closed, open := attach(t, newWebHook(), path), attach(t, newWebHook(), path, failOpen)
	for name, text := range map[string]string{"panic": "the webhook panicked", "bad-patch": "does not apply", "outage": "the registry is down"} {
		if err := tryConfigMap(closed, name); !says(err, "failed calling webhook") || !says(err, text) || says(err, "private") {
			t.Errorf("%s under Fail: got %v", name, err)
		}
		check(t, tryConfigMap(open, name))
	}
}

func TestDeleteGenerateNameDryRunAndExec(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	seen := make(chan string, 16)
	webhooks.Validate(wh, webhooks.On(path, configMaps, admissionv1.Create, admissionv1.Delete), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		switch {
		case r.New == nil:
			seen <- "delete " + r.Old.Name + " as " + r.Name
			return field.Forbidden(field.NewPath("metadata"), "it stays")
		case r.IsDryRun():
			seen <- "try " + r.New.GenerateName + " as " + r.Name
		}
		return nil
	})
	webhooks.Validate(wh, webhooks.On(path, corev1.SchemeGroupVersion.WithResource("pods/exec"), admissionv1.Connect),
		func(_ context.Context, r *webhooks.Request[corev1.PodExecOptions]) error {
			return errors.New("no " + strings.Join(r.New.Command, " ") + " in " + r.Name)
		})
	namespace := attach(t, wh, path)
	api := admin.CoreV1().ConfigMaps(namespace)

	check(t, errOf(api.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "g-"}}, dryRun)))
	wantEqual(t, <-seen, "try g- as ")
	check(t, errOf(api.Create(ctx, configMap("a"), metav1.CreateOptions{})))
	wantError(t, api.Delete(ctx, "a", metav1.DeleteOptions{}), `ConfigMap "a" is invalid`)
	wantEqual(t, <-seen, "delete a as a")
	wantError(t, api.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}), `ConfigMap "a" is invalid`)
	wantEqual(t, <-seen, "delete a as ")

	exec := admin.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name("web").SubResource("exec")
	wantError(t, exec.Param("command", "sh").Param("stdout", "true").Do(ctx).Error(), "no sh in web")
}

func TestScalingCannotSlipPastAReplicaLimit(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	replicas.Register(wh, 5)
	namespace := attach(t, wh, replicas.Path)
	check(t, errOf(kubectl("", "create", "deployment", "web", "--image=web", "--replicas=5", "-n", namespace)))
	wantError(t, errOf(kubectl("", "scale", "deployment", "web", "--replicas=6", "-n", namespace)), "spec.replicas: Invalid value: 6: must be at most 5")
	api := admin.AppsV1().Deployments(namespace)
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: autoscalingv1.ScaleSpec{Replicas: 2}}
	check(t, errOf(api.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{})))

	webhooks.Validate(wh, webhooks.On(replicas.Path, appsv1.SchemeGroupVersion.WithResource("deployments/*"), admissionv1.Update),
		func(context.Context, *webhooks.Request[appsv1.Deployment]) error { return nil })
	wantError(t, errOf(api.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{})), "holds autoscaling/v1 Scale")
}

func TestALabelOnAConfigMapFullOfEscapes(t *testing.T) {
	update := func(limit int64, options ...func(*registrationv1.MutatingWebhook)) (size int, err error) {
		wh := &webhooks.WebHook{MaxBodyBytes: limit}
		sizes := make(chan int, 1)
		wh.AddHandler(path, configMapKind, admissionv1.Update, func(r review) (review, error) {
			sizes <- len(r.Request.Object.Raw) + len(r.Request.OldObject.Raw)
			return r, nil
		})
		api := admin.CoreV1().ConfigMaps(attach(t, wh, path, options...))
		large := configMap("large")
		large.Data = map[string]string{"a": strings.Repeat("<", 1<<20-1)}
		check(t, errOf(api.Create(ctx, large, metav1.CreateOptions{})))
		if _, err := api.Patch(ctx, "large", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{}); err != nil {
			return 0, err
		}
		wantEqual(t, len(sizes), 1)
		return <-sizes, nil
	}
	if size, err := update(0); err != nil || size < 12_500_000 {
		t.Errorf("got a review of %d bytes and the error %v", size, err)
	}
	if _, err := update(7<<20, failOpen); !apierrors.IsRequestEntityTooLargeError(err) {
		t.Errorf("past the limit and under Ignore, got %v", err)
	}
}

func TestAMutatorKeepsWhatItsTypeLacks(t *testing.T) {
	type step struct {
		Name string `json:"name"`
	}
	type pipeline struct {
		Spec struct {
			Steps []step `json:"steps"`
		} `json:"spec"`
	}
	pipelines := schema.GroupVersionResource{Group: "e2e.example.com", Version: "v1", Resource: "pipelines"}
	installCRD(t, pipelines, "Pipeline")
	wh := webhooks.NewWebHook(nil)
	webhooks.Mutate(wh, webhooks.On(path, pipelines, admissionv1.Create), func(_ context.Context, r *webhooks.Request[pipeline]) error {
		r.New.Spec.Steps = append([]step{{"new"}}, r.New.Spec.Steps...)
		return nil
	})
	api := anyAPI.Resource(pipelines).Namespace(attach(t, wh, path))

	var sent unstructured.Unstructured
	check(t, sent.UnmarshalJSON([]byte(`{"apiVersion":"e2e.example.com/v1","kind":"Pipeline","metadata":{"name":"p"},
		"spec":{"big":9007199254740993,"steps":[{"name":"a","future":{"big":9007199254740993}},{"name":"b","future":"y"}]}}`)))
	check(t, errOf(api.Create(ctx, &sent, metav1.CreateOptions{})))
	wantEqual(t, string(must(json.Marshal(must(api.Get(ctx, "p", metav1.GetOptions{})).Object["spec"]))),
		`{"big":9007199254740993,"steps":[{"name":"new"},{"future":{"big":9007199254740993},"name":"a"},{"future":"y","name":"b"}]}`)
}

func TestAnObjectThatNoLongerValidatesCanLoseItsFinalizer(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	webhooks.Validate(wh, webhooks.On(path, configMaps, admissionv1.Update), func(_ context.Context, r *webhooks.Request[struct{}]) error {
		if r.OnlyRemovesFinalizers() {
			return nil
		}
		return errors.New("frozen")
	})
	api := admin.CoreV1().ConfigMaps(attach(t, wh, path))
	patch := func(text string) error {
		return errOf(api.Patch(ctx, "a", types.MergePatchType, []byte(text), metav1.PatchOptions{}))
	}
	held := configMap("a")
	held.Finalizers = []string{"example.com/hold"}
	check(t, errOf(api.Create(ctx, held, metav1.CreateOptions{})))
	wantError(t, patch(`{"metadata":{"labels":{"a":"b"}}}`), "frozen")
	check(t, api.Delete(ctx, "a", metav1.DeleteOptions{}))
	wantError(t, patch(`{"metadata":{"finalizers":null},"data":{"a":"b"}}`), "frozen")
	check(t, patch(`{"metadata":{"finalizers":null}}`))
	wantError(t, errOf(api.Get(ctx, "a", metav1.GetOptions{})), "not found")
}
