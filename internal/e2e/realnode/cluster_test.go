// Package realnode tests the printed install on a real kubelet. Run it with ../real-node.
package realnode

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/hookmux/hookmux/webhooks/certs"
)

// These exist only in the test's network namespace. The guest's init has them too.
const (
	controlPlaneIP, nodeIP = "198.18.0.1", "198.18.0.2"
	services, apiServiceIP = "198.18.1.0/24", "198.18.1.1"
	pods                   = "198.18.2.0/24"
)

// patience is for what takes seconds, unless the machine is slow and busy.
const patience = 10 * time.Minute

type cluster struct {
	*testing.T
	dir    string
	client *kubernetes.Clientset
}

func startCluster(t *testing.T) *cluster {
	if links, err := net.Interfaces(); err != nil || os.Getenv("GUEST") == "" || hasAddress(links) {
		t.Fatal("this test needs a network namespace of its own: run internal/e2e/real-node")
	}
	c := &cluster{T: t, dir: t.TempDir()}
	c.run(strings.Join([]string{
		"link set lo up", "tuntap add dev node mode tap", "address add " + controlPlaneIP + "/24 dev node", "link set node up",
		"route add " + services + " via " + nodeIP, "route add " + pods + " via " + nodeIP,
	}, "\n"), "ip", "-batch", "-")
	c.startControlPlane()
	c.startNode()
	return c
}

func hasAddress(links []net.Interface) bool {
	for _, link := range links {
		if addresses, _ := link.Addrs(); len(addresses) > 0 {
			return true
		}
	}
	return false
}

func (c *cluster) startControlPlane() {
	tls, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{controlPlaneIP, apiServiceIP}}, time.Now(), false)
	c.check(err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	c.check(err)
	config := &rest.Config{Host: "https://" + controlPlaneIP + ":6443", BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: tls.CABundle}, QPS: -1}
	c.client = kubernetes.NewForConfigOrDie(config)
	c.check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: tls.CABundle}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:  map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}}, CurrentContext: "test",
	}, c.path("kubeconfig")))
	signing := c.write("signing.key", signingKey)

	c.start(asset("etcd"), "--data-dir="+c.path("etcd"), "--unsafe-no-fsync")
	c.start(asset("kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+controlPlaneIP, "--service-cluster-ip-range="+services,
		"--tls-cert-file="+c.write("tls.crt", tls.Cert), "--tls-private-key-file="+c.write("tls.key", tls.Key),
		"--authorization-mode=RBAC", "--token-auth-file="+c.write("users.csv", []byte(config.BearerToken+",test,test,system:masters")),
		"--service-account-issuer=https://hookmux.test", "--service-account-signing-key-file="+signing, "--service-account-key-file="+signing)
	c.await("the API server is ready", func() bool { return c.client.RESTClient().Get().AbsPath("/readyz").Do(c.Context()).Error() == nil })
	common := []string{"--kubeconfig=" + c.path("kubeconfig"), "--secure-port=0", "--leader-elect=false"}
	c.start(asset("kube-scheduler"), common...)
	c.start(asset("kube-controller-manager"), append(common, "--root-ca-file="+c.write("ca.crt", tls.CABundle), "--node-monitor-grace-period="+patience.String())...)
}

func asset(name string) string   { return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name) }
func program(name string) string { return filepath.Join(os.Getenv("PROGRAMS"), name) }

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) write(name string, content []byte) (path string) {
	c.check(os.WriteFile(c.path(name), content, 0o600))
	return c.path(name)
}

func (c *cluster) run(stdin, name string, args ...string) string {
	c.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		c.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func (c *cluster) kubectl(stdin, args string) string {
	c.Helper()
	return c.run(stdin, asset("kubectl"), append(strings.Fields(args), "--kubeconfig="+c.path("kubeconfig"), "--cache-dir="+c.path("cache"), "--namespace=guard")...)
}

// start runs a program until the test ends, and shows the end of its log if that has failed.
func (c *cluster) start(name string, args ...string) {
	var log strings.Builder
	cmd := exec.CommandContext(c.Context(), name, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	c.check(cmd.Start())
	c.Cleanup(func() {
		if _ = cmd.Wait(); c.Failed() {
			c.Logf("%s:\n%s", name, log.String()[max(0, log.Len()-3000):])
		}
	})
}

func (c *cluster) await(what string, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("not within %s: %s", patience, what)
		}
	}
}
