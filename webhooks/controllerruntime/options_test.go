package controllerruntime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/hookmux/hookmux/webhooks/controllerruntime"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func onBothServers(t *testing.T, test func(*testing.T, webhook.Server)) {
	t.Run("controller-runtime's server", func(t *testing.T) { test(t, webhook.NewServer(webhook.Options{})) })
	t.Run("a Server", func(t *testing.T) { test(t, &controllerruntime.Server{}) })
}

func TestALogConstructorMakesTheHandlersLogger(t *testing.T) {
	onBothServers(t, func(t *testing.T, server webhook.Server) {
		logs, calls := &journal{}, 0
		mgr := newManager(manager.Options{WebhookServer: server, Logger: zap.New(zap.WriteTo(logs))})
		logging := handler[*hub](func(ctx context.Context, method string, _ ...*hub) (admission.Warnings, error) {
			log.FromContext(ctx).Info("first from " + method)
			log.FromContext(ctx).Info("second from " + method)
			return nil, nil
		})
		check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithDefaulter(logging).WithValidator(logging).
			WithLogConstructor(func(base logr.Logger, r *admission.Request) logr.Logger {
				calls++
				return base.WithValues("job", r.Name, "call", calls)
			}).Complete())
		webhooktest.Send(t, server.WebhookMux(), mutatePath, webhooktest.Create(hubWith(""))).WantAllowed()
		webhooktest.Send(t, server.WebhookMux(), validatePath, webhooktest.Create(hubWith(""))).WantAllowed()

		if !logs.has("second from Default", `"logger":"admission"`, `"job":"a"`, `"call":1`) ||
			!logs.has("second from ValidateCreate", `"call":2`) || logs.has("webhookKind") {
			t.Errorf("the lines lack the constructor's keys, or have others:\n%s", logs)
		}
	})
}

func TestAContextFuncGetsTheRequestForItsOwnBuilderOnly(t *testing.T) {
	type key struct{}
	onBothServers(t, func(t *testing.T, server webhook.Server) {
		mgr := newManager(manager.Options{WebhookServer: server})
		telling := handler[*hub](func(ctx context.Context, _ string, _ ...*hub) (admission.Warnings, error) {
			return nil, fmt.Errorf("got %v", ctx.Value(key{}))
		})
		check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithDefaulter(telling).WithValidator(telling).WithValidatorCustomPath("/").
			WithContextFunc(func(ctx context.Context, r *http.Request) context.Context {
				return context.WithValue(ctx, key{}, r.URL.Path+" from "+r.RemoteAddr)
			}).Complete())
		check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(telling).Complete())

		from := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.RemoteAddr = "the API server"
			server.WebhookMux().ServeHTTP(w, r)
		})
		webhooktest.Send(t, from, mutatePath, webhooktest.Create(hubWith(""))).WantDenied("got " + mutatePath + " from the API server")
		webhooktest.Send(t, from, "/", webhooktest.Create(hubWith(""))).WantDenied("got / from the API server")
		webhooktest.Send(t, from, validatePath, webhooktest.Create(hubWith(""))).WantDenied("got <nil>")
	})
}

// These versions have no conversion methods.
type (
	plainV1 struct{ inconvertible }
	plainV2 struct{ inconvertible }
	plainV3 struct{ inconvertible }
)

func (p *plainV1) DeepCopyObject() runtime.Object { return copyOf(p) }
func (p *plainV2) DeepCopyObject() runtime.Object { return copyOf(p) }
func (p *plainV3) DeepCopyObject() runtime.Object { return copyOf(p) }

// plainConverter has its hub in the middle. Each call leaves a digit in the attempts.
func plainConverter() func(*runtime.Scheme) (ctrlconversion.Converter, error) {
	pass := func(in, out *inconvertible, digit int64) error {
		out.ObjectMeta, out.Spec = in.ObjectMeta, in.Spec
		out.Spec.Attempts = 10*in.Spec.Attempts + digit
		return nil
	}
	return ctrlconversion.NewHubSpokeConverter(&plainV2{},
		ctrlconversion.NewSpokeConverter(&plainV1{},
			func(_ context.Context, in *plainV2, out *plainV1) error {
				return pass(&in.inconvertible, &out.inconvertible, 1)
			},
			func(_ context.Context, in *plainV1, out *plainV2) error {
				return pass(&in.inconvertible, &out.inconvertible, 2)
			}),
		ctrlconversion.NewSpokeConverter(&plainV3{},
			func(_ context.Context, in *plainV2, out *plainV3) error {
				return pass(&in.inconvertible, &out.inconvertible, 3)
			},
			func(_ context.Context, in *plainV3, out *plainV2) error {
				return pass(&in.inconvertible, &out.inconvertible, 4)
			}),
	)
}

func TestAConverterGivesWhatItDidAndKeepsUnknownFields(t *testing.T) {
	onBothServers(t, func(t *testing.T, server webhook.Server) {
		scheme := schemeOf(&plainV1{}, &plainV2{}, &plainV3{})
		theirs, ours := newManager(manager.Options{Scheme: scheme}), newManager(manager.Options{Scheme: scheme, WebhookServer: server})
		check(builder.WebhookManagedBy(theirs, &plainV2{}).WithConverter(plainConverter()).Complete())
		check(controllerruntime.NewWebhookManagedBy(ours, &plainV2{}).WithConverter(plainConverter()).Complete())
		for _, way := range [][2]string{{"v1", "v2"}, {"v1", "v3"}, {"v2", "v1"}, {"v2", "v3"}, {"v3", "v1"}, {"v3", "v2"}} {
			c := comparison{path: "/convert", body: convert(job(way[0], `"name":"a",`, `"memory":"0.5Gi","unknown":1`), way[1])}
			want := c.answerOf(theirs.GetWebhookServer().WebhookMux())
			want.Object.(map[string]any)["spec"].(map[string]any)["unknown"] = int64(1)
			if diff := cmp.Diff(want, c.answerOf(server.WebhookMux())); diff != "" {
				t.Errorf("%s (-want +got):\n%s", way, diff)
			}
		}

		wantError(t, controllerruntime.NewWebhookManagedBy(ours, &plainV2{}).WithConverter(plainConverter()).Complete(), "add the converter of Job")
		broken := func(*runtime.Scheme) (ctrlconversion.Converter, error) { return nil, errors.New("broken") }
		wantError(t, controllerruntime.NewWebhookManagedBy(ours, &plainV2{}).WithConverter(broken).Complete(), "make the converter of Job: broken")
	})
}

type converterFunc func(src, dst runtime.Object)

func (f converterFunc) ConvertObject(_ context.Context, src, dst runtime.Object) error {
	f(src, dst)
	return nil
}

func TestAConverterThatComesAfterAReviewStillRuns(t *testing.T) {
	mgr := newManager(manager.Options{WebhookServer: &controllerruntime.Server{}})
	check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).Complete())
	wantConversion(t, mgr.GetWebhookServer().WebhookMux())
	check(builder.WebhookManagedBy(mgr, &hub{}).WithConverter(func(*runtime.Scheme) (ctrlconversion.Converter, error) {
		return converterFunc(func(_, dst runtime.Object) { dst.(*spoke).Spec.Attempts = 42 }), nil
	}).Complete())
	got := webhooktest.Convert(t, mgr.GetWebhookServer().WebhookMux(), hubWith(""), "v2").Object["spec"]
	if diff := cmp.Diff(map[string]any{"attempts": int64(42)}, got); diff != "" {
		t.Errorf("the Converter did not make the spec (-want +got):\n%s", diff)
	}
}
