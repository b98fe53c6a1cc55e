package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/hookmux/hookmux/internal/e2e/controlplane"
	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/simulate"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// A defaultCluster is an API server with every admission plugin that a cluster has by
// default. The shared one lacks ServiceAccount, and other tests' objects are in it.
type defaultCluster struct {
	client     *kubernetes.Clientset
	objects    *dynamic.DynamicClient
	kubeconfig string
}

func TestCheckSaysWhatAClusterWouldSay(t *testing.T) {
	dir := t.TempDir()
	flags := map[string]string{"disable-admission-plugins": "", "feature-gates": "ImageVolume=true"} // which is on from 1.35
	server := must(controlplane.Start(dir, flags))
	t.Cleanup(func() { check(t, server.Stop()) })
	config := rest.CopyConfig(server.Config)
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	c := &defaultCluster{kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config), filepath.Join(dir, "kubeconfig")}
	check(t, os.WriteFile(c.kubeconfig, server.KubeConfig, 0o600))
	for _, name := range []string{"default", "a", "admin"} {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
		eventually(t, "the namespace exists", func() bool {
			return errOf(c.client.CoreV1().ServiceAccounts("default").Create(ctx, account, metav1.CreateOptions{})) == nil
		})
	}
	t.Run("every kind", c.testEveryKind)
	t.Run("manifests", c.testManifests)
	t.Run("namespaces", c.testNamespaces)
	t.Run("unchanged", c.testUnchanged)
}

func (c *defaultCluster) kubectl(args ...string) (string, error) {
	return kubectl("", append([]string{"--kubeconfig", c.kubeconfig, "--cache-dir", c.kubeconfig + ".cache"}, args...)...)
}

// A notebook has what the handlers got, by path and name.
type notebook struct {
	mu   sync.Mutex
	seen map[string]any
	user authenticationv1.UserInfo
}

// watch notes the dry runs that reach path.
func (n *notebook) watch(wh *webhooks.WebHook, t webhooks.Type, path string, resource schema.GroupVersionResource) {
	register := webhooks.Validate[unstructured.Unstructured]
	if t == webhooks.Mutating {
		register = webhooks.Mutate[unstructured.Unstructured]
	}
	wh.SetPolicy(path, webhooks.Policy{FailurePolicy: registrationv1.Ignore})
	register(wh, webhooks.On(path, resource, admissionv1.Create), func(_ context.Context, r *webhooks.Request[unstructured.Unstructured]) error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if r.IsDryRun() {
			n.seen[path+" "+r.Name] = fixture.WithoutChance(r.New.DeepCopy(), t == webhooks.Validating)
			n.user = r.UserInfo
		}
		return nil
	})
}

func (n *notebook) take() map[string]any {
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := n.seen
	n.seen = map[string]any{}
	return seen
}

// serve returns once the API server calls both the first and the last of wh's paths.
func (c *defaultCluster) serve(t *testing.T, wh *webhooks.WebHook, n *notebook) {
	server := httptest.NewTLSServer(wh)
	t.Cleanup(server.Close)
	set := must(manifest.Build(wh, manifest.Config{Name: "check", URL: server.URL, CABundle: caOf(server)}))
	api := c.client.AdmissionregistrationV1()
	must(api.MutatingWebhookConfigurations().Create(ctx, &set.Mutating, metav1.CreateOptions{}))
	must(api.ValidatingWebhookConfigurations().Create(ctx, &set.Validating, metav1.CreateOptions{}))
	t.Cleanup(func() {
		check(t, api.MutatingWebhookConfigurations().Delete(ctx, "check", metav1.DeleteOptions{}))
		check(t, api.ValidatingWebhookConfigurations().Delete(ctx, "check", metav1.DeleteOptions{}))
	})
	eventually(t, "the webhook is called", func() bool {
		_, _ = c.client.CoreV1().ConfigMaps("default").Create(ctx, configMap("probe"), dryRun)
		seen := n.take()
		return seen["/first probe"] != nil && seen["/last probe"] != nil
	})
}

// newWatchedHook notes what the first mutator and the validators get, and the other forms of two resources.
func newWatchedHook() (*webhooks.WebHook, *notebook) {
	wh, n := webhooks.NewWebHook(nil), &notebook{seen: map[string]any{}}
	everything := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}
	n.watch(wh, webhooks.Mutating, "/first", everything)
	n.watch(wh, webhooks.Validating, "/last", everything)
	for path, resource := range map[string]schema.GroupVersionResource{
		"/old-autoscaler": {Group: "autoscaling", Version: "v1", Resource: "horizontalpodautoscalers"},
		"/new-autoscaler": {Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"},
		"/old-event":      {Version: "v1", Resource: "events"},
		"/new-event":      {Group: "events.k8s.io", Version: "v1", Resource: "events"},
	} {
		n.watch(wh, webhooks.Validating, path, resource)
	}
	// Only a cluster converts what v1 has no fields for.
	fits := &metav1.LabelSelector{MatchLabels: map[string]string{"fits": "v1"}}
	wh.SetPolicy("/old-autoscaler", webhooks.Policy{FailurePolicy: registrationv1.Ignore, ObjectSelector: fits})
	return wh, n
}

// storedKinds returns the built-in kinds that can be created and listed, and that webhooks are called for.
func (c *defaultCluster) storedKinds(t *testing.T) map[schema.GroupVersionKind]metav1.APIResource {
	_, lists, err := c.client.Discovery().ServerGroupsAndResources()
	check(t, err)
	kinds := map[schema.GroupVersionKind]metav1.APIResource{}
	for _, list := range lists {
		version := must(schema.ParseGroupVersion(list.GroupVersion))
		for _, r := range list.APIResources {
			isStored := slices.Contains(r.Verbs, "create") && slices.Contains(r.Verbs, "list")
			if isStored && version.Group != registrationv1.GroupName {
				kinds[version.WithKind(r.Kind)] = r
			}
		}
	}
	return kinds
}

// Mutators are called before validation, so they get objects that are made from the server's
// own schemas: a skeleton, a full one, and some in between. Validators get valid objects.
func (c *defaultCluster) testEveryKind(t *testing.T) {
	wh, n := newWatchedHook()
	c.serve(t, wh, n)
	simulated, kinds := must(simulate.New(wh, simulate.Options{})), c.storedKinds(t)
	var recorded []fixture.Admission
	compare := func(object *unstructured.Unstructured, wantCalled string, isRecorded bool) {
		t.Helper()
		kind := object.GroupVersionKind()
		if object.GetName() == "" {
			object.SetName("sample")
		}
		if kinds[kind].Namespaced {
			object.SetNamespace("default")
		}
		api := c.objects.Resource(kind.GroupVersion().WithResource(kinds[kind].Name)).Namespace(object.GetNamespace())
		_, err := api.Create(ctx, object, dryRun)
		want := n.take()
		key := wantCalled + " " + object.GetName()
		if want[key] == nil {
			t.Errorf("%s did not reach %s: %.500v", kind, wantCalled, err)
			return
		}
		_, err = simulated.Send(ctx, simulate.Request{Object: object, DryRun: true, User: n.user})
		got := n.take()
		if wantCalled == "/first" {
			got, want = map[string]any{key: got[key]}, map[string]any{key: want[key]}
		}
		if isRecorded {
			seen := map[string]any{}
			for key, object := range want {
				seen[strings.Fields(key)[0]] = object
			}
			recorded = append(recorded, fixture.Admission{User: n.user, Sent: object, Seen: seen})
		}
		if diff := gocmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: got the error %v and (-cluster +simulated):\n%s", kind, err, diff)
		}
	}

	valid := map[schema.GroupVersionKind]bool{}
	key := must(ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader))
	for _, object := range webhooktest.Load(t, "testdata/every-kind.yaml") {
		if object.GetKind() == "CertificateSigningRequest" {
			request := base64.StdEncoding.EncodeToString(must(cert.MakeCSR(key, &pkix.Name{CommonName: "a"}, nil, nil)))
			check(t, unstructured.SetNestedField(object.Object, request, "spec", "request"))
		}
		valid[object.GroupVersionKind()] = true
		compare(object, "/last", true)
	}
	schemas := map[schema.GroupVersion]openAPISchemas{}
	for kind := range kinds {
		if !valid[kind] {
			t.Errorf("testdata/every-kind.yaml lacks %s", kind)
		}
		if schemas[kind.GroupVersion()] == nil {
			schemas[kind.GroupVersion()] = c.schemasOf(t, kind.GroupVersion())
		}
		maker := objectMaker{schemas: schemas[kind.GroupVersion()], random: rand.New(rand.NewPCG(1, 2))}
		shares := [][2]float64{{1, 0}, {1, 1}, {0, 0}, {.9, .5}, {.9, .5}, {.8, .2}, {.8, .8}, {.5, .5}}
		if kind.Kind == "Pod" || kind.Kind == "Service" { // most of their defaults depend on other fields
			shares = slices.Repeat(shares, 5)
		}
		for i, share := range shares {
			maker.containers, maker.scalars = share[0], share[1]
			compare(maker.objectOf(kind), "/first", i == 0 || i < 8 && len(shares) > 8)
		}
	}
	t.Logf("compared %d kinds", len(kinds))
	if len(kinds) < 50 {
		t.Errorf("found only %d kinds", len(kinds))
	}
	if *recordsAdmissions {
		record(t, recorded)
	}
}

var recordsAdmissions = flag.Bool("record", false, "write the testdata of webhooks/simulate/internal/builtin anew")

func record(t *testing.T, admissions []fixture.Admission) {
	slices.SortStableFunc(admissions, func(a, b fixture.Admission) int {
		return strings.Compare(a.Sent.GroupVersionKind().String(), b.Sent.GroupVersionKind().String())
	})
	var lines []byte
	for _, admission := range admissions {
		lines = append(append(lines, must(json.Marshal(admission))...), '\n')
	}
	check(t, os.WriteFile("../../webhooks/simulate/internal/builtin/testdata/admissions.jsonl", lines, 0o600))
}

type openAPISchema struct {
	Ref                  string `json:"$ref"`
	AllOf                []*openAPISchema
	Type, Format         string
	Enum                 []any
	Properties           map[string]*openAPISchema
	Items                *openAPISchema
	AdditionalProperties *openAPISchema
	Kinds                []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

type openAPISchemas map[string]*openAPISchema

func (c *defaultCluster) schemasOf(t *testing.T, version schema.GroupVersion) openAPISchemas {
	address := "/openapi/v3/apis/" + version.String()
	if version.Group == "" {
		address = "/openapi/v3/api/v1"
	}
	var document struct {
		Components struct{ Schemas openAPISchemas }
	}
	check(t, json.Unmarshal(must(c.client.RESTClient().Get().AbsPath(address).DoRaw(ctx)), &document))
	return document.Components.Schemas
}

// An objectMaker includes a share of the fields that are objects or lists, and another share of the rest.
type objectMaker struct {
	schemas             openAPISchemas
	random              *rand.Rand
	containers, scalars float64
}

func (m objectMaker) objectOf(kind schema.GroupVersionKind) *unstructured.Unstructured {
	for _, s := range m.schemas {
		if slices.Contains(s.Kinds, kind) {
			u := &unstructured.Unstructured{Object: m.valueOf(s).(map[string]any)}
			u.SetGroupVersionKind(kind)
			return u
		}
	}
	panic(fmt.Sprint("no schema for ", kind))
}

// needOtherObjects are the fields of a Pod with which admission refuses it before any webhook is called.
var needOtherObjects = []string{"priority", "priorityClassName", "preemptionPolicy", "runtimeClassName"}

func (m objectMaker) valueOf(s *openAPISchema) any {
	if len(s.AllOf) > 0 {
		s = s.AllOf[0]
	}
	if s.Ref != "" {
		switch s.Ref[strings.LastIndex(s.Ref, ".")+1:] {
		case "ObjectMeta":
			return oneOf(m.random, map[string]any{}, map[string]any{"labels": map[string]any{"a": "b"}})
		case "Quantity":
			return oneOf(m.random, "1", "1500m", "0.0001", "1024Mi")
		case "IntOrString":
			return oneOf[any](m.random, "a", int64(1))
		case "Time":
			return "2020-01-01T00:00:00Z"
		case "MicroTime":
			return "2020-01-01T00:00:00.000000Z"
		case "RawExtension", "JSONSchemaProps":
			return map[string]any{"type": "object"}
		}
		s = m.schemas[filepath.Base(s.Ref)]
	}
	switch {
	case len(s.Enum) > 0:
		return oneOf(m.random, s.Enum...)
	case s.Format == "byte":
		return "YQ=="
	case s.Type == "string":
		return "a"
	case s.Type == "integer":
		return int64(2)
	case s.Type == "boolean":
		return m.random.IntN(2) == 0
	case s.Type == "array":
		return []any{m.valueOf(s.Items)}
	case s.AdditionalProperties != nil:
		return map[string]any{oneOf(m.random, "cpu", "memory", "hugepages-2Mi"): m.valueOf(s.AdditionalProperties)}
	}
	members := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		value, share := m.valueOf(s.Properties[name]), m.scalars
		switch value.(type) {
		case map[string]any, []any:
			share = m.containers
		}
		isPodSpec := s.Properties["containers"] != nil
		if m.random.Float64() < share && (!isPodSpec || !slices.Contains(needOtherObjects, name)) {
			members[name] = value
		}
	}
	return members
}
