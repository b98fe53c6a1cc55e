package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/e2e/example"
)

var wantedWidgetSpec = map[string]any{"replicas": int64(1), "config": map[string]any{"name": "settings"}}

func newOperatorTenant() widgets {
	w := widgets{"example.com", newNamespace()}
	must(admin.CoreV1().ConfigMaps(w.namespace).Create(ctx, configMap("settings"), metav1.CreateOptions{}))
	return w
}

func unlessDenied(err error, text string) error {
	if says(err, text) {
		return nil
	}
	return errors.Join(fmt.Errorf("no denial with %q", text), err)
}

// operatorChecks returns requests that each fail unless a webhook of the example does its work.
func operatorChecks(w widgets) []func() error {
	var names atomic.Int32
	newName := func() string { return fmt.Sprint("n", names.Add(1)) }
	gadgets := anyAPI.Resource(schema.GroupVersionResource{Group: w.group, Version: "v1", Resource: "gadgets"}).Namespace(w.namespace)
	return []func() error{func() error {
		name := newName()
		if err := w.create(name, map[string]any{"configMap": "settings"}); err != nil {
			return err
		}
		got, err := w.in("v2").Get(ctx, name, metav1.GetOptions{})
		if err == nil && !reflect.DeepEqual(got.Object["spec"], any(wantedWidgetSpec)) {
			err = fmt.Errorf("got the spec %v", got.Object["spec"])
		}
		return errors.Join(err, w.in("v1").Delete(ctx, name, metav1.DeleteOptions{}))
	}, func() error {
		return unlessDenied(w.create(newName(), map[string]any{"configMap": "missing"}), `spec.config.name: Not found: "missing"`)
	}, func() error {
		g, err := gadgets.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": w.group + "/v1", "kind": "Gadget", "metadata": map[string]any{"name": newName()}, "spec": map[string]any{"locked": true},
		}}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		locked := unlessDenied(gadgets.Delete(ctx, g.GetName(), metav1.DeleteOptions{}), "the gadget is locked")
		g.Object["spec"] = map[string]any{"owner": "ann"}
		owned := unlessDenied(errOf(gadgets.Update(ctx, g, metav1.UpdateOptions{})), "the gadget belongs to admin")
		g.Object["spec"] = map[string]any{"owner": "admin"}
		return errors.Join(locked, owned, errOf(gadgets.Update(ctx, g, metav1.UpdateOptions{})), gadgets.Delete(ctx, g.GetName(), metav1.DeleteOptions{}))
	}}
}

func awaitChecks(t *testing.T, checks []func() error) {
	t.Helper()
	within(t, time.Minute, "every webhook answers", func() bool {
		return !slices.ContainsFunc(checks, func(check func() error) bool { return check() != nil })
	})
}

// moved tells by its metrics what hookmux has answered in p: Widgets, Gadgets and conversions.
func (p *operatorPod) moved() [3]bool {
	return [...]bool{p.count("hookmux_reviews_total", "widget") > 0, p.count("hookmux_reviews_total", "gadget") > 0, p.count("hookmux_conversions_total") > 0}
}

const ruleFields = "{.name} {.rules} {.failurePolicy} {.namespaceSelector} {.clientConfig.service}"

func TestAnOperatorMovesUnderLoad(t *testing.T) {
	move, withFiles := example.WithoutMove(), example.WithoutSecret()
	before := buildOperator(t, example.OnControllerRuntime()...)
	halfway := buildOperator(t, slices.Concat(withFiles, inFile(example.GadgetHooks, move))...)
	after, withSecret := buildOperator(t, withFiles...), buildOperator(t)

	o, checks := installOperator(t), operatorChecks(newOperatorTenant())
	certFlag, chartsRules := "-webhook-cert-path="+o.playCertManager(), o.entries(ruleFields)
	pod := o.run(before, certFlag)
	awaitChecks(t, checks)
	wantEqual(t, pod.moved(), [3]bool{})

	var load sync.RWMutex
	var held []func() error
	for _, check := range checks {
		held = append(held, func() error { load.RLock(); defer load.RUnlock(); return check() })
	}
	wantNoFailure := repeat(t, held...)
	roll := func(stop func(*operatorPod), moved [3]bool, program string, args ...string) {
		t.Helper()
		old := pod
		pod = o.run(program, args...)
		stop(old)
		awaitChecks(t, checks)
		wantEqual(t, pod.moved(), moved)
	}
	underLoad := func(old *operatorPod) { old.stop() }
	// controller-runtime's server does not drain, so only its stop is spared the load.
	betweenRequests := func(old *operatorPod) {
		load.Lock()
		defer load.Unlock()
		old.stop()
		eventually(t, "the old pod is no endpoint", func() bool { return !slices.Contains(o.ready(), old.replica) })
	}
	roll(betweenRequests, [3]bool{true, false, true}, halfway, certFlag)
	roll(underLoad, [3]bool{true, true, true}, after, certFlag)
	roll(underLoad, [3]bool{true, true, true}, withSecret) // cert-manager is gone
	roll(underLoad, [3]bool{true, true, true}, withSecret)
	wantNoFailure()
	wantEqual(t, o.entries(ruleFields), chartsRules)
}

// prepareToWriteRules does what the guide asks before Secret.WriteRules is set.
func (o *operator) prepareToWriteRules() {
	for _, args := range [][]string{
		{"patch", operatorValidating, "--type=json", "-p", `[{"op":"add","path":"/webhooks/1/rules/0/operations/-","value":"DELETE"}]`}, // of Widgets
		{"patch", "clusterrole/widgets-manager-role", "--type=json", "-p",
			`[{"op":"add","path":"/rules/-","value":{"apiGroups":[""],"resources":["namespaces"],"resourceNames":["` + operatorNamespace + `"],"verbs":["get","watch"]}}]`},
	} {
		check(o.t, errOf(kubectl("", args...)))
	}
	settleRights(o.t)
}

func TestAHalfMovedOperatorWritesOnlyItsOwnRules(t *testing.T) {
	program := buildOperator(t, append(inFile(example.GadgetHooks, example.WithoutMove()), addToMain(`webhookServer.Secret.WriteRules = os.Getenv("WRITE_RULES") != ""`))...)
	o, checks := installOperator(t), operatorChecks(newOperatorTenant())
	o.prepareToWriteRules()
	adopting := o.run(program)
	awaitChecks(t, checks)

	wantNoFailure := repeat(t, checks...)
	t.Setenv("WRITE_RULES", "yes")
	o.run(program)
	adopting.stop()
	within(t, time.Minute, "the rules are written", func() bool { return strings.Count(o.entries("{.name}"), ".hookmux") == 2 })
	check(t, settleConfigurations())
	awaitChecks(t, checks)
	wantNoFailure()
	got := strings.Fields(o.entries("{.name}:{.rules[*].apiVersions[*]}/{.rules[*].resources[*]}"))
	slices.Sort(got)
	wantEqual(t, got, []string{
		"mgadget-v1.example.com:v1/gadgets", "mutate-example-com-v2-widget.widgets-validating-webhook-configuration.hookmux:v2/widgets",
		"validate-example-com-v2-widget.widgets-validating-webhook-configuration.hookmux:v2/widgets", "vgadget-v1.example.com:v1/gadgets",
	})
}

func TestTheOperatorExample(t *testing.T) {
	program := buildOperator(t, addToMain("webhookServer.Secret.CALifetime, webhookServer.Secret.Lifetime = 30e9, 10e9"))
	o, w := installOperator(t), newOperatorTenant()
	// With this one stored, the manager's caches cannot sync before it is ready and trusted.
	check(t, errOf(kubectl("", "delete", operatorValidating, operatorMutating)))
	within(t, time.Minute, "a widget is stored", func() bool { return w.create("first", map[string]any{"size": int64(1)}) == nil })
	check(t, errOf(kubectl("", "apply", "-k", example.Dir+"/config/default")))
	pod := o.run(program)
	awaitChecks(t, operatorChecks(w))

	reviews := func() (counts [3]int) {
		for i, labels := range []string{`"patched",path="/mutate`, `"allowed",path="/validate`, `"denied",path="/validate`} {
			counts[i] = pod.count(`hookmux_reviews_total{operation="CREATE",outcome=` + labels + `-example-com-v2-widget"}`)
		}
		return counts
	}
	caKey := func() string {
		return string(must(admin.CoreV1().Secrets(operatorNamespace).Get(ctx, operatorService, metav1.GetOptions{})).Data["ca.key"])
	}
	stored := len(must(w.in("v1").List(ctx, metav1.ListOptions{})).Items)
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
		wantEqual(t, must(w.in("v2").Get(ctx, name, metav1.GetOptions{})).Object["spec"], any(wantedWidgetSpec))
		wantEqual(t, len(list.Items), stored+created)
		created++
		select {
		case event := <-events.ResultChan():
			if u, ok := event.Object.(*unstructured.Unstructured); ok {
				wantEqual(t, u.Object["spec"], any(wantedWidgetSpec))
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
		return caKey() != firstKey && len(certificatesIn(cas)) == 1
	}
	within(t, time.Minute, "the CA is rotated", func() bool {
		check(t, round())
		time.Sleep(200 * time.Millisecond)
		return rotated()
	})
	check(t, round())
	wantError(t, w.create("last", map[string]any{"size": int64(2), "configMap": "missing"}), "Not found")

	wantEqual(t, reviews(), [3]int{before[0] + created, before[1] + created, before[2] + 1})
	if n := pod.count(`hookmux_conversions_total{from="v1",kind="Widget.example.com",outcome="converted",to="v2"}`); n < created || restarts > 4 {
		t.Errorf("%d conversions and %d broken watches for %d widgets", n, restarts, created)
	}
	pod.stop()
	for _, text := range []string{`"logger":"webhooks","msg":"review answered"`, `"logger":"admission","msg":"defaulting"`, `"msg":"reconciled"`} {
		if !strings.Contains(pod.log.String(), text) {
			t.Errorf("the manager's log lacks %s:\n%.20000s", text, &pod.log)
		}
	}
}
