package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/hookmux/hookmux/internal/bundle"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

const operatorDir = "../../examples/operator"

// widgets is the example's custom resource, installed under some group.
type widgets struct{ group, namespace string }

func installWidgets(t *testing.T, group string, edit func(string) string) {
	crd := strings.ReplaceAll(string(must(os.ReadFile(operatorDir+"/crd.yaml"))), "example.com", group)
	check(t, errOf(kubectl(edit(crd), "apply", "-f", "-")))
	check(t, errOf(kubectl("", "wait", "--for=condition=Established", "crd/widgets."+group)))
}

func withoutConversion(crd string) string {
	return regexp.MustCompile(`(?s)  conversion:.*  versions:`).ReplaceAllString(crd, "  versions:")
}

func (w widgets) in(version string) dynamic.ResourceInterface {
	return anyAPI.Resource(schema.GroupVersionResource{Group: w.group, Version: version, Resource: "widgets"}).Namespace(w.namespace)
}

func (w widgets) create(name string, spec map[string]any) error {
	return errOf(w.in("v1").Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": w.group + "/v1", "kind": "Widget", "metadata": map[string]any{"name": name, "labels": map[string]any{"a": "b"}}, "spec": spec,
	}}, metav1.CreateOptions{}))
}

func (w widgets) crdField(jsonPath string) string {
	return must(kubectl("", "get", "crd/widgets."+w.group, "-o", "jsonpath="+jsonPath))
}

func TestRunKeepsACRDConverting(t *testing.T) {
	w := widgets{"run.example.com", newNamespace()}
	installWidgets(t, w.group, withoutConversion)
	check(t, w.create("a", map[string]any{"size": int64(1<<53 + 1)}))

	type object = map[string]any
	var converter conversion.Handler
	rename := func(from, to string) func(context.Context, *object, *object) error {
		return func(_ context.Context, in, out *object) error {
			value := (*in)["spec"].(object)[from]
			if value == int64(13) {
				return fmt.Errorf("unlucky")
			}
			(*out)["spec"] = object{to: value}
			return nil
		}
	}
	conversion.Add(&converter, schema.GroupVersionKind{Group: w.group, Version: "v2", Kind: "Widget"}, "v1", rename("size", "replicas"), rename("replicas", "size"))
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"widgets." + w.group}})
	d.await(d.start(guarding(d.target)), d.start(guarding(d.target)))
	eventually(t, "v2 is converted", func() bool {
		got, err := w.in("v2").Get(ctx, "a", metav1.GetOptions{})
		return err == nil && got.Object["spec"].(object)["replicas"] == int64(1<<53+1) && got.GetLabels()["a"] == "b" && len(got.GetManagedFields()) == 1
	})
	d.await(d.start(guarding(d.target)))
	wantEqual(t, w.crdField("{.metadata.generation}"), "2") // three replicas, one write

	check(t, w.create("b", object{"size": int64(13)}))
	wantError(t, errOf(w.in("v2").Get(ctx, "b", metav1.GetOptions{})), fmt.Sprintf(`convert Widget "%s/b" from run.example.com/v1 to run.example.com/v2: unlucky`, w.namespace))
	check(t, errOf(kubectl("", "delete", "--wait=false", "crd/widgets."+w.group)))
}

// A mutator of v2 has the API server convert a new object before that has a UID.
func TestLabelsOutliveAConversionOnCreate(t *testing.T) {
	type widget struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct{} `json:"spec"`
	}
	w := widgets{"create.example.com", newNamespace()}
	installWidgets(t, w.group, withoutConversion)
	rebuild := func(_ context.Context, in, out *widget) error {
		*out = widget{ObjectMeta: metav1.ObjectMeta{Name: in.Name, Namespace: in.Namespace, Labels: map[string]string{"converted": "yes"}}}
		return nil
	}
	var converter conversion.Handler
	hub := schema.GroupVersion{Group: w.group, Version: "v2"}
	conversion.Add(&converter, hub.WithKind("Widget"), "v1", rebuild, rebuild)
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"widgets." + w.group}})
	wh := guarding(d.target)
	wh.SetPolicy("/default", webhooks.Policy{NamespaceSelector: only(w.namespace)})
	webhooks.Mutate(wh, webhooks.On("/default", hub.WithResource("widgets"), admissionv1.Create), func(_ context.Context, r *webhooks.Request[widget]) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "mutated-after", r.New.Labels["converted"])
		return nil
	})
	d.await(d.start(wh))

	var labels map[string]string
	eventually(t, "a new object is converted and mutated", func() bool {
		_ = w.in("v1").Delete(ctx, "a", metav1.DeleteOptions{}) // if it came before the rules
		if w.create("a", map[string]any{}) != nil {
			return false
		}
		labels = must(w.in("v1").Get(ctx, "a", metav1.GetOptions{})).GetLabels()
		return labels["mutated-after"] == "yes"
	})
	wantEqual(t, labels["a"], "b")
	check(t, errOf(kubectl("", "delete", "--wait=false", "crd/widgets."+w.group)))
}

func TestAConversionKeepsWhatItsFunctionDoesNotChange(t *testing.T) {
	type gadget struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Enabled bool            `json:"enabled,omitempty"`
			Every   metav1.Duration `json:"every,omitempty"`
			Tags    []string        `json:"tags"`
		} `json:"spec"`
	}
	hub := schema.GroupVersion{Group: "keep.example.com", Version: "v2"}
	installGadgets(t, hub.Group)
	var converter conversion.Handler
	var calls atomic.Int64
	whole := func(_ context.Context, in, out *gadget) error { *out = *in; calls.Add(1); return nil }
	conversion.Add(&converter, hub.WithKind("Gadget"), "v1", whole, whole)
	d := install(t, standalone.Options{Conversion: &converter, CRDs: []string{"gadgets." + hub.Group}})
	d.await(d.start(guarding(d.target)))

	api := anyAPI.Resource(hub.WithResource("gadgets")).Namespace(newNamespace())
	sent := gadgetOf(hub.String(), `"spec":{"enabled":false,"every":"90m","future":"x"},"status":{"ready":true}`)
	eventually(t, "the CRD calls the webhook", func() bool { return errOf(api.Create(ctx, sent, dryRun)) == nil && calls.Load() > 0 })
	for range 3 {
		got, err := api.Apply(ctx, "a", sent, metav1.ApplyOptions{FieldManager: "test"})
		check(t, err)
		wantEqual(t, []any{got.Object["spec"], got.Object["status"], got.GetGeneration()}, []any{sent.Object["spec"], sent.Object["status"], int64(1)})
	}
}

func startOperator(t *testing.T, program, namespace, ip string) (stop func() (log string)) {
	var output bytes.Buffer
	cmd := exec.Command(program, "-kubeconfig", kubeconfig, "-namespace", namespace, "-host", ip, "-port", "443",
		"-metrics-addr", ip+":8080", "-probe-addr", ip+":8081", "-ca-lifetime", "30s", "-lifetime", "10s")
	cmd.Stdout, cmd.Stderr = &output, &output
	check(t, cmd.Start())
	stop = sync.OnceValue(func() string {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil || t.Failed() {
			t.Errorf("the operator ended with %v:\n%s", err, &output)
		}
		return output.String()
	})
	t.Cleanup(func() { stop() })
	eventually(t, "the operator is ready", func() bool { return fetch("http://"+ip+":8081/readyz") == "ok" })
	return stop
}

func TestTheOperatorExample(t *testing.T) {
	program := filepath.Join(t.TempDir(), "operator")
	if out, err := exec.Command("go", "build", "-C", operatorDir, "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	own, w := newNamespace(), widgets{"example.com", newNamespace()}
	installWidgets(t, w.group, func(crd string) string { return crd })
	ip := must(admin.CoreV1().Services(own).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 443}}},
	}, metav1.CreateOptions{})).Spec.ClusterIP
	must(admin.CoreV1().ConfigMaps(w.namespace).Create(ctx, configMap("settings"), metav1.CreateOptions{}))
	t.Cleanup(func() { deleteConfigurations("widgets") })

	// With this one stored, the manager's caches cannot sync before it has a certificate.
	check(t, w.create("first", map[string]any{"size": int64(1)}))
	stop := startOperator(t, program, own, ip)
	eventually(t, "the validator reads through the manager's client", func() bool {
		_ = w.in("v1").Delete(ctx, "probe", metav1.DeleteOptions{}) // if it came before the rules
		return says(w.create("probe", map[string]any{"configMap": "missing"}), `spec.config.name: Not found: "missing"`)
	})
	count := func(series string) (n int) {
		_, rest, _ := strings.Cut(fetch("http://"+ip+":8080/metrics"), "\n"+series+" ")
		_, _ = fmt.Sscan(rest, &n)
		return n
	}
	reviews := func() (counts [3]int) {
		for i, labels := range []string{`"patched",path="/default"`, `"allowed",path="/validate"`, `"denied",path="/validate"`} {
			counts[i] = count(`hookmux_reviews_total{operation="CREATE",outcome=` + labels + "}")
		}
		return counts
	}
	caKey := func() string {
		return string(must(admin.CoreV1().Secrets(own).Get(ctx, "widgets", metav1.GetOptions{})).Data["ca.key"])
	}

	before, firstKey, created, restarts := reviews(), caKey(), 0, 0
	round := func() error {
		list, err := w.in("v2").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		events, err := w.in("v2").Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
		if err != nil {
			return err
		}
		defer events.Stop()
		name := fmt.Sprint("w", created)
		if err := w.create(name, map[string]any{"configMap": "settings"}); err != nil {
			return err
		}
		created++
		want := map[string]any{"replicas": int64(1), "config": map[string]any{"name": "settings"}}
		wantEqual(t, must(w.in("v2").Get(ctx, name, metav1.GetOptions{})).Object["spec"], any(want))
		wantEqual(t, len(list.Items), created)
		select {
		case event := <-events.ResultChan():
			if u, ok := event.Object.(*unstructured.Unstructured); ok {
				wantEqual(t, u.Object["spec"], any(want))
			} else {
				restarts++ // a change to the CRD's bundle ends its watches
			}
		case <-time.After(10 * time.Second):
			return errors.New("no event")
		}
		return nil
	}
	rotated := func() bool {
		cas, _ := base64.StdEncoding.DecodeString(w.crdField("{.spec.conversion.webhook.clientConfig.caBundle}"))
		return caKey() != firstKey && len(bundle.Parse(cas)) == 1
	}
	within(t, time.Minute, "the CA is rotated", func() bool {
		check(t, round())
		time.Sleep(200 * time.Millisecond)
		return rotated()
	})
	check(t, round())
	wantError(t, w.create("last", map[string]any{"size": int64(2), "configMap": "missing"}), "Not found")

	wantEqual(t, reviews(), [3]int{before[0] + created, before[1] + created, before[2] + 1})
	if n := count(`hookmux_conversions_total{from="v1",kind="Widget.example.com",outcome="converted",to="v2"}`); n < created || restarts > 4 {
		t.Errorf("%d conversions and %d broken watches for %d widgets", n, restarts, created)
	}
	if log := stop(); !strings.Contains(log, "INFO review answered") || !strings.Contains(log, "logger=webhooks") || !strings.Contains(log, "INFO reconciled") {
		t.Errorf("the manager's log lacks the library's entries, or the controller's:\n%s", log)
	}
}
