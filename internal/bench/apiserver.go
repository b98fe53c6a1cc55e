package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/e2e/controlplane"
)

// reportAPIServer times a client's dry runs with each side as the webhook, less their time with none.
func reportAPIServer(out io.Writer, in input) {
	dir := must(os.MkdirTemp("", "hookmux-bench"))
	defer func() { check(os.RemoveAll(dir)) }()
	env := must(controlplane.Start(dir, nil))
	defer func() { check(env.Stop()) }()
	c := cluster{kubernetes.NewForConfigOrDie(env.Config), context.Background()}

	sides := []side{ourSide, peerSide, instantSide}
	t := newTable(out, "Median µs added through kube-apiserver, "+in.String(), "job", string(sides[0]), string(sides[1]), string(sides[2]), "request with no webhook")
	for _, name := range []string{"create", "update", "sidecar"} {
		_, bare := c.writer(in, name)
		calls, stops := []func(){bare}, []func() float64{}
		for _, s := range sides {
			namespace, write := c.writer(in, name)
			server, stop := startAlone(s, name)
			c.register(namespace, name == "sidecar", server)
			calls, stops = append(calls, write), append(stops, stop)
		}
		micros := mediansInTurn(calls, time.Duration(40**rounds)**roundTime)
		t.row(name, micros[1]-micros[0], micros[2]-micros[0], micros[3]-micros[0], micros[0])
		for _, stop := range stops {
			stop()
		}
	}
}

// mediansInTurn makes one call of each at a time, so that a drift in speed hits all alike.
func mediansInTurn(calls []func(), d time.Duration) (medians []float64) {
	times := make([][]float64, len(calls))
	for start := time.Now(); times[0] == nil || time.Since(start) < d; {
		for i, call := range calls {
			began := time.Now()
			call()
			times[i] = append(times[i], time.Since(began).Seconds()*1e6)
		}
	}
	for _, each := range times {
		slices.Sort(each)
		medians = append(medians, each[len(each)/2])
	}
	return medians
}

type cluster struct {
	kubernetes.Interface
	ctx context.Context
}

var dryRun = []string{metav1.DryRunAll}

// writer returns a new namespace, and a function that creates or updates the Pod there.
func (c cluster) writer(in input, jobName string) (namespace string, write func()) {
	namespace = must(c.CoreV1().Namespaces().Create(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})).Name
	pods, pod := c.CoreV1().Pods(namespace), new(parse[corev1.Pod](in.object))
	pod.Namespace, pod.ManagedFields, pod.Spec.Priority, pod.Spec.PriorityClassName = namespace, nil, nil, ""
	if jobName != "update" {
		return namespace, func() { must(pods.Create(c.ctx, pod.DeepCopy(), metav1.CreateOptions{DryRun: dryRun})) }
	}
	pod = must(pods.Create(c.ctx, pod, metav1.CreateOptions{}))
	addLabel(pod)
	return namespace, func() { must(pods.Update(c.ctx, pod.DeepCopy(), metav1.UpdateOptions{DryRun: dryRun})) }
}

// register has the API server call server for the Pods of namespace, and waits until it does.
func (c cluster) register(namespace string, mutates bool, server aloneServer) {
	rule := registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}
	hook := registrationv1.ValidatingWebhook{
		Name: namespace + ".example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig:      registrationv1.WebhookClientConfig{URL: new(server.URL + path), CABundle: server.CA},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		Rules:             []registrationv1.RuleWithOperations{rule},
	}
	api, meta := c.AdmissionregistrationV1(), metav1.ObjectMeta{Name: namespace}
	if mutates {
		hooks := []registrationv1.MutatingWebhook{parse[registrationv1.MutatingWebhook](must(json.Marshal(hook)))}
		must(api.MutatingWebhookConfigurations().Create(c.ctx, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: hooks}, metav1.CreateOptions{}))
	} else {
		hooks := []registrationv1.ValidatingWebhook{hook}
		must(api.ValidatingWebhookConfigurations().Create(c.ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: hooks}, metav1.CreateOptions{}))
	}
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	for range 100 { // the API server's metrics name each webhook that it has called
		must(c.CoreV1().Pods(namespace).Create(c.ctx, probe, metav1.CreateOptions{DryRun: dryRun}))
		if bytes.Contains(must(c.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(c.ctx)), []byte(hook.Name)) {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	panic(fmt.Sprint(hook.Name, " is never called"))
}
