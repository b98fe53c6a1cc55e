package controllerruntime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`

// naming denies with the method that was called, and the type that it got.
func naming[T runtime.Object]() handler[T] {
	return func(_ context.Context, method string, objects ...T) (admission.Warnings, error) {
		return nil, fmt.Errorf("%s of %T", method, objects[0])
	}
}

func wantConversion(t *testing.T, h http.Handler) {
	t.Helper()
	got := webhooktest.Convert(t, h, hubWith(`"retries":2`), "v2").Object["spec"]
	if diff := cmp.Diff(map[string]any{"attempts": int64(3)}, got); diff != "" {
		t.Errorf("the converted spec (-want +got):\n%s", diff)
	}
}

func TestHandlersRegisterWithoutAManager(t *testing.T) {
	wh, converter, scheme := webhooks.NewWebHook(nil), &conversion.Handler{}, newScheme()
	check(controllerruntime.Default(wh, scheme, editing(func(h *hub) { h.Spec.Retries = 3 })))
	check(controllerruntime.Validate(wh, scheme, naming[*hub]()))
	check(controllerruntime.Convert(converter, scheme))

	if got := webhooktest.Admitted[hub](webhooktest.WantIdempotent(t, wh, mutatePath, webhooktest.Create(hubWith("")))); got.Spec.Retries != 3 {
		t.Errorf("got %d retries, want 3", got.Spec.Retries)
	}
	webhooktest.Send(t, wh, validatePath, webhooktest.Delete(hubWith(""))).WantDenied("ValidateDelete of *controllerruntime_test.hub")
	wantConversion(t, converter)
}

func TestARuleHasTheSchemesVersionAndTheMappersPlural(t *testing.T) {
	wh, config := webhooks.NewWebHook(nil), manifest.Config{Name: "jobs", URL: "https://127.0.0.1"}
	check(controllerruntime.Validate(wh, newScheme(), returning(nil)))
	_, err := manifest.Build(wh, config)
	wantError(t, err, "set Config.Mapper")

	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{hubKind.GroupVersion()})
	mapper.AddSpecific(hubKind, hubKind.GroupVersion().WithResource("jobbery"), hubKind.GroupVersion().WithResource("job"), meta.RESTScopeNamespace)
	config.Mapper = mapper
	rule := must(manifest.Build(wh, config)).Validating.Webhooks[0].Rules[0]
	if got, want := fmt.Sprint(rule.APIGroups, rule.APIVersions, rule.Resources), "[batch.example.com] [v1] [jobbery]"; got != want {
		t.Errorf("got a rule for %s, want %s", got, want)
	}
}

func TestAHalfMovedOperatorLosesNoCheck(t *testing.T) {
	// Each has a line for before the move, and one for after.
	webhooksOf := func(mgr manager.Manager) [3][2]func() error {
		return [...][2]func() error{
			{builder.WebhookManagedBy(mgr, &hub{}).WithDefaulter(naming[*hub]()).Complete, controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithDefaulter(naming[*hub]()).Complete},
			{builder.WebhookManagedBy(mgr, &hub{}).WithValidator(naming[*hub]()).Complete, controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(naming[*hub]()).Complete},
			{
				builder.WebhookManagedBy(mgr, &corev1.Pod{}).WithValidator(naming[*corev1.Pod]()).Complete,
				controllerruntime.NewWebhookManagedBy(mgr, &corev1.Pod{}).WithValidator(naming[*corev1.Pod]()).Complete,
			},
		}
	}
	for moved := range 1 << 4 { // a bit for each webhook, and one for the server
		t.Run(fmt.Sprintf("%04b", moved), func(t *testing.T) {
			mgr := newManager(manager.Options{WebhookServer: []webhook.Server{nil, &controllerruntime.Server{}}[moved>>3]})
			for i, lines := range webhooksOf(mgr) {
				check(lines[moved>>i&1]())
			}
			mux := mgr.GetWebhookServer().WebhookMux()
			webhooktest.Send(t, mux, mutatePath, webhooktest.Create(hubWith(""))).WantDenied("Default")
			webhooktest.Send(t, mux, validatePath, webhooktest.Create(hubWith(""))).WantDenied("ValidateCreate")
			webhooktest.Send(t, mux, "/validate--v1-pod", webhooktest.Update(pod, pod)).WantDenied("ValidateUpdate of *v1.Pod")
			wantConversion(t, mux)
		})
	}
}

func TestTheBuilderTakesWhatControllerRuntimesDoes(t *testing.T) {
	mgr := newManager(manager.Options{})
	var anyObject client.Object = &hub{}
	check(controllerruntime.NewWebhookManagedBy(mgr, anyObject).
		WithCustomDefaulter(naming[runtime.Object]()).WithCustomValidator(naming[runtime.Object]()).WithValidatorCustomPath("/my/path").Complete())
	untyped := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod"}}
	check(controllerruntime.NewWebhookManagedBy(mgr, untyped).
		WithDefaulterCustomPath("/pods").WithDefaulter(naming[*unstructured.Unstructured]()).WithValidator(nil).Complete())

	mux := mgr.GetWebhookServer().WebhookMux()
	webhooktest.Send(t, mux, mutatePath, webhooktest.Create(hubWith(""))).WantDenied("Default of *controllerruntime_test.hub")
	webhooktest.Send(t, mux, "/my/path", webhooktest.Create(hubWith(""))).WantDenied("ValidateCreate of *controllerruntime_test.hub")
	webhooktest.Send(t, mux, "/pods", webhooktest.Create(pod)).WantDenied("Default of *unstructured.Unstructured")
	webhooktest.Send(t, mux, "/pods", webhooktest.Create(hubWith(""))).WantDenied("the webhook takes v1 Pod")
}

func TestAHandlerCanLeaveTheDecisionToTheFailurePolicy(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	check(controllerruntime.Validate(wh, newScheme(), returning(webhooks.Failure(errors.New("an outage")))))
	check(controllerruntime.Default(wh, newScheme(), handler[*hub](func(ctx context.Context, _ string, _ ...*hub) (admission.Warnings, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})))
	webhooktest.WantFailure(t, wh, validatePath, webhooktest.Create(hubWith("")), "an outage")
	hurried := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Millisecond)
		defer cancel()
		wh.ServeHTTP(w, r.WithContext(ctx))
	})
	webhooktest.WantFailure(t, hurried, mutatePath, webhooktest.Create(hubWith("")), "deadline exceeded")
}

func TestMistakesSayHowToMendThem(t *testing.T) {
	wh, allow := webhooks.NewWebHook(nil), returning(nil)
	wh.SetPolicy(validatePath, webhooks.Policy{Type: webhooks.Mutating})
	mgr, partial := newManager(manager.Options{}), schemeOf(&hub{}, &spoke{}, &inconvertible{})
	check(builder.WebhookManagedBy(mgr, &hub{}).WithValidator(allow).Complete())
	linked := &conversion.Handler{}
	for want, err := range map[string]error{
		"add its API group to the scheme":  controllerruntime.Default(wh, runtime.NewScheme(), allow),
		"an object that names its kind":    controllerruntime.Default(wh, newScheme(), naming[*unstructured.Unstructured]()),
		"use NewWebhookManagedBy":          controllerruntime.Default(wh, newScheme(), naming[runtime.Object]()),
		"pass a WebHook, a scheme and":     controllerruntime.Validate[*hub](wh, newScheme(), nil),
		"a path each":                      controllerruntime.Validate(wh, newScheme(), allow),
		"pass a Handler and a scheme":      controllerruntime.Convert(nil, newScheme()),
		"the scheme has 0 hubs":            controllerruntime.Convert(&conversion.Handler{}, schemeOf(&spoke{}, &forgetful{})),
		"2 hubs":                           controllerruntime.Convert(&conversion.Handler{}, schemeOf(&hub{}, &hub{})),
		"v3 cannot be converted: give it":  controllerruntime.Convert(linked, partial),
		"linked already":                   controllerruntime.Convert(linked, partial),
		"register each webhook once":       controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(allow).Complete(),
		`write the path as "/a"`:           controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(allow).WithValidatorCustomPath("a").Complete(),
		"keep one, and have it call":       controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithDefaulter(allow).WithDefaulter(allow).Complete(),
		"a pointer to an empty object":     controllerruntime.NewWebhookManagedBy[*hub](mgr, nil).Complete(),
		"1 inconvertible types":            controllerruntime.NewWebhookManagedBy(newManager(manager.Options{Scheme: partial}), &hub{}).Complete(),
		"there is nothing to register":     controllerruntime.NewWebhookManagedBy(mgr, &corev1.Pod{}).WithValidator(nil).Complete(),
		"its other versions to the scheme": controllerruntime.NewWebhookManagedBy(newManager(manager.Options{Scheme: schemeOf(&hub{})}), &hub{}).Complete(),
		"the manager has another":          (&controllerruntime.Server{}).SetupWithManager(mgr),
	} {
		wantError(t, err, want)
	}
	wantConversion(t, linked) // despite the version that it could not link
}

// otherValidator has another Go type than the tests' handler.
type otherValidator struct{ admission.Validator[*hub] }

func TestASetupMayRunTwice(t *testing.T) {
	for name, newServer := range map[string]func() webhook.Server{
		"controller-runtime's server": func() webhook.Server { return nil },
		"a Server":                    func() webhook.Server { return &controllerruntime.Server{} },
	} {
		for _, at := range []string{validatePath, "/"} {
			t.Run(name+" "+at, func(t *testing.T) {
				logs := &journal{}
				mgr := newManager(manager.Options{WebhookServer: newServer(), Logger: zap.New(zap.WriteTo(logs))})
				ofHubs := func() *controllerruntime.Builder[*hub] {
					return controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidatorCustomPath(at)
				}
				check(ofHubs().WithValidator(returning(nil, "first")).Complete())
				check(ofHubs().WithValidator(returning(errors.New("second"))).WithDefaulter(naming[*hub]()).Complete())

				mux := mgr.GetWebhookServer().WebhookMux()
				webhooktest.Send(t, mux, at, webhooktest.Create(hubWith(""))).WantAllowed().WantWarning("first")
				webhooktest.Send(t, mux, mutatePath, webhooktest.Create(hubWith(""))).WantDenied("Default")
				if !logs.has("registered already", `"path":"`+at+`"`) || logs.has("registered already", mutatePath) {
					t.Errorf("want only the validator logged as a repeat:\n%s", logs)
				}

				const taken = "has another handler already"
				wantError(t, ofHubs().WithValidator(otherValidator{}).Complete(), taken)
				wantError(t, ofHubs().WithDefaulter(returning(nil)).WithDefaulterCustomPath(at).Complete(), taken)
			})
		}
	}
}

func TestOneHandlerTypeForTwoKindsIsNoRepeat(t *testing.T) {
	mgr := newManager(manager.Options{})
	serve := func(object runtime.Object) error {
		return controllerruntime.NewWebhookManagedBy(mgr, object).WithValidator(naming[runtime.Object]()).WithValidatorCustomPath("/both").Complete()
	}
	check(serve(&hub{}))
	wantError(t, serve(&corev1.Pod{}), "has another handler already")
}
