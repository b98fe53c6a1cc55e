package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hookmux/hookmux/internal/e2e/example"
	"github.com/hookmux/hookmux/webhooks/certs"
)

// The names that the example's kustomization gives.
const (
	operatorNamespace  = "widgets-system"
	operatorService    = "widgets-webhook-service"
	operatorValidating = "validatingwebhookconfiguration/widgets-validating-webhook-configuration"
	operatorMutating   = "mutatingwebhookconfiguration/widgets-mutating-webhook-configuration"
	operatorCRD        = "crd/widgets.example.com"
)

// An operator is the example's install. Its pods are processes, with the rights of
// its ServiceAccount.
type operator struct {
	*deployment
	kubeconfig string
}

func installOperator(t *testing.T) *operator {
	o := &operator{&deployment{t: t}, filepath.Join(t.TempDir(), "kubeconfig")}
	check(t, errOf(kubectl("", "apply", "-k", example.Dir+"/config/default")))
	awaitResource(t, schema.GroupResource{Group: "example.com", Resource: "widgets"}, "v1", "v2")
	awaitResource(t, schema.GroupResource{Group: "example.com", Resource: "gadgets"}, "v1")
	settleRights(t)
	t.Cleanup(func() {
		check(t, errOf(kubectl("", "delete", "-n", operatorNamespace, "--ignore-not-found", "--timeout=2m",
			operatorValidating, operatorMutating, operatorCRD, "crd/gadgets.example.com", "secret/"+operatorService, "lease/"+operatorService)))
	})

	config := must(clientcmd.Load(env.KubeConfig))
	token := must(admin.CoreV1().ServiceAccounts(operatorNamespace).CreateToken(ctx, "widgets-controller-manager", &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))
	for name := range config.AuthInfos {
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
	}
	check(t, clientcmd.WriteToFile(*config, o.kubeconfig))

	listener := must(net.Listen("tcp", must(admin.CoreV1().Services(operatorNamespace).Get(ctx, operatorService, metav1.GetOptions{})).Spec.ClusterIP+":443"))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go o.proxy(conn)
		}
	}()
	return o
}

// playCertManager issues a certificate, injects its CA, and returns its folder.
func (o *operator) playCertManager() (dir string) {
	state, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{serviceHost(operatorNamespace, operatorService)}}, time.Now(), true)
	check(o.t, err)
	dir = o.t.TempDir()
	check(o.t, errors.Join(os.WriteFile(dir+"/tls.crt", state.Cert, 0o600), os.WriteFile(dir+"/tls.key", state.Key, 0o600)))
	entries := []string{"/webhooks/0", "/webhooks/1"}
	for object, places := range map[string][]string{operatorValidating: entries, operatorMutating: entries, operatorCRD: {"/spec/conversion/webhook"}} {
		for _, place := range places {
			patch := must(json.Marshal([]any{map[string]any{"op": "add", "path": place + "/clientConfig/caBundle", "value": state.CABundle}}))
			check(o.t, errOf(kubectl("", "patch", object, "--type=json", "-p", string(patch))))
		}
	}
	return dir
}

// entries returns the fields of the live webhooks that a template picks.
func (o *operator) entries(template string) string {
	return must(kubectl("", "get", operatorValidating, operatorMutating, "-o", "jsonpath={range .items[*].webhooks[*]}"+template+`{"\n"}{end}`))
}

type operatorPod struct {
	*replica
	metricsURL string
	log        bytes.Buffer // for after stop
}

// run returns once the pod is an endpoint.
func (o *operator) run(program string, args ...string) *operatorPod {
	ip := nextIP()
	// A manager ends its "ok" with no newline.
	probes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, fetch("http://"+ip+":8081/readyz"))
	}))
	o.t.Cleanup(probes.Close)
	p := &operatorPod{replica: &replica{addr: ip + ":9443", ops: probes.URL}, metricsURL: "http://" + ip + ":8080/metrics"}
	cmd := exec.Command(program, append(args, "-kubeconfig", o.kubeconfig, "-webhook-host", ip, "-metrics-bind-address", ip+":8080", "-health-probe-bind-address", ip+":8081")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "POD_NAMESPACE="+operatorNamespace), &p.log, &p.log
	check(o.t, cmd.Start())
	done := make(chan struct{})
	p.stop = sync.OnceFunc(func() {
		err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
		close(done)
		if log := p.log.String(); err != nil || strings.Contains(log, "forbidden") || o.t.Failed() {
			o.t.Errorf("the operator ended with the error %v, and this log:\n%.20000s", err, log)
		}
	})
	o.t.Cleanup(p.stop)
	go o.probe(p.replica, done)
	within(o.t, time.Minute, "the pod is an endpoint", func() bool { return slices.Contains(o.ready(), p.replica) })
	return p
}

// count returns the sum of the series that have all of parts.
func (p *operatorPod) count(parts ...string) (sum int) {
	for line := range strings.Lines(fetch(p.metricsURL)) {
		var n int
		if _, value, _ := strings.Cut(line, "} "); !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			_, _ = fmt.Sscan(value, &n)
		}
		sum += n
	}
	return sum
}
