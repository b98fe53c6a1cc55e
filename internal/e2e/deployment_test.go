package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// A deployment plays the kubelet and kube-proxy for a printed install. Its
// replicas run as the printed ServiceAccount, each on a loopback address of its own.
type deployment struct {
	t       *testing.T
	options standalone.Options
	printed string
	target  string // the namespace that it guards

	connections atomic.Int32 // they go to the endpoints in turn

	mu        sync.Mutex
	endpoints []*replica
}

const endpointLag = 500 * time.Millisecond

func install(t *testing.T, o standalone.Options) *deployment {
	o.Namespace = newNamespace()
	o.Name, o.DrainDelay = cmp.Or(o.Name, o.Namespace), 2*time.Second
	d := &deployment{t: t, options: o, target: newNamespace()}
	d.apply(standalone.Workload{})
	t.Cleanup(func() { deleteConfigurations(o.Name) })

	o.RESTConfig = rest.AnonymousClientConfig(env.Config)
	o.RESTConfig.BearerToken = must(admin.CoreV1().ServiceAccounts(o.Namespace).CreateToken(ctx, o.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	d.options = o

	listener, err := net.Listen("tcp", must(admin.CoreV1().Services(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})).Spec.ClusterIP+":443")
	if err != nil {
		t.Fatalf("%v: run as root, or set net.ipv4.ip_unprivileged_port_start to 443", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go d.proxy(conn)
		}
	}()
	return d
}

func (d *deployment) apply(w standalone.Workload) { d.applyFor(guarding(d.target), w) }

func (d *deployment) applyFor(wh *webhooks.WebHook, w standalone.Workload) {
	d.print(wh, w)
	check(d.t, errOf(kubectl(d.printed, "apply", "-f", "-")))
	settleRights(d.t)
}

func (d *deployment) print(wh *webhooks.WebHook, w standalone.Workload) {
	var text strings.Builder
	w.Image = cmp.Or(w.Image, "example.com/guard:1")
	check(d.t, manifest.WriteYAML(&text, must(standalone.Install(wh, d.options, w))...))
	d.printed = text.String()
}

func (d *deployment) ready() []*replica {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.endpoints)
}

func (d *deployment) proxy(client net.Conn) {
	defer client.Close()
	endpoints := d.ready()
	if len(endpoints) == 0 {
		return
	}
	backend, err := net.Dial("tcp", endpoints[int(d.connections.Add(1))%len(endpoints)].addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(backend, client)
		_ = backend.Close()
	}()
	_, _ = io.Copy(client, backend)
}

type replica struct {
	addr, ops string
	stop      func() // returns once Run has
	cutOff    func() // from the API server, for good
	killed    atomic.Bool
}

var replicasStarted atomic.Int32

func serviceHost(namespace, name string) string { return name + "." + namespace + ".svc" }

func nextIP() string {
	n := replicasStarted.Add(1)
	return fmt.Sprintf("127.78.%d.%d", n/256, n%256)
}

func (d *deployment) start(wh *webhooks.WebHook) *replica { return d.startWith(wh, d.options) }

func (d *deployment) startWith(wh *webhooks.WebHook, o standalone.Options) *replica {
	ip := nextIP()
	r := &replica{addr: ip + ":9443", ops: "http://" + ip + ":8080"}
	o.Addr, o.OpsAddr, o.RESTConfig = r.addr, ip+":8080", rest.CopyConfig(o.RESTConfig)

	network, disconnect := context.WithCancel(ctx)
	dialer := connrotation.NewDialer(func(_ context.Context, kind, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(network, kind, addr)
	})
	o.RESTConfig.Dial, r.cutOff = dialer.DialContext, func() { disconnect(); dialer.CloseAll() }

	running, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	// Every goroutine that Run starts inherits the label.
	go pprof.Do(running, pprof.Labels("replica", ip), func(running context.Context) {
		defer close(done)
		if err := standalone.Run(running, wh, o); err != nil {
			d.t.Errorf("Run: %v", err)
		}
	})
	r.stop = func() { cancel(); <-done }
	d.t.Cleanup(func() {
		r.stop()
		var stacks strings.Builder
		defer func() {
			if d.t.Failed() && strings.Contains(stacks.String(), `"`+ip+`"`) {
				d.t.Log(stacks.String())
			}
		}()
		eventually(d.t, "no goroutine outlives Run", func() bool {
			stacks.Reset()
			return pprof.Lookup("goroutine").WriteTo(&stacks, 1) == nil && !strings.Contains(stacks.String(), `"`+ip+`"`)
		})
	})
	go d.probe(r, done)
	return r
}

func (d *deployment) probe(r *replica, done <-chan struct{}) {
	for was, running := false, true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
		if is := running && !r.killed.Load() && fetch(r.ops+"/readyz") == "ok\n"; is != was {
			was = is
			time.AfterFunc(endpointLag, func() {
				d.mu.Lock()
				defer d.mu.Unlock()
				if d.endpoints = slices.DeleteFunc(d.endpoints, func(other *replica) bool { return other == r }); is {
					d.endpoints = append(d.endpoints, r)
				}
			})
		}
	}
}

// await returns once the replicas are endpoints, and the API server acts on what they have written.
func (d *deployment) await(replicas ...*replica) {
	d.t.Helper()
	for _, r := range replicas {
		within(d.t, time.Minute, "a replica is an endpoint", func() bool { return slices.Contains(d.ready(), r) })
	}
	check(d.t, settleConfigurations())
}

func fetch(url string) string {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// handshake verifies a fresh connection against the live bundle, which a
// connection that is kept alive would not, and returns the certificate.
func (d *deployment) handshake(r *replica) (*x509.Certificate, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: serviceHost(d.options.Namespace, d.options.Name)}
	entries := validating(d.options.Name).Webhooks
	if len(entries) == 0 {
		return nil, errors.New("there are no entries")
	}
	config.RootCAs.AppendCertsFromPEM(entries[0].ClientConfig.CABundle)
	conn, err := tls.Dial("tcp", r.addr, config)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0], nil
}

// repeat runs each step over and over, for ten minutes at most. The function that it returns
// stops them once they have made 100 calls, and fails the test if any step ever failed.
func repeat(t *testing.T, steps ...func() error) (wantNoFailure func()) {
	running, stop := context.WithTimeout(ctx, 10*time.Minute)
	var all sync.WaitGroup
	var calls, failures atomic.Int32
	for _, step := range steps {
		all.Go(func() {
			for ; running.Err() == nil; time.Sleep(15 * time.Millisecond) {
				calls.Add(1)
				if err := step(); err != nil && failures.Add(1) <= 5 {
					t.Errorf("at %s: %v", time.Now().Format(time.StampMilli), err)
				}
			}
		})
	}
	t.Cleanup(func() { stop(); all.Wait() })
	return func() {
		t.Helper()
		within(t, time.Minute, "the load has made 100 calls", func() bool { return calls.Load() >= 100 })
		if running.Err() != nil {
			t.Error("the load ended before the test did")
		}
		stop()
		all.Wait()
		t.Logf("%d of %d calls failed", failures.Load(), calls.Load())
	}
}

// load makes requests that must pass and requests that must be denied.
func (d *deployment) load() []func() error {
	good := func() error { return tryConfigMap(d.target, "good") }
	return []func() error{good, good, func() error {
		if err := tryConfigMap(d.target, "bad"); !says(err, "a bad name") {
			return errors.Join(errors.New("a bad name was not denied"), err)
		}
		return nil
	}}
}
