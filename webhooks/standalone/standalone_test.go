package standalone

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// Run itself is tested against a real API server, in internal/e2e.

// version takes routes as "/path:resource", each of which denies.
func version(routes string) *webhooks.WebHook {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	for route := range strings.FieldsSeq(routes) {
		path, resource, _ := strings.Cut(route, ":")
		webhooks.Validate(wh, webhooks.On(path, corev1.SchemeGroupVersion.WithResource(resource), admissionv1.Create),
			func(context.Context, *webhooks.Request[struct{}]) error { return errors.New("checked") })
	}
	return wh
}

func TestANewVersionAnswersTheOldOnesRules(t *testing.T) {
	o := Options{Name: "guard", Namespace: "system"}
	old, err := manifest.Build(version("/a:configmaps /a:services /b:endpoints"), o.config())
	if err != nil {
		t.Fatal(err)
	}
	for routes, want := range map[string]string{ // for a ConfigMap and a Service at /a
		"/a:configmaps /a:services":   "checked checked",
		"/a:configmaps":               "checked allowed",
		"/b:endpoints":                "allowed allowed",
		"/new:configmaps":             "checked allowed",
		"/new:configmaps /a:services": "failed checked",
		"/x:configmaps /y:services":   "failed failed",
	} {
		wh, moved := version(routes), map[string]string{}
		before, _ := manifest.Build(wh, o.config())
		succeed(wh, webhooks.Validating, registration.FromValidating(&old.Validating).Webhooks, moved)
		var got []string
		for _, object := range []any{&corev1.ConfigMap{}, &corev1.Service{}} {
			body, _ := webhooktest.Create(object).Body()
			w := httptest.NewRecorder()
			o.newHandler(wh, moved).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/a", bytes.NewReader(body)))
			switch {
			case w.Code != http.StatusOK:
				got = append(got, "failed")
			case strings.Contains(w.Body.String(), "checked"):
				got = append(got, "checked")
			default:
				got = append(got, "allowed")
			}
		}
		after, _ := manifest.Build(wh, o.config())
		if strings.Join(got, " ") != want || !reflect.DeepEqual(before, after) {
			t.Errorf("%s: got %s, want %s with its own rules unchanged", routes, got, want)
		}
	}
}

func TestTheInstallGrantsRightsByNameAndCoversTheDrain(t *testing.T) {
	o := Options{Name: "guard", Namespace: "system", DrainDelay: time.Minute, Conversion: &conversion.Handler{}, CRDs: []string{"widgets.example.com"}}
	objects, err := Install(version("/a:configmaps"), o, Workload{Image: "guard:1"})
	if err != nil {
		t.Fatal(err)
	}
	var rules []rbacv1.PolicyRule
	var deployment appsv1.DeploymentSpec
	for _, object := range objects {
		switch object := object.(type) {
		case *rbacv1.Role:
			rules = append(rules, object.Rules...)
		case *rbacv1.ClusterRole:
			rules = append(rules, object.Rules...)
		case *appsv1.Deployment:
			deployment = object.Spec
		}
	}
	var got []string
	for _, r := range rules {
		got = append(got, fmt.Sprint(r.Resources, r.ResourceNames, r.Verbs))
	}
	if want := []string{
		"[validatingwebhookconfigurations] [guard] [get watch update]", "[mutatingwebhookconfigurations] [guard] [get watch update]",
		"[customresourcedefinitions] [widgets.example.com] [get watch update]",
		"[leases] [guard] [get update create]", "[services] [guard] [get]", "[secrets] [guard] [get watch update create patch]",
	}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	if pod := deployment.Template.Spec; *deployment.Replicas != 2 || *pod.TerminationGracePeriodSeconds != 100 || !*pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		t.Errorf("got %v", deployment)
	}
}

func TestMistakesAreFoundWithoutACluster(t *testing.T) {
	for mend, tc := range map[string]struct {
		routes string
		o      Options
	}{
		"set Options.Name":            {"", Options{Namespace: "a"}},
		`"Guard" is not valid`:        {"", Options{Name: "Guard", Namespace: "a"}},
		"5s or more":                  {"", Options{Name: "a", Namespace: "a", Lifetime: 90}},
		"set Options.Conversion":      {"", Options{Name: "a", Namespace: "a", CRDs: []string{"a"}}},
		"move its admission handlers": {"/convert:services", Options{Name: "a", Namespace: "a", Conversion: &conversion.Handler{}}},
		"could never restart":         {"/a:pods", Options{Name: "a", Namespace: "a"}},
	} {
		_, installErr := Install(version(tc.routes), tc.o, Workload{Image: "a"})
		for _, err := range []error{installErr, Run(t.Context(), version(tc.routes), tc.o)} {
			if err == nil || !strings.Contains(err.Error(), mend) {
				t.Errorf("got %v, want %q", err, mend)
			}
		}
	}
}

func ExampleInstall() {
	objects, err := Install(webhooks.NewWebHook(nil), Options{Name: "guard", Namespace: "system"}, Workload{Image: "example.com/guard:1"})
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range objects { // or manifest.WriteYAML(os.Stdout, objects...)
		fmt.Println(object.GetObjectKind().GroupVersionKind().Kind)
	}
	// Output:
	// ValidatingWebhookConfiguration
	// MutatingWebhookConfiguration
	// ServiceAccount
	// ClusterRole
	// ClusterRoleBinding
	// Role
	// RoleBinding
	// Secret
	// Lease
	// Service
	// Deployment
	// PodDisruptionBudget
}
