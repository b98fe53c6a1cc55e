package server

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// spare returns a connection such as the API server keeps when it dials for a review, and
// another connection comes free first. answered reports whether a request on it gets an answer.
func (f *fixture) spare(t *testing.T) (answered func() bool, closed <-chan struct{}) {
	raw, _ := f.dial(t.Context(), "", "")
	t.Cleanup(func() { _ = raw.Close() })
	conn := tls.Client(raw, f.tls)
	if err := conn.Handshake(); err != nil {
		t.Fatal(err)
	}
	status, ended := make(chan string, 1), make(chan struct{})
	go func() {
		line, _ := bufio.NewReader(conn).ReadString('\n')
		status <- line
		_, _ = io.Copy(io.Discard, conn)
		close(ended)
	}()
	return func() bool {
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}")
		return strings.HasPrefix(<-status, "HTTP/1.1 200")
	}, ended
}

func TestAConnectionThatIsNeverUsedOutlastsTheAPIServersPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{})
		answered, _ := f.spare(t)
		_, closed := f.spare(t)
		began := time.Now()
		time.Sleep(91 * time.Second)
		if !answered() {
			t.Error("its first request got no answer")
		}
		<-closed
		if held := time.Since(began); held != idleTimeout {
			t.Errorf("the connection was held for %s", held)
		}
	})
}

func TestALateFirstRequestHasTimeForItsBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read := make(chan error, 1)
		f := start(t, &Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.Copy(io.Discard, r.Body)
			read <- err
		})})
		raw, _ := f.dial(t.Context(), "", "")
		defer raw.Close()
		conn := tls.Client(raw, f.tls)
		if err := conn.Handshake(); err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		time.Sleep(89 * time.Second)
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n")
		time.Sleep(10 * time.Second)
		_, _ = io.WriteString(conn, "{}")
		if err := <-read; err != nil {
			t.Errorf("the handler read the body: %v", err)
		}
	})
}

func TestAnUnusedHTTP2ConnectionOutlastsTheAPIServersPool(t *testing.T) {
	const prefaceAndSettings = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{ConfigureTLS: func(c *tls.Config) { c.NextProtos = []string{"h2"} }})
		f.tls.NextProtos = []string{"h2"}
		raw, _ := f.dial(t.Context(), "", "")
		defer raw.Close()
		conn, began := tls.Client(raw, f.tls), time.Now()
		if _, err := io.WriteString(conn, prefaceAndSettings); err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, conn)
		if held := time.Since(began); held < idleTimeout {
			t.Errorf("the connection was held for %s", held)
		}
	})
}

func TestAHandshakeThatNeverBeginsIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		raw, _ := start(t, &Server{}).dial(t.Context(), "", "")
		defer raw.Close()
		began := time.Now()
		_, _ = io.Copy(io.Discard, raw)
		if held := time.Since(began); held != 15*time.Second {
			t.Errorf("the connection was held for %s", held)
		}
	})
}

func TestAStoppingServerLeavesNoConnectionOpenThatItWouldNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{})
		f.stop()
		time.Sleep(2 * time.Second) // the endpoint is not withdrawn yet
		answered, closed := f.spare(t)
		time.Sleep(4 * time.Second)
		select {
		case <-closed:
		default:
			if !answered() {
				t.Error("the connection was open, and its request got no answer")
			}
		}
	})
}

func TestAnUnreadyServerClosesAConnectionThatWasNeverUsed(t *testing.T) {
	for _, delay := range []time.Duration{time.Second, 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s, unready := turnable()
			s.DrainDelay = delay
			_, closed := start(t, s).spare(t)
			time.Sleep(500 * time.Millisecond)
			unready.Store(true)
			began := time.Now()
			<-closed
			if held := time.Since(began); held < delay || held > delay+time.Second {
				t.Errorf("with a delay of %s, the connection was held for %s", delay, held)
			}
		})
	}
}

func TestAPanicInAHandshakeEndsOnlyItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{ConfigureTLS: func(c *tls.Config) {
			c.VerifyConnection = func(state tls.ConnectionState) error {
				if state.Version == tls.VersionTLS12 {
					panic("a bug")
				}
				return nil
			}
		}})
		current := f.client(t)
		f.tls.MaxVersion = tls.VersionTLS12
		want(t, "with the panic", get(f.client(t), "https://localhost/"), answer{})
		want(t, "without", get(current, "https://localhost/"), answer{200, 1, false})
		if entries := f.log.AllEntries(); len(entries) != 1 || !strings.Contains(fmt.Sprint(entries[0].Data), "a bug") {
			t.Errorf("got %v", entries)
		}
	})
}

func TestAHandlerSeesItsConnectionsTLS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.TLS == nil || r.TLS.ServerName != "localhost" {
				t.Errorf("got %+v", r.TLS)
			}
		})})
		want(t, "a request", get(f.client(t), "https://localhost/"), answer{200, 1, false})
	})
}
