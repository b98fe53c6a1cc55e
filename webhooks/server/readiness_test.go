package server

import (
	"crypto/tls"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
)

// turnable returns a Server that is ready until the flag is set.
func turnable() (*Server, *atomic.Bool) {
	var unready atomic.Bool
	return &Server{Ready: func(*http.Request) error {
		if unready.Load() {
			return errors.New("it cannot answer the live rules")
		}
		return nil
	}}, &unready
}

func TestAnUnreadyServerClosesEachConnectionWithItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, unready := turnable()
		client := start(t, s).client(t)
		want(t, "ready", get(client, "https://localhost/"), answer{200, 1, false})
		unready.Store(true)
		time.Sleep(1500 * time.Millisecond)
		want(t, "unready, with no probe", get(client, "https://localhost/"), answer{200, 1, true})
		time.Sleep(time.Minute)
		unready.Store(false)
		time.Sleep(time.Second)
		want(t, "ready again", get(client, "https://localhost/"), answer{200, 1, false})
	})
}

func TestAnUnreadyServerClosesIdleConnectionsAfterTheDrainDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, unready := turnable()
		f := start(t, s)
		raw, _ := f.dial(t.Context(), "", "")
		defer raw.Close()
		conn := tls.Client(raw, f.tls)
		if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(10*time.Second, func() { unready.Store(true) })
		began := time.Now()
		_, _ = io.Copy(io.Discard, conn)
		if held := time.Since(began); held < 14*time.Second || held > 16*time.Second {
			t.Errorf("the connection was held for %s", held)
		}
	})
}

// Until its endpoint is withdrawn the API server may use a connection at any moment.
func TestACheckThatFailsSlowlyDoesNotUseUpTheDrainDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hangs atomic.Bool
		f := start(t, &Server{Ready: func(*http.Request) error {
			if !hangs.Load() {
				return nil
			}
			time.Sleep(6 * time.Second)
			return errors.New("the database does not answer")
		}})
		answered, _ := f.spare(t)
		time.Sleep(500 * time.Millisecond)
		hangs.Store(true)
		time.Sleep(8 * time.Second)
		if !answered() {
			t.Error("the connection was closed as soon as the check had failed")
		}
	})
}
