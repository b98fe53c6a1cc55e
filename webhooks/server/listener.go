package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"runtime/debug"
	"sync"
	"time"
)

// A listener does the TLS handshake, and keeps each connection from net/http until its
// first request begins.
//
// When the API server dials for a review, and another connection comes free first, it keeps
// the new one as a spare. To the API server a spare is an idle connection. To net/http it is a
// request whose header is late: net/http would close it while the API server still counts on
// it, and during Shutdown would leave it open, and drop the review that then comes.
type listener struct {
	net.Listener
	config   *tls.Config
	errorLog *log.Logger

	open     context.Context // ends with Close
	cancel   context.CancelFunc
	accepted chan net.Conn
	failures chan error
	spares   sync.Map // from a net.Conn to the time.Time of its handshake
}

// newListener accepts from inner until it is closed. Handshakes get the values of ctx.
func newListener(ctx context.Context, inner net.Listener, config *tls.Config, errorLog *log.Logger) *listener {
	l := &listener{
		Listener: inner,
		config:   config,
		errorLog: errorLog,
		accepted: make(chan net.Conn),
		failures: make(chan error),
	}
	l.open, l.cancel = context.WithCancel(ctx)
	go l.run()
	return l
}

func (l *listener) run() {
	for {
		raw, err := l.Listener.Accept()
		if err == nil {
			go l.hold(raw)
			continue
		}
		select {
		case l.failures <- err: // net/http knows which ones to wait out
		case <-l.open.Done():
			return
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case err := <-l.failures:
		return nil, err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close also closes the connections that Accept has not returned.
func (l *listener) Close() error {
	l.cancel()
	return l.Listener.Close()
}

// closeSpares closes the connections that have waited longer than age for their first request.
func (l *listener) closeSpares(age time.Duration) {
	for raw, since := range l.spares.Range {
		if time.Since(since.(time.Time)) > age {
			_ = raw.(net.Conn).Close()
		}
	}
}

// hold gives raw to Accept, or closes it.
func (l *listener) hold(raw net.Conn) {
	defer func() {
		if cause := recover(); cause != nil { // in a callback of the TLS settings
			l.errorLog.Printf("panic in the TLS handshake with %s: %v\n%s", raw.RemoteAddr(), cause, debug.Stack())
			_ = raw.Close()
		}
	}()
	conn, err := l.awaitRequest(raw)
	if err == nil {
		select {
		case l.accepted <- conn:
			return
		case <-l.open.Done():
		}
	}
	_ = raw.Close()
}

// awaitRequest fails if the connection ends as a spare.
func (l *listener) awaitRequest(raw net.Conn) (net.Conn, error) {
	stop := context.AfterFunc(l.open, func() { _ = raw.Close() })
	defer stop()

	conn := tls.Server(raw, l.config)
	_ = raw.SetDeadline(time.Now().Add(headerTimeout)) // on a closed connection, the handshake fails too
	shookHands := conn.HandshakeContext(l.open) == nil
	if !shookHands || conn.ConnectionState().NegotiatedProtocol == "h2" {
		return conn, nil // net/http reports the failure, and HTTP/2 has no spares
	}

	l.spares.Store(raw, time.Now())
	defer l.spares.Delete(raw)
	_ = raw.SetDeadline(time.Now().Add(idleTimeout))
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		return nil, err
	}
	return &begunConn{conn, io.MultiReader(bytes.NewReader(first), conn)}, raw.SetDeadline(time.Time{})
}

// A begunConn reads the byte that the listener took, and then the rest.
type begunConn struct {
	*tls.Conn
	whole io.Reader
}

func (c *begunConn) Read(p []byte) (int, error) { return c.whole.Read(p) }
