// Package e2e tests the library against a real kube-apiserver. Run it with ./run.
package e2e

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/hookmux/hookmux/internal/e2e/controlplane"
)

var (
	env        *envtest.Environment
	admin      *kubernetes.Clientset
	anyAPI     *dynamic.DynamicClient
	kubeconfig string
	ctx        = context.Background()
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "hookmux-e2e")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	tracingConfig := filepath.Join(dir, "tracing.yaml")
	stopCollector, err := apiServerTraces.serve(tracingConfig)
	if err != nil {
		return err
	}
	defer stopCollector()
	if env, err = controlplane.Start(dir, map[string]string{"tracing-config-file": tracingConfig}); err != nil {
		return err
	}
	admin, anyAPI = kubernetes.NewForConfigOrDie(env.Config), dynamic.NewForConfigOrDie(env.Config)
	kubeconfig = filepath.Join(dir, "kubeconfig")
	if os.Getenv("E2E_LOG") == "" {
		logrus.SetOutput(io.Discard)
	}
	if err = os.WriteFile(kubeconfig, env.KubeConfig, 0o600); err == nil {
		m.Run()
	}
	return errors.Join(err, env.Stop())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for calls that cannot fail unless the test is broken.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if !says(err, text) {
		t.Errorf("got the error %v, want one containing %q", err, text)
	}
}

// within fails only on an attempt that began after the limit: an earlier one may have been slow itself.
func within(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(20 * time.Millisecond) {
		isLast := time.Now().After(deadline)
		if done() {
			return
		}
		if isLast {
			t.Fatalf("not within %s: %s", limit, what)
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	within(t, 20*time.Second, what, done)
}

func newNamespace() string {
	return must(admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})).Name
}

func only(namespace string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}}
}

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// tryConfigMap sends a ConfigMap through admission without storing it.
func tryConfigMap(namespace, name string) error {
	return errOf(admin.CoreV1().ConfigMaps(namespace).Create(ctx, configMap(name), dryRun))
}

func kubectl(stdin string, args ...string) (string, error) {
	args = append([]string{"--kubeconfig", kubeconfig, "--cache-dir", kubeconfig + ".cache"}, args...)
	cmd := exec.Command(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kubectl"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

// installCRD adds a custom resource that keeps unknown fields.
func installCRD(t *testing.T, resource schema.GroupVersionResource, kind string) {
	t.Helper()
	check(t, errOf(envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{MaxTime: time.Minute, CRDs: []*apiextensionsv1.CustomResourceDefinition{{
		ObjectMeta: metav1.ObjectMeta{Name: resource.GroupResource().String()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: resource.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: resource.Resource, Kind: kind},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: resource.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}}})))
}

// certificatesIn returns none for text that is not PEM, such as a key that is not written yet.
func certificatesIn(text []byte) []*x509.Certificate {
	certificates, _ := cert.ParseCertsPEM(text)
	return certificates
}
