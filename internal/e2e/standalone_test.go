package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

func (d *deployment) secret() *corev1.Secret {
	return must(admin.CoreV1().Secrets(d.options.Namespace).Get(ctx, d.options.Name, metav1.GetOptions{}))
}

// watchPaths records each list of paths that the configuration goes through.
func watchPaths(t *testing.T, name string) (history func() []string) {
	events := must(admin.AdmissionregistrationV1().ValidatingWebhookConfigurations().Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"}))
	done := make(chan []string, 1)
	t.Cleanup(events.Stop)
	go func() {
		var seen []string
		for event := range events.ResultChan() {
			if c, ok := event.Object.(*registrationv1.ValidatingWebhookConfiguration); ok {
				var paths []string
				for _, w := range c.Webhooks {
					paths = append(paths, *w.ClientConfig.Service.Path)
				}
				seen = append(seen, strings.Join(paths, " "))
			}
		}
		done <- slices.Compact(seen)
	}()
	return func() []string { events.Stop(); return <-done }
}

func TestNoRequestFailsThroughTwoRotationsAndARollingUpgrade(t *testing.T) {
	d := install(t, standalone.Options{CALifetime: 30 * time.Second, Lifetime: 10 * time.Second})
	// The upgrade renames one path, drops one and adds one. The load meets all of them.
	version := func(paths ...string) *webhooks.WebHook {
		wh := webhooks.NewWebHook(nil)
		for _, p := range paths {
			name, resource, _ := strings.Cut(p, ":")
			refuse(wh, name, d.target, corev1.SchemeGroupVersion.WithResource(resource))
		}
		return wh
	}
	v1 := func() *webhooks.WebHook { return version("/old-name:configmaps", "/dropped:secrets") }
	v2 := func() *webhooks.WebHook { return version("/new-name:configmaps", "/added:serviceaccounts") }

	began := time.Now()
	old := []*replica{d.start(v1()), d.start(v1()), d.start(v1())}
	within(t, 5*time.Second, "the rule is enforced", enforced(d.target))
	t.Logf("enforced after %s", time.Since(began))
	d.await(old...)
	wantEqual(t, len(certificatesIn(d.secret().Data["ca.crt"])), 1)

	var issuers sync.Map
	good := metav1.ObjectMeta{Name: "good"}
	history := watchPaths(t, d.options.Name)
	wantNoFailure := repeat(t, append(d.load(),
		func() error {
			return errOf(admin.CoreV1().Secrets(d.target).Create(ctx, &corev1.Secret{ObjectMeta: good}, dryRun))
		},
		func() error {
			return errOf(admin.CoreV1().ServiceAccounts(d.target).Create(ctx, &corev1.ServiceAccount{ObjectMeta: good}, dryRun))
		},
		func() error {
			for _, r := range d.ready() {
				cert, err := d.handshake(r)
				if err != nil {
					return err
				}
				issuers.Store(cert.Issuer.CommonName, true)
			}
			return nil
		})...)

	time.Sleep(time.Until(began.Add(16 * time.Second))) // so that the upgrade meets the first rotation
	var current []*replica
	for _, r := range old {
		current = append(current, d.start(v2()))
		d.await(current...)
		r.stop()
	}
	eventually(t, "the new rules are written", func() bool { return strings.HasPrefix(validating(d.options.Name).Webhooks[0].Name, "added.") })
	within(t, time.Minute, "a third CA is served", func() bool {
		n := 0
		issuers.Range(func(_, _ any) bool { n++; return true })
		return n >= 3
	})
	eventually(t, "the old CAs are dropped", func() bool {
		return len(certificatesIn(validating(d.options.Name).Webhooks[0].ClientConfig.CABundle)) == 1
	})
	wantNoFailure()
	wantEqual(t, history(), []string{"/dropped /old-name", "/added /new-name"})
	// Connections are kept alive, so any one replica may get none of the load.
	var all string
	for _, r := range current {
		text := fetch(r.ops + "/metrics")
		if !strings.Contains(text, "hookmux_reconcile_errors_total 0") || !strings.Contains(text, "hookmux_certificate_expiry_timestamp_seconds ") {
			t.Errorf("got the metrics\n%s", text)
		}
		all += text
	}
	if !regexp.MustCompile(`hookmux_reviews_total{operation="CREATE",outcome="denied",path="/new-name"} [1-9]`).MatchString(all) {
		t.Errorf("no replica counted a denial at the new path:\n%s", all)
	}
}

func TestRecoveryWithoutARestart(t *testing.T) {
	d := install(t, standalone.Options{Lifetime: 20 * time.Second})
	name, leads := d.options.Name, map[*replica]func() bool{}
	for range 3 {
		logger, log := logtest.NewNullLogger()
		wh := guarding(d.target)
		wh.Logger = logger
		leads[d.start(wh)] = func() bool {
			return slices.ContainsFunc(log.AllEntries(), func(e *logrus.Entry) bool { return strings.HasPrefix(e.Message, "leading") })
		}
	}
	replicas := slices.Collect(maps.Keys(leads))
	d.await(replicas...)
	check(t, errOf(kubectl(d.printed, "diff", "-f", "-"))) // applying it again would undo nothing
	secrets := admin.CoreV1().Secrets(name)
	allServeTheSecret := func() bool {
		secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
		leaf := certificatesIn(secret.Data["tls.crt"])
		return err == nil && len(leaf) == 1 && !slices.ContainsFunc(d.ready(), func(r *replica) bool {
			cert, err := d.handshake(r)
			return err != nil || !cert.Equal(leaf[0])
		})
	}
	repaired := func(what string, limit time.Duration) {
		t.Helper()
		patchValidating(name, `[{"op":"remove","path":"/webhooks"}]`)
		within(t, limit, "emptied webhooks are restored "+what, func() bool { return len(validating(name).Webhooks) == 1 })
		eventually(t, "the rule is enforced "+what, enforced(d.target))
	}

	wantNoFailure := repeat(t, append(d.load(), func() error { return errOf(d.handshake(replicas[rand.IntN(3)])) })...)
	check(t, secrets.Delete(ctx, name, metav1.DeleteOptions{}))
	eventually(t, "a deleted Secret is replaced", allServeTheSecret)
	for _, keys := range [][]string{{"tls.key"}, {"ca.crt"}, {"ca.key", "ca.crt", "tls.crt"}} {
		must(secrets.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"stringData":{"%s":"junk"}}`, strings.Join(keys, `":"junk","`)), metav1.PatchOptions{}))
		eventually(t, fmt.Sprint("damage is repaired: ", keys), func() bool { return string(d.secret().Data[keys[0]]) != "junk" && allServeTheSecret() })
	}
	wantNoFailure()
	repaired("by the first leader", 2*time.Second)

	leader := replicas[slices.IndexFunc(replicas, func(r *replica) bool { return leads[r]() })]
	leader.cutOff()
	time.Sleep(time.Second)
	wantEqual(t, fetch(leader.ops+"/readyz"), "ok\n") // losing the API server does not make it unready
	leader.killed.Store(true)
	leader.stop()
	repaired("after the leader is killed", 20*time.Second)

	check(t, admin.CoordinationV1().Leases(name).Delete(ctx, name, metav1.DeleteOptions{}))
	eventually(t, "a deleted Lease is replaced", func() bool {
		return errOf(admin.CoordinationV1().Leases(name).Get(ctx, name, metav1.GetOptions{})) == nil
	})

	check(t, env.ControlPlane.APIServer.Stop())
	time.Sleep(time.Second)
	wantEqual(t, len(d.ready()), 2)
	check(t, env.ControlPlane.APIServer.Start())
	repaired("after the API server restarts", 20*time.Second)
	eventually(t, "certificates are still renewed", allServeTheSecret)

	// Deleting the install leaves nothing, while replicas still run.
	check(t, errOf(kubectl(d.printed, "delete", "-f", "-")))
	time.Sleep(3 * time.Second)
	wantEqual(t, must(kubectl(d.printed, "get", "--ignore-not-found", "-o", "name", "-f", "-")), "")
	check(t, tryConfigMap(d.target, "bad"))
}

func TestRunWithCertificateFilesAndAdopt(t *testing.T) {
	d := install(t, standalone.Options{CertDir: t.TempDir(), Adopt: &cluster.AdoptOptions{}})
	o := d.options
	writeCertificate(t, o.CertDir, serviceHost(o.Namespace, o.Name))
	chart := must(manifest.Build(guarding(d.target), manifest.Config{Name: o.Name, Service: registrationv1.ServiceReference{Namespace: o.Namespace, Name: o.Name}}))
	check(t, cluster.Apply(ctx, admin, chart))

	mux := http.NewServeMux()
	mux.HandleFunc("/debug", func(http.ResponseWriter, *http.Request) { t.Error("the rest of the mux is exposed") })
	wh := webhooks.NewWebHook(mux)
	refuse(wh, path, d.target, configMaps)
	refuse(wh, "/not-installed", d.target, configMaps)
	r := d.start(wh)
	d.await(r)
	eventually(t, "the rule is enforced", enforced(d.target))
	wantEqual(t, len(validating(o.Name).Webhooks), 1)

	client := must(rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{
		CAData: validating(o.Name).Webhooks[0].ClientConfig.CABundle, ServerName: serviceHost(o.Namespace, o.Name),
	}}))
	defer client.CloseIdleConnections()
	response, err := client.Get("https://" + r.addr + "/debug")
	check(t, err)
	check(t, response.Body.Close())
	wantEqual(t, response.Proto+" "+response.Status, "HTTP/1.1 404 Not Found")
}

func TestDevelopmentLeavesTheClusterAsItWasFound(t *testing.T) {
	d := install(t, standalone.Options{})
	state := func(name string) string {
		return must(kubectl("", "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations,secrets", "-n", d.options.Namespace, "--field-selector", "metadata.name="+name,
			"-o", "jsonpath={range .items[*]}{.kind}{.metadata.labels}{.metadata.annotations}{.webhooks}{.data}{end}"))
	}
	inCluster := d.start(guarding(d.target))
	d.await(inCluster)
	inCluster.stop()

	for _, name := range []string{d.options.Name, "never-installed"} {
		t.Run(name, func(t *testing.T) {
			before, ip, target := state(name), nextIP(), newNamespace()
			t.Cleanup(func() {
				wantEqual(t, state(name), before)
				wantEqual(t, must(kubectl("", "get", "leases", "-n", d.options.Namespace, "-o", "name")), "lease.coordination.k8s.io/"+d.options.Name+"\n")
			})
			background(t, func(running context.Context) error {
				return standalone.Run(running, guarding(target), standalone.Options{
					Name: name, Namespace: d.options.Namespace, RESTConfig: env.Config, DrainDelay: -1,
					Addr: ip + ":9443", OpsAddr: ip + ":8080", URL: "https://" + ip + ":9443",
				})
			})
			eventually(t, "the laptop is called", enforced(target))
		})
	}
}

func TestStartUpErrorsSayWhatToDo(t *testing.T) {
	d := install(t, standalone.Options{})
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	for mend, change := range map[string]func(*standalone.Options){
		"set Options.RESTConfig":  func(o *standalone.Options) { o.RESTConfig = nil },
		"check that it runs":      func(o *standalone.Options) { o.RESTConfig = &rest.Config{Host: "https://" + nextIP() + ":6443"} },
		"or set Options.URL":      func(o *standalone.Options) { o.RESTConfig, o.Name = env.Config, "no-service" },
		"free it, or set another": func(o *standalone.Options) { o.Addr = taken.Addr().String() },
		`update validatingwebhookconfigurations.admissionregistration.k8s.io "other"`: func(o *standalone.Options) { o.ValidatingName = "other" },
	} {
		t.Setenv("KUBECONFIG", kubeconfig)
		t.Setenv("KUBERNETES_SERVICE_HOST", "")
		o := d.options
		o.Addr, o.OpsAddr = "127.0.0.1:0", "127.0.0.1:0"
		change(&o)
		limited, cancel := context.WithTimeout(ctx, 2*time.Minute) // a refusal has to last
		wantError(t, standalone.Run(limited, guarding(d.target), o), mend)
		cancel()
	}
	wantEqual(t, len(validating(d.options.Name).Webhooks)+len(d.secret().Data), 0)
}

func TestTheExamplesInstallPassesRestrictedPodSecurity(t *testing.T) {
	printed := string(must(exec.Command("go", "run", "github.com/hookmux/hookmux/examples/standalone", "install", "--image", "example.com/guard:1").Output()))
	must(admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "guard", Labels: map[string]string{"pod-security.kubernetes.io/warn": "restricted"},
	}}, metav1.CreateOptions{}))
	check(t, errOf(kubectl(printed, "apply", "--warnings-as-errors", "-f", "-")))
	for _, tooMuch := range []string{"get secrets/other", "list secrets", "create secrets", "create validatingwebhookconfigurations/guard", "update mutatingwebhookconfigurations/other"} {
		out, _ := kubectl("", append([]string{"auth", "can-i", "-n", "guard", "--as", "system:serviceaccount:guard:guard"}, strings.Fields(tooMuch)...)...)
		if !strings.HasSuffix(out, "no\n") {
			t.Errorf("%s: %s", tooMuch, out)
		}
	}
	check(t, errOf(kubectl(printed, "delete", "-f", "-")))
}
