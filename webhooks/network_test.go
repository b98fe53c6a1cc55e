package webhooks_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

// A memoryServer is a real http.Server on pipes. Unlike sockets those work with the clock
// of package synctest, so a busy machine makes no timeout run out.
type memoryServer struct {
	conns  chan net.Conn
	closed chan struct{}
}

func serveInMemory(t *testing.T, h http.Handler) *memoryServer {
	s := &memoryServer{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: h, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(s) }()
	t.Cleanup(func() {
		_ = server.Close()
		time.Sleep(time.Minute) // net/http lingers on a connection before it closes it
	})
	return s
}

func (s *memoryServer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *memoryServer) Close() error   { close(s.closed); return nil }
func (s *memoryServer) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }

func (s *memoryServer) dial() net.Conn {
	client, server := net.Pipe()
	s.conns <- server
	return client
}

func (s *memoryServer) client(t *testing.T, http2 bool) *http.Client {
	transport := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return s.dial(), nil },
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// An openPost is a request whose body may not be complete. Its answer is buffered, as by a socket.
type openPost struct {
	conn   net.Conn
	answer chan string
}

// open starts a POST that claims length bytes, and sends body.
func (s *memoryServer) open(t *testing.T, query string, length int, body []byte) *openPost {
	t.Helper()
	p := &openPost{s.dial(), make(chan string, 1)}
	go func() {
		answer, _ := io.ReadAll(p.conn) // up to the server's Close
		p.answer <- string(answer)
	}()
	p.send(t, fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: test\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", path+query, length))
	p.send(t, body)
	return p
}

func (p *openPost) send(t *testing.T, data []byte) {
	t.Helper()
	if _, err := p.conn.Write(data); err != nil {
		t.Fatalf("send the review: %v", err)
	}
}
