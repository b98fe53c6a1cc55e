package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/hookmux/hookmux/internal/e2e/controlplane"
	"github.com/hookmux/hookmux/internal/e2e/example"
	"github.com/hookmux/hookmux/webhooks/certs"
)

// withPodTemplate gives the example's Widget a Pod template, as many custom resources have.
var withPodTemplate = []example.Edit{
	{File: "api/v2/widget_types.go", Text: "import (\n", Replacement: "import (\ncorev1 \"k8s.io/api/core/v1\"\n"},
	{
		File: "api/v2/widget_types.go", Text: "type WidgetSpec struct {\n",
		Replacement: "type WidgetSpec struct {\nTemplate *corev1.PodTemplateSpec `json:\"template,omitempty\"`\n",
	},
	{
		File: "api/v2/zz_generated.deepcopy.go", Text: "\tif in.Config != nil {\n",
		Replacement: "out.Template = in.Template.DeepCopy()\nif in.Config != nil {\n",
	},
}

// reportOperator compares the CPU time of examples/operator, as a whole process, on both libraries.
func reportOperator(out io.Writer) {
	dir := must(os.MkdirTemp("", "hookmux-bench"))
	defer func() { check(os.RemoveAll(dir)) }()
	ourProgram := must(example.Build(must(os.MkdirTemp(dir, "")), slices.Concat(example.WithoutSecret(), withPodTemplate)...))
	peerProgram := must(example.Build(must(os.MkdirTemp(dir, "")), slices.Concat(example.OnControllerRuntime(), withPodTemplate)...))

	env := must(controlplane.Start(dir, nil))
	defer func() { check(env.Stop()) }()
	must(envtest.InstallCRDs(env.Config, envtest.CRDInstallOptions{Paths: []string{example.Dir + "/config/crd/bases"}, MaxTime: time.Minute}))
	ours := startOperator(ourProgram, env.KubeConfig)
	defer ours.stop()
	peer := startOperator(peerProgram, env.KubeConfig)
	defer peer.stop()

	t := newTable(out, "CPU time of a whole operator for one review", "Review", "Size", "hookmux", "controller-runtime", "Share")
	for _, r := range operatorReviews() {
		check(job{r.name, ours.handlerAt(r.path), peer.handlerAt(r.path), r.body, r.want}.verify())
		a, b := alternate(*rounds, func() float64 { return ours.microsPer(r) }, func() float64 { return peer.microsPer(r) },
			func(micros float64) float64 { return micros })
		t.row(r.name, size(len(r.body)), fmt.Sprintf("%.0f µs", a), fmt.Sprintf("%.0f µs", b), fmt.Sprintf("%.2f", a/b))
	}
}

type operatorReview struct {
	name, path string
	body       []byte
	want       outcome
}

func operatorReviews() (reviews []operatorReview) {
	const validate, mutate = "/validate-example-com-v2-widget", "/mutate-example-com-v2-widget"
	pod := parse[corev1.Pod](captured("pod-create-realistic").object)
	for _, template := range []*corev1.PodTemplateSpec{nil, {Spec: pod.Spec}} {
		complete, lacking := widget(2, template), widget(0, template)
		reviews = append(reviews,
			operatorReview{"Validate a create", validate, complete.create, allowed},
			operatorReview{"Validate an update", validate, complete.update, allowed},
			operatorReview{"Default, with no change", mutate, complete.create, allowed},
			operatorReview{"Default, with a patch", mutate, lacking.create, patched},
		)
	}
	return reviews
}

// widget has its keys sorted, as the API server sends a custom resource.
func widget(replicas int, template *corev1.PodTemplateSpec) input {
	spec := struct {
		Replicas int                     `json:"replicas"`
		Template *corev1.PodTemplateSpec `json:"template,omitempty"`
	}{replicas, template}
	object := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     any               `json:"spec"`
	}{metav1.TypeMeta{APIVersion: "example.com/v2", Kind: "Widget"}, objectMeta(), spec}
	return generated(parse[map[string]any](must(json.Marshal(object))), false)
}

// An operatorProcess is the example, running. Its logs are formatted, and then discarded.
type operatorProcess struct {
	cmd    *exec.Cmd
	url    string
	client *http.Client
}

// startOperator keeps the process's files beside program, and returns once it serves.
func startOperator(program string, kubeconfig []byte) *operatorProcess {
	const host = "127.0.0.1"
	dir := filepath.Dir(program)
	state, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{host}}, time.Now(), true)
	check(err)
	for name, text := range map[string][]byte{"tls.crt": state.Cert, "tls.key": state.Key, "kubeconfig": kubeconfig} {
		check(os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	free := must(net.Listen("tcp", host+":0"))
	check(free.Close())
	p := &operatorProcess{url: "https://" + free.Addr().String(), client: clientOf(aloneServer{CA: state.CABundle})}
	p.cmd = exec.Command(program, "-kubeconfig", filepath.Join(dir, "kubeconfig"), "-webhook-cert-path", dir,
		"-webhook-host", host, "-webhook-port", strconv.Itoa(free.Addr().(*net.TCPAddr).Port),
		"-metrics-bind-address", "0", "-health-probe-bind-address", "0")
	check(p.cmd.Start())
	err = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		response, err := p.client.Get(p.url)
		return err == nil && response.Body.Close() == nil, nil
	})
	if err != nil {
		p.stop()
		panic(errors.Join(errors.New("the operator does not serve"), err))
	}
	return p
}

func (p *operatorProcess) stop() {
	_ = p.cmd.Process.Kill() // it may have ended
	_ = p.cmd.Wait()         // this reports the signal
}

// handlerAt passes every request on to one path of the process.
func (p *operatorProcess) handlerAt(path string) http.Handler {
	return &httputil.ReverseProxy{Transport: p.client.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL = must(url.Parse(p.url + path))
	}}
}

// microsPer sends the review over one connection for a turn, and returns the process's CPU time for each.
func (p *operatorProcess) microsPer(r operatorReview) float64 {
	before, reviews := p.cpuTime(), 0.0
	drive(1, 8**roundTime, func() {
		post(p.client, p.url+r.path, r.body)
		reviews++
	})
	return (p.cpuTime() - before).Seconds() * 1e6 / reviews
}

// cpuTime is that of all threads, in the kernel too. /proc/PID/stat has it only in hundredths of a second.
func (p *operatorProcess) cpuTime() (sum time.Duration) {
	for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))) {
		var ran time.Duration
		must(fmt.Sscan(string(must(os.ReadFile(thread))), &ran))
		sum += ran
	}
	return sum
}
