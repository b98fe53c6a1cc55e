package server

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/hookmux/hookmux/webhooks/certs"
)

// A pipeListener lets the tests run on a fake clock.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func newPipeListener() *pipeListener { return &pipeListener{make(chan net.Conn), make(chan struct{})} }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error { close(l.closed); return nil }
func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

type fixture struct {
	*Server
	log     *logtest.Hook
	tls     *tls.Config
	dial    func(context.Context, string, string) (net.Conn, error)
	stop    func()
	stopped chan error
}

func start(t *testing.T, s *Server) *fixture {
	state, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{"localhost", "127.0.0.1"}}, time.Now(), false)
	pair, pairErr := tls.X509KeyPair(state.Cert, state.Key)
	if err = errors.Join(err, pairErr); err != nil {
		t.Fatal(err)
	}
	logger, log := logtest.NewNullLogger()
	logger.SetLevel(logrus.DebugLevel)
	s.Logger, s.GetCertificate = logger, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }
	if s.Handler == nil {
		s.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	}
	f := &fixture{Server: s, log: log, tls: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}, stopped: make(chan error, 1)}
	f.tls.RootCAs.AppendCertsFromPEM(state.CABundle)
	if s.Addr == "" {
		listener := newPipeListener()
		s.listener, f.dial = listener, listener.dial
	} else {
		addr, err := s.Listen()
		if err != nil {
			t.Fatal(err)
		}
		f.dial = func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", addr.String()) }
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() { f.stopped <- s.Start(ctx); close(f.stopped) }()
	f.stop = stop
	t.Cleanup(func() {
		stop()
		if err := <-f.stopped; err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *fixture) client(t *testing.T) *http.Client {
	transport := &http.Transport{DialContext: f.dial, TLSClientConfig: f.tls.Clone(), ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

type answer struct {
	code, proto int
	closes      bool
}

func get(client *http.Client, url string) answer {
	r, err := client.Get(url)
	if err != nil {
		return answer{}
	}
	defer r.Body.Close()
	_, _ = io.Copy(io.Discard, r.Body)
	return answer{r.StatusCode, r.ProtoMajor, r.Close}
}

func want(t *testing.T, what string, got, want answer) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestStoppingFailsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				time.Sleep(20 * time.Second)
			}
			if r.Context().Err() != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})})
		client, slow := f.client(t), make(chan answer)
		go func() { slow <- get(f.client(t), "https://localhost/slow") }()
		want(t, "ready", get(client, "https://localhost/readyz"), answer{200, 1, false})

		f.stop()
		time.Sleep(4900 * time.Millisecond)
		want(t, "on a kept connection", get(client, "https://localhost/"), answer{200, 1, true})
		want(t, "unready", get(client, "https://localhost/readyz"), answer{503, 1, true})
		want(t, "alive", get(client, "https://localhost/healthz"), answer{200, 1, true})
		time.Sleep(200 * time.Millisecond)
		want(t, "after the delay", get(client, "https://localhost/"), answer{})
		want(t, "a running handler", <-slow, answer{200, 1, true})
		if err := <-f.stopped; err != nil {
			t.Error(err)
		}
	})
}

func TestDeadlines(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\n"
	for sent, limits := range map[string][2]time.Duration{
		head:                                  {time.Second, 2 * time.Minute},
		head + "Content-Length: 100\r\n\r\n{": {time.Second, 20 * time.Second},
		head + "\r\n":                         {91 * time.Second, 3 * time.Minute}, // idle
	} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, &Server{})
			raw, _ := f.dial(t.Context(), "", "")
			conn, began := tls.Client(raw, f.tls), time.Now()
			defer raw.Close()
			_ = conn.SetDeadline(began.Add(time.Hour))
			if _, err := io.WriteString(conn, sent); err != nil {
				t.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, conn)
			if held := time.Since(began); held < limits[0] || held > limits[1] {
				t.Errorf("%q: the connection was held for %s", sent, held)
			}
		})
	}
}

func TestAClientThatLeavesIsLoggedAtDebugLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{})
		conn, _ := f.dial(t.Context(), "", "")
		synctest.Wait()
		_ = conn.Close()
		synctest.Wait()
		if entries := f.log.AllEntries(); len(entries) != 1 || entries[0].Level != logrus.DebugLevel {
			t.Errorf("got %v", entries)
		}
	})
}

func TestProtocolsAndTheOpsPort(t *testing.T) {
	var ready atomic.Bool
	f := start(t, &Server{Addr: "127.0.0.1:0", OpsAddr: "127.0.0.1:0", DrainDelay: -1,
		ConfigureTLS: func(c *tls.Config) { c.NextProtos = []string{"h2"} },
		Handler:      http.NotFoundHandler(), Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		Ready: func(*http.Request) error {
			if !ready.Load() {
				return errors.New("not yet")
			}
			return nil
		},
	})
	ops := "http://" + f.opsListener.Addr().String()
	want(t, "not ready", get(http.DefaultClient, ops+"/readyz"), answer{503, 1, false})
	ready.Store(true)
	want(t, "ready", get(http.DefaultClient, ops+"/readyz"), answer{200, 1, false})
	want(t, "metrics", get(http.DefaultClient, ops+"/metrics"), answer{200, 1, false})
	want(t, "HTTP/2, and no probes", get(f.client(t), "https://localhost/readyz"), answer{404, 2, false})
	f.tls.MinVersion, f.tls.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	want(t, "TLS 1.1", get(f.client(t), "https://localhost/"), answer{})

	for mend, s := range map[string]*Server{
		"set another Addr":    {Addr: f.listener.Addr().String()},
		"set another OpsAddr": {Addr: "127.0.0.1:0", OpsAddr: f.listener.Addr().String()},
		"set GetCertificate":  {ConfigureTLS: func(c *tls.Config) { c.GetCertificate = nil }},
	} {
		s.Handler, s.GetCertificate = f.Handler, f.GetCertificate
		if err := s.Start(t.Context()); err == nil || !strings.Contains(err.Error(), mend) {
			t.Errorf("got %v, want %q", err, mend)
		}
	}
}

func clientCertificate(t *testing.T, name string) tls.Certificate {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	leaf, parseErr := x509.ParseCertificate(der)
	if err = errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func TestClientCertificates(t *testing.T) {
	right, otherName, untrusted := clientCertificate(t, "apiserver"), clientCertificate(t, "other"), clientCertificate(t, "apiserver")
	pool := x509.NewCertPool()
	pool.AddCert(right.Leaf)
	pool.AddCert(otherName.Leaf)
	f := start(t, &Server{Addr: "127.0.0.1:0", DrainDelay: -1, ConfigureTLS: RequireClient(pool, "apiserver")})
	want(t, "none", get(f.client(t), "https://localhost/"), answer{})
	for name, cert := range map[string]tls.Certificate{"another name": otherName, "untrusted": untrusted} {
		f.tls.Certificates = []tls.Certificate{cert}
		want(t, name, get(f.client(t), "https://localhost/"), answer{})
	}
	f.tls.Certificates = []tls.Certificate{right}
	want(t, "the right one", get(f.client(t), "https://localhost/"), answer{200, 1, false})
}

func TestAConnectionIsRetiredAlongWithAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, began := start(t, &Server{}).client(t), time.Now()
		var closed []time.Duration
		for ; time.Since(began) < 140*time.Second; time.Sleep(time.Second) {
			got := get(client, "https://localhost/")
			if want(t, "under load", got, answer{200, 1, got.closes}); got.closes {
				closed = append(closed, time.Since(began))
			}
		}
		if len(closed) != 2 || closed[0] < 45*time.Second || closed[0] > 75*time.Second {
			t.Errorf("connections ended after %v", closed)
		}
	})
}

func TestTheTLSVersionAndCiphersCanBeSet(t *testing.T) {
	const chosen, other = tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
	for name, tc := range map[string]struct {
		server *Server
		offer  uint16
		want   answer
	}{
		"a chosen cipher": {&Server{ConfigureTLS: func(c *tls.Config) { c.CipherSuites = []uint16{chosen} }}, chosen, answer{200, 1, false}},
		"the defaults":    {&Server{ConfigureTLS: func(*tls.Config) {}}, other, answer{200, 1, false}},
		"another cipher":  {&Server{ConfigureTLS: func(c *tls.Config) { c.CipherSuites = []uint16{chosen} }}, other, answer{}},
		"only TLS 1.3":    {&Server{ConfigureTLS: func(c *tls.Config) { c.MinVersion = tls.VersionTLS13 }}, chosen, answer{}},
	} {
		tc.server.Addr, tc.server.DrainDelay = "127.0.0.1:0", -1
		f := start(t, tc.server)
		f.tls.MaxVersion, f.tls.CipherSuites = tls.VersionTLS12, []uint16{tc.offer}
		want(t, name, get(f.client(t), "https://localhost/"), tc.want)
	}
}
