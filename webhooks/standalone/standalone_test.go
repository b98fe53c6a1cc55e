package standalone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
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

func TestTheInstallGrantsRightsByNameAndCoversTheDrain(t *testing.T) {
	o := Options{Name: "guard", Namespace: "system", DrainDelay: time.Minute, Conversion: &conversion.Handler{}, CRDs: []string{"widgets.example.com"}}
	objects, err := Install(version("/a:configmaps"), o, Workload{
		Image: "guard:1", NamespacedRules: []rbacv1.PolicyRule{{Resources: []string{"configmaps"}, Verbs: []string{"list"}}},
	})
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
		"[services] [] [get]", "[namespaces] [system] [get watch]", "[customresourcedefinitions] [widgets.example.com] [get watch update]",
		"[leases] [guard] [get update create]", "[services] [guard] [get]", "[secrets] [guard] [get watch update create patch]", "[configmaps] [] [list]",
	}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	if pod := deployment.Template.Spec; *deployment.Replicas != 2 || *pod.TerminationGracePeriodSeconds != 100 || pod.SecurityContext.RunAsUser != nil ||
		!*pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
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
		"only with [CONNECT]":         {"/a:pods/exec", Options{Name: "a", Namespace: "a"}},
		"set Options.CertDir":         {"", Options{Name: "a", Namespace: "a", ServeOnly: true}},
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

func TestNoInstallIsPrintedThatCouldNotStartOrWouldDoNothing(t *testing.T) {
	for kind, want := range map[string]string{
		"Pod": "could never restart", "Deployment.apps": "could never restart", "": "never had a handler",
		"PodExecOptions": "only as a subresource", "MutatingWebhookConfiguration.admissionregistration.k8s.io": "never sends it",
	} {
		wh := version("")
		wh.SetPolicy("/a", webhooks.Policy{Type: webhooks.Validating})
		if kind != "" {
			wh.AddHandler("/a", schema.ParseGroupKind(kind), admissionv1.Create, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
		}
		if _, err := Install(wh, Options{Name: "a", Namespace: "a"}, Workload{Image: "a"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", kind, err, want)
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
