package controllerruntime_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/authentication"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
)

var portsTried atomic.Int32

// freePort is for controller-runtime's options, which cannot take a listener. It stays below the
// ports that the system hands out, since another test could get one of those before it is bound.
func freePort() int {
	for {
		port := 10_000 + (100*os.Getpid()+int(portsTried.Add(1)))%20_000
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if !errors.Is(err, syscall.EADDRINUSE) {
			check(must(listener, err).Close())
			return port
		}
	}
}

// An operator is a Server with a certificate in files, and what it takes to call it.
type operator struct {
	server *controllerruntime.Server
	probes string
	trust  *tls.Config
}

func newOperator(t *testing.T) *operator {
	o := &operator{probes: fmt.Sprint("127.0.0.1:", freePort()), server: &controllerruntime.Server{
		Options: webhook.Options{Host: "127.0.0.1", Port: freePort(), CertDir: t.TempDir()}, DrainDelay: -1,
	}}
	o.issue("tls.crt", "tls.key")
	return o
}

// issue writes a certificate from a new CA, and trusts only that.
func (o *operator) issue(certName, keyName string) {
	state, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{"127.0.0.1"}}, time.Now(), true)
	check(err)
	for name, text := range map[string][]byte{certName: state.Cert, keyName: state.Key, "ca.crt": state.CABundle} {
		check(os.WriteFile(filepath.Join(o.server.Options.CertDir, name), text, 0o600))
	}
	o.trust = &tls.Config{RootCAs: x509.NewCertPool()}
	o.trust.RootCAs.AppendCertsFromPEM(state.CABundle)
}

func (o *operator) newManager(options manager.Options) manager.Manager {
	options.WebhookServer, options.HealthProbeBindAddress = o.server, o.probes
	mgr := newManager(options)
	check(o.server.SetupWithManager(mgr))
	return mgr
}

// textOf returns the body of an answer, or else the error.
func textOf(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (o *operator) isReady() bool { return textOf(http.Get("http://"+o.probes+"/readyz")) == "ok" }

// post opens a connection of its own.
func (o *operator) post(path string, body []byte) string {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: o.trust, DisableKeepAlives: true}}
	return textOf(client.Post(fmt.Sprintf("https://127.0.0.1:%d%s", o.server.Options.Port, path), "application/json", bytes.NewReader(body)))
}

func (o *operator) wantAnswer(t *testing.T, path string, body []byte, text string) {
	t.Helper()
	if got := o.post(path, body); !strings.Contains(got, text) {
		t.Errorf("%s answered %q, want %q in it", path, got, text)
	}
}

// A slowCache syncs once it is told to.
type slowCache struct {
	informertest.FakeInformers
	synced  chan struct{}
	stopped atomic.Bool
}

func (c *slowCache) Start(ctx context.Context) error {
	<-ctx.Done()
	c.stopped.Store(true)
	return nil
}

func (c *slowCache) WaitForCacheSync(ctx context.Context) bool {
	select {
	case <-c.synced:
	case <-ctx.Done():
	}
	return true
}

func TestTheServerOutlastsTheCachesAtBothEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a drain")
	}
	o, caches := newOperator(t), &slowCache{synced: make(chan struct{})}
	o.server.DrainDelay = 0
	mgr := o.newManager(manager.Options{NewCache: func(*rest.Config, cache.Options) (cache.Cache, error) { return caches, nil }})
	check(controllerruntime.NewWebhookManagedBy(mgr, &hub{}).WithValidator(handler[*hub](func(ctx context.Context, _ string, _ ...*hub) (admission.Warnings, error) {
		return nil, fmt.Errorf("cache stopped: %t, context: %v", caches.stopped.Load(), ctx.Err()) //nolint:errorlint // it is nil
	})).Complete())
	wantError(t, o.server.StartedChecker()(nil), "not started")

	stop := start(t, mgr)
	eventually(t, "the pod is ready, with no cache", o.isReady)
	o.wantAnswer(t, "/convert", convert(hubWith(""), "v2"), `"attempts":1`)
	close(caches.synced)
	<-mgr.Elected()

	go stop()
	eventually(t, "the pod is unready", func() bool { return !o.isReady() })
	o.wantAnswer(t, validatePath, create(hubWith("")), "cache stopped: false, context: ")
	if stop(); !caches.stopped.Load() {
		t.Error("the caches never stopped")
	}
	o.wantAnswer(t, validatePath, create(hubWith("")), "connection refused")
}

func TestTheServerServesWhatHasNotMoved(t *testing.T) {
	o := newOperator(t)
	mgr := o.newManager(manager.Options{})
	check(builder.WebhookManagedBy(mgr, &hub{}).WithValidator(naming[*hub]()).Complete())
	mgr.GetWebhookServer().Register("/authenticate", &authentication.Webhook{
		Handler: authentication.HandlerFunc(func(_ context.Context, r authentication.Request) authentication.Response {
			return authentication.Unauthenticated("who is "+r.Spec.Token, authenticationv1.UserInfo{})
		}),
	})
	start(t, mgr)
	eventually(t, "the pod is ready", o.isReady)
	mgr.GetWebhookServer().Register("/late", &webhook.Admission{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Denied("late")
	})})

	o.wantAnswer(t, validatePath, create(hubWith("")), "ValidateCreate")
	o.wantAnswer(t, "/convert", convert(hubWith(""), "v2"), `"attempts":1`)
	o.wantAnswer(t, "/authenticate", []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","spec":{"token":"ann"}}`), "who is ann")
	o.wantAnswer(t, "/late", create(pod), "late")
	if got := metric(`controller_runtime_webhook_requests_total{code="200",webhook="/authenticate"}`); got == 0 {
		t.Error("a handler that has not moved lost its metrics")
	}
}

func TestCertificateFilesAreFollowed(t *testing.T) {
	o := newOperator(t)
	o.server.Options.CertName, o.server.Options.KeyName = "cert.pem", "key.pem"
	o.issue("cert.pem", "key.pem")
	start(t, o.newManager(manager.Options{}))
	served := func() bool { return strings.Contains(o.post("/", nil), "404") }
	eventually(t, "the first certificate is served", served)
	o.issue("cert.pem", "key.pem")
	eventually(t, "the second certificate is served", served)
}

func TestTLSOptionsAreHonoured(t *testing.T) {
	o := newOperator(t)
	dir := o.server.Options.CertDir
	pair := must(tls.LoadX509KeyPair(dir+"/tls.crt", dir+"/tls.key"))
	check(os.Remove(dir + "/tls.key"))
	o.server.Options.TLSOpts = []func(*tls.Config){func(c *tls.Config) {
		c.MinVersion, c.NextProtos = tls.VersionTLS13, []string{"http/1.1"}
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }
	}}
	start(t, o.newManager(manager.Options{}))
	eventually(t, "the pod is ready", o.isReady)
	o.wantAnswer(t, "/", nil, "404")
	o.trust.MaxVersion = tls.VersionTLS12
	o.wantAnswer(t, "/", nil, "protocol version")
}

func TestAScrapeGivesTheOperatorsGetCertificateAHello(t *testing.T) {
	o := newOperator(t)
	dir := o.server.Options.CertDir
	pair := must(tls.LoadX509KeyPair(dir+"/tls.crt", dir+"/tls.key"))
	var withHello, without atomic.Int32
	o.server.Options.TLSOpts = []func(*tls.Config){func(c *tls.Config) {
		c.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			map[bool]*atomic.Int32{true: &withHello, false: &without}[hello != nil].Add(1)
			return &pair, nil
		}
	}}
	start(t, o.newManager(manager.Options{}))
	eventually(t, "the pod is ready", o.isReady)
	metric("hookmux_certificate_expiry_timestamp_seconds")
	if withHello.Load() == 0 || without.Load() > 0 {
		t.Errorf("it got %d calls with a hello, and %d with nil", withHello.Load(), without.Load())
	}
}

func TestEveryTLSOptionReachesTheHandshake(t *testing.T) {
	for name, tc := range map[string]struct {
		option func(*tls.Config)
		want   string
	}{
		"none":             {func(*tls.Config) {}, "TLS 1.3 X25519MLKEM768 HTTP/1.1"},
		"MaxVersion":       {func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }, "TLS 1.2"},
		"CurvePreferences": {func(c *tls.Config) { c.CurvePreferences = []tls.CurveID{tls.CurveP384} }, "CurveP384"},
		"NextProtos":       {func(c *tls.Config) { c.NextProtos = append(c.NextProtos, "h2") }, "HTTP/2.0"},
		"ClientAuth": {func(c *tls.Config) {
			c.MaxVersion, c.ClientAuth = tls.VersionTLS12, tls.RequireAnyClientCert
		}, "handshake failure"},
		"GetConfigForClient": {func(c *tls.Config) {
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
				own := c.Clone()
				own.CurvePreferences, own.NextProtos = []tls.CurveID{tls.CurveP521}, []string{"h2"}
				return own, nil
			}
		}, "CurveP521 HTTP/2.0"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOperator(t)
			o.server.Options.TLSOpts = []func(*tls.Config){tc.option}
			o.server.WebhookMux().HandleFunc("/tls", func(w http.ResponseWriter, r *http.Request) {
				_, _ = fmt.Fprintln(w, tls.VersionName(r.TLS.Version), r.TLS.CurveID, r.Proto)
			})
			start(t, o.newManager(manager.Options{}))
			eventually(t, "the pod is ready", o.isReady)
			transport := &http.Transport{TLSClientConfig: o.trust, ForceAttemptHTTP2: true}
			defer transport.CloseIdleConnections()
			got := textOf((&http.Client{Transport: transport}).Get(fmt.Sprintf("https://127.0.0.1:%d/tls", o.server.Options.Port)))
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q in it", got, tc.want)
			}
		})
	}
}

func TestClientCANameKeepsOthersOut(t *testing.T) {
	o := newOperator(t)
	o.server.Options.ClientCAName = "ca.crt"
	start(t, o.newManager(manager.Options{}))
	eventually(t, "the pod is ready", o.isReady)
	o.trust.MaxVersion = tls.VersionTLS12 // where the handshake itself fails
	o.wantAnswer(t, "/", nil, "handshake failure")
}

func TestStartSaysWhatToMend(t *testing.T) {
	withTLS := func(change func(*tls.Config)) func(*controllerruntime.Server) {
		return func(s *controllerruntime.Server) { s.Options.TLSOpts = append(s.Options.TLSOpts, change) }
	}
	withSecret := func(secret controllerruntime.Secret) func(*controllerruntime.Server) {
		return func(s *controllerruntime.Server) { s.Secret = &secret }
	}
	for want, change := range map[string]func(*controllerruntime.Server){
		"holds no certificate":        func(s *controllerruntime.Server) { s.Options.ClientCAName = "tls.key" },
		"set Secret.Service":          withSecret(controllerruntime.Secret{}),
		"Validating, Mutating or CRD": withSecret(controllerruntime.Secret{Service: "a", Namespace: "a"}),
		"keep one": func(s *controllerruntime.Server) {
			withSecret(controllerruntime.Secret{})(s)
			withTLS(func(c *tls.Config) { c.GetCertificate = (&certs.Files{}).GetCertificate })(s)
		},
	} {
		o := newOperator(t)
		change(o.server)
		check(o.server.SetupWithManager(newManager(manager.Options{WebhookServer: o.server})))
		wantError(t, o.server.Start(t.Context()), want)
	}
}

func TestANegativePortTurnsTheServerOff(t *testing.T) {
	o := newOperator(t)
	o.server.Options = webhook.Options{Port: -1}
	start(t, o.newManager(manager.Options{}))
	eventually(t, "the pod is ready with no certificate", o.isReady)
}
